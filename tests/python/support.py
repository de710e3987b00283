"""Test data, comparisons with the oracle, and the form that a refusal must take."""

import contextlib
import re
import zlib

import hypothesis
import ml_dtypes
import numpy as np
import pytest

import foothill
import oracle
from oracle import formats

F16, BF16, F32 = np.float16, ml_dtypes.bfloat16, np.float32
I8, I16, I32, I64 = np.int8, np.int16, np.int32, np.int64
FLT_MAX = float(np.finfo(F32).max)

A2 = ("ascend910b", "ascend910_93")
A5 = ("ascend950", "ascend910_95")
KIRIN = ("kirinx90", "kirin9030")
CHIPS = (*A2, *A5, *KIRIN, "ascend310p")
OK = None  # In a table of verdicts: accepted. Any other entry is the parameter to blame.

# Vectors have 1, 4, 8 or 16 lanes, and some loops take four at a time.
WIDTHS = [*range(1, 70), 79, 80, 81, 95, 96, 97, 127, 128, 129, 191, 192, 193, 255, 256, 257]

# Each output type of DequantSwigluQuant with each rounding mode that it allows.
ROUND_MODES = ("rint", "round", "floor", "ceil", "trunc")
CASTS = [
    ("int8", "rint"),
    ("hifloat8", "round"),
    ("float8_e5m2", "rint"),
    ("float8_e4m3fn", "rint"),
]
CASTS += [(name, mode) for name in ("float4_e2m1", "float4_e1m2") for mode in ROUND_MODES]

no_soc_warnings = pytest.mark.filterwarnings("error::foothill.SocWarning")
seeded = hypothesis.settings(derandomize=True, database=None, deadline=None, max_examples=60)


def uniform(shape, dtype, low, high, seed=0):
    """Random values that depend on the arguments alone. Integers include both ends."""
    key = repr((np.ravel(shape).tolist(), np.dtype(dtype).name, low, high, seed))
    rng = np.random.default_rng(zlib.crc32(key.encode()))
    if np.dtype(dtype).kind in "iu":
        return rng.integers(low, high, shape, dtype, endpoint=True)
    return rng.uniform(low, high, shape).astype(dtype)


def signed(shape, dtype, seed=0):
    """Floats on both sides of the default clamp limit, or integers over their whole range."""
    if np.dtype(dtype).kind in "iu":
        return uniform(shape, dtype, np.iinfo(dtype).min, np.iinfo(dtype).max, seed)
    return uniform(shape, dtype, -9, 9, seed)


def factors(*shape, dtype=F32, seed=0):
    return uniform(shape, dtype, 0.5, 1.5, seed)


def every_value(dtype):
    """All 65536 bit patterns of a 16-bit type."""
    return np.arange(2**16, dtype=np.uint16).view(dtype)


def describe(value):
    """A short test id."""
    if isinstance(value, dict):
        return ",".join(f"{name}={describe(item)}" for name, item in value.items()) or "defaults"
    if isinstance(value, np.ndarray):
        return value.dtype.name + describe(value.shape)
    if isinstance(value, list | tuple):
        return f"[{','.join(describe(item) for item in value[:9])}]"
    return getattr(value, "__name__", str(value))


def cases(names, rows):
    return pytest.mark.parametrize(names, list(rows), ids=describe)


def members(result):
    """A result, an `out` or an argument as a list."""
    return list(result) if isinstance(result, list | tuple) else [result]


def bits(array):
    return array.view(f"u{array.itemsize}")


def _assert_everywhere(good, got, want):
    if not good.all():
        first = tuple(np.argwhere(~good)[0].tolist())
        pytest.fail(
            f"{np.count_nonzero(~good)} of {good.size} elements of {describe(got)} are wrong;"
            f" at {first} got {got[first]!r}, expected {want[first]!r}"
        )


def _pairs(got, want):
    """The arrays of two results, which must agree in structure, shapes and dtypes."""
    assert type(got) is type(want)
    for g, w in zip(members(got), members(want), strict=True):
        assert (g is None) == (w is None)
        if w is not None:
            assert (g.dtype, g.shape) == (w.dtype, w.shape)
            yield g, w


def _both_nan(a, b):
    return np.isnan(formats.widen(a)) & np.isnan(formats.widen(b))


def assert_same(got, want):
    """Equal bits, NaN payloads aside."""
    for g, w in _pairs(got, want):
        equal = bits(g) == bits(w)
        if not equal.all():
            _assert_everywhere(equal | _both_nan(g, w), g, w)


def assert_within_ulps(got, want, float32_ulps=2):
    """The half types may be off by 1 ulp; zeros, infinities and NaN must match."""
    for g, w in _pairs(got, want):
        wide = formats.widen([g, w])
        ordinary = (np.isfinite(wide) & (wide != 0)).all(axis=0)
        allowed = np.where(ordinary, float32_ulps if w.dtype == F32 else 1, 0)
        distance = np.abs(bits(g).astype(I64) - bits(w).astype(I64))
        _assert_everywhere((distance <= allowed) | _both_nan(g, w), g, w)


def assert_swiglu_close(got, want, dst_type):
    """At most max(1, 0.5%) of the codes are off, by one step; scales agree to 1e-5."""
    codes, scales = _pairs(got, want)
    np.testing.assert_allclose(*scales, rtol=1e-5, atol=0, equal_nan=False)
    g, w = (formats.decode(y, dst_type) for y in codes)
    grid = formats.grid(dst_type)
    steps = np.abs(np.searchsorted(grid, g) - np.searchsorted(grid, w))
    _assert_everywhere(np.isfinite(g) & (steps <= 1), g, w)
    assert np.count_nonzero(steps) <= max(1, steps.size // 200)


@contextlib.contextmanager
def using(*, isa=None, threads=None):
    previous_isa, previous_threads = foothill.get_isa(), foothill.get_num_threads()
    try:
        foothill.set_isa(isa or previous_isa)
        foothill.set_num_threads(threads or previous_threads)
        yield
    finally:
        foothill.set_isa(previous_isa)
        foothill.set_num_threads(previous_threads)


class Operator:
    """A function of the library, with the assertions that tests make about it."""

    def __init__(self, name):
        self.name = name

    def __str__(self):
        return self.name

    def __call__(self, *args, **kwargs):
        return getattr(foothill, self.name)(*args, **kwargs)

    def check(self, soc=None, **args):
        """Asserts that the result is the oracle's, and returns it."""
        got = self(soc=soc, **args)
        if self.name == "dequant_swiglu_quant":
            want = oracle.dequant_swiglu_quant(soc=soc, **args)
            assert_swiglu_close(got, want, args.get("dst_type", "int8"))
        elif self.name == "foreach_expm1":
            assert_within_ulps(got, oracle.foreach_expm1(**args))
        elif self.name == "swiglu":  # an exponential, and three roundings after it
            assert_within_ulps(got, oracle.swiglu(**args), float32_ulps=4)
        else:
            assert_same(got, getattr(oracle, self.name)(**args))
        assert all(array is None or array.flags.c_contiguous for array in members(got))
        return got

    def check_reproducible(self, **args):
        """As `check`, and the bits are the same on every instruction set and thread count."""
        want = self.check(**args)
        for isa in foothill.available_isas():
            for threads in 1, 2, 5:
                with using(isa=isa, threads=threads):
                    assert_same(self(**args), want)

    def refuses(self, parameter, **args):
        """Asserts a refusal that blames `parameter` ("a|b" for either), and returns its message."""
        end = r"\b" if parameter == "out" else r"[ \[]"
        with pytest.raises((ValueError, TypeError)) as refusal:
            self(**args)
        message = str(refusal.value)
        assert re.match(f"{self.name}: ({parameter}){end}", message)
        return message

    def expect(self, verdict, **args):
        if verdict is OK:
            self.check(**args)
        else:
            self.refuses(verdict, **args)


dequant_swiglu_quant = Operator("dequant_swiglu_quant")
dynamic_quant = Operator("dynamic_quant")
la_preprocess = Operator("la_preprocess")
foreach_expm1 = Operator("foreach_expm1")
ascend_dequant_s16 = Operator("ascend_dequant_s16")
ascend_anti_quant = Operator("ascend_anti_quant")
ascend_dequant = Operator("ascend_dequant")
ascend_quant = Operator("ascend_quant")
ascend_requant = Operator("ascend_requant")
ascend_requant_s16 = Operator("ascend_requant_s16")
ascend_weight_quant = Operator("ascend_weight_quant")
im2col = Operator("im2col")
quant_matmul = Operator("quant_matmul")
pack_weight = Operator("pack_weight")
swiglu = Operator("swiglu")
quantize = Operator("quantize")
moe_init_routing = Operator("moe_init_routing")
grouped_matmul = Operator("grouped_matmul")
moe_token_unpermute = Operator("moe_token_unpermute")


def swiglu_args(shape=(6, 64), dtype=I32, groups=None, **changes):
    """A dynamic DequantSwigluQuant call whose dequantized values are within about 12."""
    args = dict(x=signed(shape, dtype), quant_mode="dynamic")
    if groups is not None:
        args["group_index"] = np.asarray(groups)
    if dtype == I32:
        per_column = shape[-1:] if groups is None else (len(groups), shape[-1])
        args["x"] = uniform(shape, I32, -2000, 2000)
        args["weight_scale"] = uniform(per_column, F32, 0.002, 0.004)
        args["activation_scale"] = factors(*shape[:-1])
    return args | changes


def swiglu_bias(*shape, dtype=F32):
    return uniform(shape, I32, -500, 500) if dtype == I32 else uniform(shape, dtype, -2, 2)


def scale_words(*shape, low=0.001, high=0.002, seed=0):
    """AscendDequant's: float32 multipliers in the low half."""
    return uniform(shape, F32, low, high, seed).view(np.uint32).astype(np.uint64)


def requant_words(*shape, seed=0):
    """Multipliers, with any shift, bit 36 and zero point, and bit 46 set."""
    fields = uniform(shape, np.uint64, 0, 2**14, seed) | np.uint64(2**14)
    return scale_words(*shape, high=0.01, seed=seed) | fields << np.uint64(32)


def _node_calls():
    x, sums = signed((2, 5, 37), F32), uniform((2, 5, 37), I32, -(10**5), 10**5)
    codes, halves = signed((2, 5, 37), I8), signed((2, 5, 37), I16)
    yield "quant", ascend_quant, dict(x=x, scale=9.5, offset=-3.0)
    yield "dequant", ascend_dequant, dict(x=sums, deq_scale=scale_words(5), dtype="float16")
    yield "anti", ascend_anti_quant, dict(x=codes, scale=0.3, offset=7.0)
    yield "weight", ascend_weight_quant, dict(x=codes, offset=signed((5, 1), I8, seed=1))
    yield "requant", ascend_requant, dict(x=sums, req_scale=requant_words(1, 1, 37))
    pair = dict(x0=halves, req_scale=requant_words(5), x1=signed(halves.shape, I16, seed=1))
    yield "requant-s16", ascend_requant_s16, pair | dict(dual_output=True)
    window = dict(kernel_h=3, kernel_w=2, stride_h=2, pad_left=1, pad_bottom=1, pad_value=-5)
    yield "im2col", im2col, dict(x=signed((2, 5, 4, 7), I8), **window)


def _sample_calls():
    """Calls that between them use every tensor parameter and every way of walking memory."""
    for name, args in {
        "float": swiglu_args((2, 3, 74), BF16, quant_scale=factors(37)),
        "interleaved": swiglu_args((5, 76), F16, swiglu_mode=1, dst_type="float4_e2m1"),
        "inner": swiglu_args((2, 4, 3, 21), activate_dim=1, bias=swiglu_bias(21, dtype=BF16)),
        "long": swiglu_args((2, 65546), bias=swiglu_bias(65546), quant_scale=factors(32773)),
        "groups": swiglu_args(
            (3, 3, 70),
            groups=[4, 0, 2],
            bias=swiglu_bias(3, 70, dtype=I32),
            quant_mode="static",
            quant_scale=factors(3, 35),
            quant_offset=signed((3, 35), F32),
        ),
        "pairs": swiglu_args((7, 38), groups=I32([[2, 1], [0, 2], [2, 2]]), dst_type="float8_e5m2"),
    }.items():
        yield f"swiglu-{name}", dequant_swiglu_quant, args

    x, ends = signed((2, 5, 72), F16), I32([3, 3, 10])
    for name, args in {
        "plain": dict(x=signed((2, 3, 37), BF16)),
        "int32": dict(x=x, dst_type="int32", smooth_scales=signed(72, F16)),
        "experts": dict(x=x, smooth_scales=signed((3, 72), F16), group_index=ends, dst_type="int4"),
        "long": dict(x=signed((2, 50003), F16), smooth_scales=signed(50003, F16)),
        "tensor": dict(x=x, quant_mode="pertensor", is_symmetrical=False, dst_type="float8_e4m3fn"),
        "channel": dict(
            x=x, quant_mode="perchannel", smooth_scales=signed(5, F16), is_symmetrical=False
        ),
        "tall": dict(x=signed((1403, 70), BF16), quant_mode="perchannel", dst_type="int4"),
    }.items():
        yield f"dynamic-{name}", dynamic_quant, args

    for dtype in F16, BF16:
        lengths = dict(query=5, key=3, value=8)
        args = {name: signed((2, tokens, 3, 37), dtype) for name, tokens in lengths.items()}
        yield f"la-{describe(dtype)}", la_preprocess, args | dict(align_len=4)

    for dtype in F32, BF16:
        x = [signed(shape, dtype) for shape in [(3, 2, 37), (131,), (5, 3)]]
        yield f"expm1-{describe(dtype)}", foreach_expm1, dict(x=x)

    for name, shape in {"inner": (2, 5, 3, 7), "last": (3, 37)}.items():
        words, bias = signed(shape[1], np.uint64), signed(shape[1], I16)
        x0 = uniform(shape, I32, -(10**6), 10**6)
        yield f"s16-{name}", ascend_dequant_s16, dict(x0=x0, deq_scale=words, x1=bias)

    product = dict(x1=signed((2, 5, 37), I8), x2=signed((37, 67), I8))
    scale = uniform(67, F32, 0.001, 0.002)
    for name, args in {
        "int32": dict(x2=signed((2, 37, 67), I8), bias=signed(67, I32)),
        "int8": dict(scale=scale, offset=signed(67, F32), output_dtype="int8"),
        "bfloat16": dict(
            scale=scale, pertoken_scale=factors(2, 5), bias=signed(67, F16), output_dtype="bfloat16"
        ),
    }.items():
        yield f"matmul-{name}", quant_matmul, product | args


def _expert_calls():
    yield "gated-last", swiglu, dict(x=signed((2, 3, 74), BF16))
    yield "gated-inner", swiglu, dict(x=signed((3, 6, 7), F32), dim=1)

    for name, (axis, dtype) in {"last": (2, "int8"), "inner": (1, "int4")}.items():
        x = signed((2, 5, 38), F16)
        parameters = dict(scale=factors(x.shape[axis]), offset=signed(x.shape[axis], BF16))
        yield f"quantize-{name}", quantize, dict(x=x, axis=axis, dst_type=dtype, **parameters)

    routing = dict(x=signed((5, 37), BF16), expert_idx=uniform((5, 3), I32, -1, 5), expert_num=6)
    for name, args in {
        "copied": dict(scale=factors(5), row_idx_type="scatter", group_list_type="pairs"),
        "static": dict(scale=factors(1), offset=signed(1, F32), quant_mode="static"),
        "dynamic": dict(scale=factors(3, 37), expert_start=1, expert_end=4, quant_mode="dynamic"),
    }.items():
        yield f"routing-{name}", moe_init_routing, routing | args

    product = dict(x=signed((9, 70), I8), group_list=I64([3, 3, 8]), bias=signed((3, 67), I32))
    scales = dict(scale=factors(3, 67), pertoken_scale=factors(9), output_dtype="bfloat16")
    weight = signed((3, 70, 67), I8)
    yield "grouped-stack", grouped_matmul, dict(weight=weight, **product, **scales)
    yield "grouped-list", grouped_matmul, dict(weight=list(weight), **product)

    pairs = dict(row_idx=uniform(12, I32, -1, 6), probs=factors(4, 3, dtype=BF16))
    yield "unpermute", moe_token_unpermute, dict(x=signed((7, 37), F16), **pairs)


every_call = pytest.mark.parametrize(
    ("op", "args"),
    [
        pytest.param(op, args, id=name)
        for name, op, args in [*_sample_calls(), *_expert_calls(), *_node_calls()]
    ],
)


def map_arrays(function, value):
    """Applies `function` to the arrays in a result, an argument or a dict of arguments."""
    if isinstance(value, dict):
        return {name: map_arrays(function, item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map_arrays(function, item) for item in value)
    return function(value) if isinstance(value, np.ndarray) else value


def tensor_names(args):
    return [name for name, value in args.items() if isinstance(value, np.ndarray | list)]


def poisoned(shape, dtype, byte=0xFF):
    """An array with `byte` in every byte. The default is NaN in every float type."""
    array = np.empty(shape, dtype)
    array.reshape(-1).view(np.uint8)[:] = byte
    return array


# Each makes a view of a poisoned buffer, which is the view's `base`.
LAYOUTS = {
    "transposed": lambda shape, dtype: poisoned(shape[::-1], dtype).T,
    "reversed": lambda shape, dtype: np.flip(poisoned(shape, dtype)),
    "rows_reversed": lambda shape, dtype: poisoned(shape, dtype)[::-1],
    "every_other": lambda shape, dtype: poisoned((*shape, 2), dtype)[..., 1],
    "column_block": lambda shape, dtype: poisoned((*shape[:-1], shape[-1] + 4), dtype)[..., 1:-3],
    "inset": lambda shape, dtype: poisoned(np.add(shape, 2), dtype)[(slice(1, -1),) * len(shape)],
}


def copied(array, destination):
    destination[...] = array
    return destination


def misaligned(array):
    raw = np.zeros(array.nbytes + 1, np.uint8)[1:]
    return copied(array, raw.view(array.dtype).reshape(array.shape))


def byte_swapped(array):
    return array.byteswap().view(array.dtype.newbyteorder())
