import itertools

import numpy as np

from ops import im2col as op
from support import I8, cases, signed, wrong


def oracle(x, *, kernel_h=1, kernel_w=1, stride_h=1, stride_w=1, dilation_h=1, dilation_w=1, **pad):
    """Takes each patch as a window on the padded images."""
    widths = [
        (pad.get(f"pad_{a}", 0), pad.get(f"pad_{b}", 0))
        for a, b in [("top", "bottom"), ("left", "right")]
    ]
    padded = np.pad(x, [(0, 0), *widths, (0, 0)], constant_values=pad.get("pad_value", 0))
    extents = (kernel_h - 1) * dilation_h + 1, (kernel_w - 1) * dilation_w + 1
    windows = np.lib.stride_tricks.sliding_window_view(padded, extents, axis=(1, 2))
    patches = windows[:, ::stride_h, ::stride_w, :, ::dilation_h, ::dilation_w]
    return np.moveaxis(patches, 3, 5).reshape(*patches.shape[:3], kernel_h * kernel_w * x.shape[3])


WINDOW = dict(kernel_h=3, kernel_w=2, stride_h=2, pad_left=1, pad_bottom=1, pad_value=-5)
SAMPLES = {"padded": dict(x=signed((2, 5, 4, 7), I8), **WINDOW)}


def draw_call(draw):
    args, sizes = dict(pad_value=draw.integer(-128, 127)), []
    for axis, before, after in ("h", "top", "bottom"), ("w", "left", "right"):
        kernel, stride, dilation = (draw.one_of(1, 1, 2, 3) for _ in range(3))
        pads = draw.one_of(0, 0, 1, 4), draw.one_of(0, 0, 1, 4)
        args |= {f"kernel_{axis}": kernel, f"stride_{axis}": stride, f"dilation_{axis}": dilation}
        args |= {f"pad_{before}": pads[0], f"pad_{after}": pads[1]}
        sizes.append(max(0, (kernel - 1) * dilation + 1 - sum(pads)) + draw.integer(0, 12))
    channels = draw.one_of(draw.integer(0, 8), draw.integer(1, 70), draw.integer(1, 300))
    return args | dict(x=draw.tensor("x", (draw.one_of(0, 1, 1, 1, 2, 3), *sizes, channels)))


def faults(args, soc):
    yield from wrong.ranks(args, "x", 4, 4)
    yield from wrong.values("pad_value", -129, 128)
    for name in sorted(args.keys() - {"x", "pad_value"}):
        yield from wrong.values(name, -1 if name.startswith("pad") else 0, 65536)
    yield "x", dict(kernel_h=args["x"].shape[1] + args["pad_top"] + args["pad_bottom"] + 1)
    yield "x", dict(kernel_w=args["x"].shape[2] + args["pad_left"] + args["pad_right"] + 1)


def growing(view, n):
    return "x", dict(x=view("int8", n, 1, 1, 1))


def multiplying(view, n):
    return "x", dict(x=view("int8", n, 1, 1, n // 2**16), pad_top=65535)


def test_a_patch_runs_down_then_across_then_through_the_channels():
    x = np.arange(8, dtype=I8).reshape(1, 2, 2, 2)
    y = op(x, kernel_h=2, kernel_w=2, pad_right=1, pad_value=-1)
    assert y.tolist() == [[[[0, 1, 2, 3, 4, 5, 6, 7], [2, 3, -1, -1, 6, 7, -1, -1]]]]


def test_windows():
    x = signed((2, 7, 8, 3), I8)
    for kernel, stride, dilation, pad in itertools.product((1, 2, 3), (1, 3), (1, 2), (0, 1, 6)):
        across = dict(kernel_w=kernel, stride_w=stride, dilation_w=dilation, pad_left=pad)
        down = dict(kernel_h=kernel, stride_h=stride, dilation_h=dilation, pad_bottom=pad)
        op.check(x=x, **across, kernel_h=2, pad_top=1, pad_value=9)
        op.check(x=x, **down, kernel_w=3, pad_right=2, pad_value=-128)


@cases("shape", [(3, 60, 50, 64), (0, 3, 3, 2), (2, 3, 3, 0), (2, 0, 0, 4)])
def test_large_and_empty_images(shape):
    op.check_reproducible(x=signed(shape, I8), kernel_h=2, kernel_w=3, pad_top=2, pad_left=3)


@cases(
    ("parameter", "changes"),
    [
        ("x", dict(kernel_h=5)),
        ("x", dict(kernel_w=3, dilation_w=2)),
        ("stride_w", dict(stride_w=0)),
        ("kernel_h", dict(kernel_h=2**40)),
        ("pad_top", dict(pad_top=-1)),
        ("pad_value", dict(pad_value=128)),
    ],
)
def test_refusals(parameter, changes):
    op.refuses(parameter, x=signed((1, 4, 4, 2), I8), **changes)


def test_it_does_not_work_in_place():
    x = signed((1, 2, 2, 4), I8)
    op.refuses("out", x=x, out=x)
