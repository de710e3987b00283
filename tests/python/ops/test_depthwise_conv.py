import numpy as np
import torch

from ops import depthwise_conv as op
from ops import test_im2col as im2col
from support import I8, I32, cases, signed, wrong


def oracle(x, weight, *, bias=None, **window):
    patches = im2col.oracle(x, kernel_h=weight.shape[0], kernel_w=weight.shape[1], **window)
    products = patches.reshape(*patches.shape[:3], *weight.shape).astype(np.int64) * weight
    return (products.sum((3, 4)) + (0 if bias is None else bias)).astype(I32)


SAMPLES = {
    "padded": dict(
        x=signed((2, 5, 4, 7), I8),
        weight=signed((3, 2, 7), I8),
        bias=signed((7,), I32),
        stride_h=2,
        pad_left=1,
        pad_value=-5,
    )
}


def draw_call(draw):
    args = im2col.draw_call(draw)
    channels = args["x"].shape[3]
    args["weight"] = draw.tensor("weight", (args.pop("kernel_h"), args.pop("kernel_w"), channels))
    return args | (dict(bias=draw.tensor("bias", (channels,))) if draw.one_of(False, True) else {})


def faults(args, soc):
    x, channels = args["x"], args["x"].shape[3]
    yield from wrong.ranks(args, "x", 4, 4)
    yield from wrong.values("pad_value", -129, 128)
    yield from wrong.values("stride_w", 0, 65536)
    yield "weight", dict(weight=np.zeros((1, 1, channels + 1), I8))
    yield "weight", dict(weight=np.zeros((0, 1, channels), I8))
    yield "bias", dict(bias=np.zeros(channels + 1, I32))
    height = x.shape[1] + args["pad_top"] + args["pad_bottom"]
    yield "x", dict(weight=np.zeros((height + 1, 1, channels), I8))


def growing(view, n):
    return "x", dict(x=view("int8", n, 1, 1, 1), weight=view("int8", 1, 1, 1))


@cases("stride", [1, 2])
@cases("channels", [5, 32, 144, 960])
def test_it_is_torchs_convolution_with_a_group_per_channel(stride, channels):
    x, weight = signed((2, 9, 23, channels), I8), signed((3, 3, channels), I8)
    pads = dict.fromkeys(["pad_top", "pad_left", "pad_bottom", "pad_right"], 1)
    y = op(x, weight, stride_h=stride, stride_w=stride, **pads)
    images = torch.from_numpy(x).double().permute(0, 3, 1, 2)
    kernels = torch.from_numpy(weight).double().permute(2, 0, 1)[:, None]
    expected = torch.conv2d(images, kernels, None, stride, 1, 1, channels).permute(0, 2, 3, 1)
    assert np.array_equal(y, expected.numpy())


def test_sums_wrap():
    lowest = np.full((1, 1, 1, 1), -128, I8)
    y = op(lowest, lowest[0], bias=np.array([2**31 - 1], I32))
    assert y.item() == -(2**31) + 128 * 128 - 1


@cases("shape", [(3, 60, 50, 64), (0, 3, 3, 2), (2, 3, 3, 0), (2, 0, 0, 4)])
def test_large_and_empty_images(shape):
    weight = signed((2, 3, shape[3]), I8)
    op.check_reproducible(x=signed(shape, I8), weight=weight, pad_top=2, pad_left=3)
