"""`foothill run`, and the files that it reads and writes."""

import json
import pickle
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

from foothill._cli import main
from ops import dequant_swiglu_quant, dynamic_quant
from ops.every import every_call
from support import BF16, F16, F32, assert_same, cases, formats, members, signed

from .dumps import as_flags

X = signed((3, 8), BF16)
WORDS = X.view(np.uint16)


@every_call
def test_every_operator_runs_and_passes_its_own_check(op, args):
    assert main(["run", op.name, *as_flags(args), "--outputs", "out.npz"]) == 0
    want = [y for y in members(op(**args)) if y is not None]
    with np.load("out.npz") as got:
        assert_same([got[name].view(y.dtype) for name, y in zip(got, want, strict=True)], want)
    assert (
        main(["check", op.name, *as_flags(args), "--outputs", "out.npz", "--steps=0", "--ulps=0"])
        == 0
    )


def saved_as(name, array):
    with open(name, "wb") as file:
        np.save(file, array)


def save_safetensors(name, dtype, shape, data):
    """As the format's description has it, for dtypes that the library cannot write from NumPy."""
    entry = dict(dtype=dtype, shape=shape, data_offsets=[0, len(data)])
    header = json.dumps(dict(tensor=entry)).encode()
    Path(name).write_bytes(len(header).to_bytes(8, "little") + header + data)


SAVED = {
    "x.npy": lambda: np.save("x.npy", X),
    "words.npy": lambda: np.save("words.npy", WORDS),
    "signed.npy": lambda: np.save("signed.npy", X.view(np.int16)),
    "big.npy:bf16": lambda: np.save("big.npy", np.asfortranarray(WORDS.astype(">u2"))),
    "输入 1:2.NPY": lambda: saved_as("输入 1:2.NPY", X),
    "one.npz": lambda: np.savez_compressed("one.npz", np.asfortranarray(WORDS)),
    "two.npz": lambda: np.savez("two.npz", a=F32([1]), x=WORDS),
    "keyed.npz:layer.0/in:0": lambda: np.savez("keyed.npz", x=F32([1]), **{"layer.0/in:0": WORDS}),
    "typed.npz:a:bf16": lambda: np.savez("typed.npz", a=WORDS),
    "flat.npz:a:bf16[3,8]": lambda: np.savez("flat.npz", a=WORDS.ravel()),
    "x.safetensors": lambda: safetensors.numpy.save_file(dict(x=X), "x.safetensors"),
    "x.bin:bf16[3, 8]": lambda: X.tofile("x.bin"),
    "input_0:ACL_BF16[-1,8]": lambda: X.tofile("input_0"),
    "12:30 x.dat:ge::DT_BF16[3,-1]": lambda: X.tofile("12:30 x.dat"),
    "wide.npy:bf16": lambda: np.save("wide.npy", X.astype(F32)),
    "wider.npy:torch.bfloat16[3,8]": lambda: np.save("wider.npy", X.astype(float).ravel()),
    "named.npz:half": lambda: np.savez("named.npz", half=WORDS, full=F32([1])),
}


@cases("place", SAVED)
def test_files_as_people_save_them(place):
    SAVED[place]()
    assert main(["run", "DynamicQuant", "--x", place, "--y", "y.bin", "--scale", "s.npy"]) == 0
    y, scale, _ = dynamic_quant.oracle(X)
    assert_same([np.fromfile("y.bin", np.int8), np.load("s.npy")], [y.ravel(), scale])


def test_lists_big_endian_floats_and_safetensors_out():
    x = [signed(5, F32), signed((2, 2), F32)]
    np.save("a.npy", x[0].astype(">f4"))
    np.save("b.npy", x[1])
    assert (
        main(["run", "foreach_expm1", "--x", "a.npy", "b.npy", "--outputs", "y.safetensors"]) == 0
    )
    got = safetensors.numpy.load_file("y.safetensors")
    np.testing.assert_allclose(got["y.0"], np.expm1(x[0]), rtol=3e-7)
    np.testing.assert_allclose(got["y.1"], np.expm1(x[1]), rtol=3e-7)


def refusal(capsys, *arguments):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert main(["run", "dynamic_quant", *arguments]) == 1
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    (line,) = capsys.readouterr().err.splitlines()
    return line


@cases("place", ["x.npy", "one.npz", "x.safetensors"])
def test_every_truncation_is_refused(capsys, place):
    SAVED[place]()
    path = Path(place)
    whole = path.read_bytes()
    for length in range(0, len(whole), 7):
        path.write_bytes(whole[:length])
        assert "truncated" in refusal(capsys, "--x", place, "--y", "y.npy")


class Trap:
    def __reduce__(self):
        return open, ("sprung", "w")


@cases(
    ("reason", "arguments"),
    [
        ("input x is missing", "--y y.npy"),
        ("input x is missing", "--inputs other.npz --y y.npy"),
        ("No such file", "--x absent.npy --y y.npy"),
        ("has no 'x'", "--x other.npz --y y.npy"),
        ("needs a dtype and a shape", "--x x.bin --y y.npy"),
        ("needs its shape", "--x x.bin:bf16 --y y.npy"),
        ("48 bytes, but bfloat16[4, 8] takes 64", "--x x.bin:bf16[4,8] --y y.npy"),
        ("'y.pt' must be a .npy", "--x x.npy --y y.pt"),
        ("'.' must be an ordinary file", "--x .:fp16[-1] --y y.npy"),
        ("header of a .npy", "--x saved.dat:fp16[-1,8] --y y.npy"),
        ("at most one -1", "--x x.bin:bf16[-1,-1] --y y.npy"),
        ("48 bytes, but bfloat16[-1, 7] takes a multiple of 14", "--x x.bin:bf16[-1,7] --y y.npy"),
        ("by rows padded to 8", "--x x.bin:bf16[-1,7] --y y.npy"),
        ("cannot have the shape", "--x empty:bf16[0,9999999999999,9999999999999] --y y.npy"),
        ("known dtype and a shape", "--x x.bin:bf16(3,8) --y y.npy"),
        (
            "refused: the dtype of 'x.bin' must be a known dtype (float32, ",
            "--x x.bin:halve[3,8] --y y.npy",
        ),
        ("'other.npz' must be a known dtype (float32, ", "--x other.npz:a:halve[3,8] --y y.npy"),
        ("is an input", "--x x.npy --inputs other.npz --outputs other.npz"),
        ("holds float16, and its 1.000976562 at [0, 1] is no", "--x half.npy:bf16 --y y.npy"),
        ("'long.npy' holds int64, which is not raw words", "--x long.npy:bf16 --y y.npy"),
        ("append :bfloat16 or :float16", "--x ones.npy --y y.npy"),
        ("'thirds.npy' holds float32 values that would change", "--x thirds.npy --y y.npy"),
        ("'mx.safetensors:tensor' holds 'F8_E8M0', which", "--x mx.safetensors --y y.npy"),
        ("'f6.safetensors:tensor' holds 'F6_E2M3', which", "--x f6.safetensors --y y.npy"),
        ("must hold numbers, got complex128", "--x complex.npy --y y.npy"),
        ("never loaded", "--x objects.npy --y y.npy"),
        ("never loaded", "--x objects.npz --y y.npy"),
        ("never loaded", "--x pickle.npy --y y.npy"),
        ("where the outputs go", "--x x.npy"),
        ("files are named for offset", "--x x.npy --offset o.npy"),
        ("two outputs", "--x x.npy --y y.npy --scale y.npy"),
        ("is an input", "--x x.npy --y x.npy"),
        ("folder that exists", "--x x.npy --y y.npy --scale nowhere/s.npy"),
        ("on ascend310p", "--x x.npy --y y.npy --soc ascend310p"),
    ],
)
def test_one_line_names_the_cause(capsys, reason, arguments):
    np.save("x.npy", X)
    np.save("half.npy", F16([[1, 1 + 2**-10]]))
    np.save("long.npy", WORDS.astype(np.int64))
    np.save("ones.npy", np.ones((2, 2), F32))
    np.save("thirds.npy", np.ones((2, 2), F32) / 3)
    np.save("complex.npy", np.ones((2, 2), complex))
    save_safetensors("mx.safetensors", "F8_E8M0", [2, 2], bytes(4))
    save_safetensors("f6.safetensors", "F6_E2M3", [2, 2], bytes(3))
    saved_as("saved.dat", X)
    Path("empty").touch()
    X.tofile("x.bin")
    np.savez("other.npz", a=X, b=X)
    np.save("objects.npy", np.array([Trap()]))
    np.savez("objects.npz", x=np.array([Trap()]))
    Path("pickle.npy").write_bytes(pickle.dumps(Trap()))
    assert reason in refusal(capsys, *arguments.split())


def test_guesses_and_stray_entries_are_noted(capsys):
    np.savez("in.npz", x=WORDS, smoothScales=WORDS[0])
    assert main(["run", "dynamic_quant", "--inputs", "in.npz", "--y", "y.npz:allow_pickle"]) == 0
    out = capsys.readouterr().out
    assert "['smoothScales']" in out and "read as bfloat16" in out
    with np.load("y.npz") as saved:
        assert saved["allow_pickle"].shape == X.shape


def test_a_list_in_an_archive_counts_from_zero(capsys):
    np.savez("in.npz", **{"x.1": F32([1]), "x.2": F32([2])})
    assert main(["run", "foreach_expm1", "--inputs", "in.npz", "--outputs", "y.npz"]) == 1
    assert "x.0, x.1" in capsys.readouterr().err


def test_inputs_that_were_widened_are_narrowed_with_a_note(capsys):
    a, b = signed((3, 8), np.int8), signed((8, 2), np.int8)
    np.savez("in.npz", x1=a.astype(np.int64), x2=b.astype(np.int32))
    assert main(["run", "npu_quant_matmul", "--inputs", "in.npz", "--y", "golden"]) == 0
    out = capsys.readouterr().out
    assert "the int64 values of x1 were read as int8" in out and "'golden', as raw bytes" in out
    np.testing.assert_array_equal(np.fromfile("golden", np.int32), (a.astype(int) @ b).ravel())


def check_y(place, dst_type="int8"):
    np.save("x.npy", X)
    flags = f"--x x.npy --steps 0 --soc ascend950 --dst-type {dst_type} --y"
    return main(["check", "dynamic_quant", *flags.split(), place])


@cases(
    ("dst_type", "place", "save"),
    [
        ("int8", "y 0.out", lambda y, v: y.tofile("y 0.out")),
        ("int8", "y.npy", lambda y, v: np.save("y.npy", v.astype(np.int64))),
        ("int8", "y.npy", lambda y, v: np.save("y.npy", v.astype(F32))),
        ("int8", "y.bin:long", lambda y, v: v.astype(np.int64).tofile("y.bin")),
        ("int8", "y.bin:DT_INT8[-1,8]", lambda y, v: y.tofile("y.bin")),
        ("int4", "y.bin:ACL_INT4[3,8]", lambda y, v: y.tofile("y.bin")),
        ("int4", "y.bin:uint8[3,4]", lambda y, v: y.tofile("y.bin")),
        ("int4", "y.bin:int32[3,1]", lambda y, v: y.tofile("y.bin")),
        ("int4", "y.bin:int8", lambda y, v: v.astype(np.int8).tofile("y.bin")),
        ("int4", "y.npy", lambda y, v: np.save("y.npy", v.astype(np.int8))),
        ("int4", "y.npy", lambda y, v: np.save("y.npy", y.astype(np.int64))),
        ("int4", "y.npy", lambda y, v: np.save("y.npy", v.astype(ml_dtypes.int4))),
        ("int32", "y.npy", lambda y, v: np.save("y.npy", y.astype(np.int64))),
        ("hifloat8", "y.npy", lambda y, v: np.save("y.npy", v.astype(F32))),
        ("hifloat8", "y.npy", lambda y, v: np.save("y.npy", y.view(np.int8))),
        ("float8_e4m3fn", "y.npy", lambda y, v: np.save("y.npy", v.astype(F16))),
        ("float8_e4m3fn", "y.npy", lambda y, v: np.save("y.npy", y)),
        ("float8_e5m2", "y.npy", lambda y, v: np.save("y.npy", y)),
        ("float8_e5m2", "y.npz", lambda y, v: np.savez_compressed("y.npz", y=y)),
    ],
)
def test_outputs_as_people_save_them(dst_type, place, save):
    for x, status in (X, 0), (-X, 1):
        y = dynamic_quant.oracle(x, dst_type=dst_type)[0]
        save(y, formats.decode(y, dst_type) if dst_type != "int32" else None)
        assert check_y(place, dst_type) == status


def test_safetensors_f4_is_float4_e2m1(capsys):
    args = dequant_swiglu_quant.module.call((3, 16), dst_type="float4_e2m1")
    y = dequant_swiglu_quant.oracle(**args)[0]
    save_safetensors("y.safetensors", "F4", [3, 8], y.tobytes())
    assert main(["check", "dequant_swiglu_quant", *as_flags(args), "--y", "y.safetensors"]) == 0
    assert check_y("y.safetensors", "int4") == 2
    assert "holds float4_e2m1, but y is int4" in capsys.readouterr().err


@cases("value", [128, -129, 0.5, np.nan, 2**64 - 1])
def test_a_value_that_narrowing_would_change_is_named(capsys, value):
    y = np.zeros(X.shape, np.asarray(value).dtype)
    y[2, 5] = value
    np.save("y.npy", y)
    assert check_y("y.npy") == 2
    assert f"its {value:.10g} at [2, 5] is no value of int8" in capsys.readouterr().err


@cases(
    ("nbytes", "reason"),
    [
        (60 * 224, "rows padded to 224"),
        (60 * 192, "rows of 192 in place of 200"),
        (48 * 200, "48 rows in place of 60"),
        (60 * 200 * 2, "elements of 16 bits"),
        (60 * 200 // 2, "elements of 4 bits"),
        (12288, "288 bytes of padding at the end"),
        (64 * 224, "padding to [64, 224], as in FRACTAL_NZ"),
        (12007, "7 bytes too many"),
        (11993, "cut short"),
        (0, "it is empty"),
    ],
)
def test_a_wrong_size_is_explained(capsys, nbytes, reason):
    np.save("x.npy", signed((60, 200), F16))
    Path("y.bin").write_bytes(bytes(nbytes))
    assert main(["check", "dynamic_quant", "--x", "x.npy", "--y", "y.bin"]) == 2
    line = capsys.readouterr().err
    assert f"'y.bin' has {nbytes} bytes, but int8[60, 200] takes 12000" in line and reason in line


@cases(("shape", "reason"), [((8, 3), "it is transposed"), ((3, 32), "rows padded to 32")])
def test_a_wrong_shape_is_explained(capsys, shape, reason):
    np.save("y.npy", np.zeros(shape, np.int8))
    assert check_y("y.npy") == 2
    assert reason in capsys.readouterr().err


def test_files_from_torch(capsys):
    torch = pytest.importorskip("torch")
    x = torch.from_numpy(X.astype(F32)).bfloat16()
    y, scale = map(torch.from_numpy, dynamic_quant.oracle(X)[:2])
    torch.save(torch.nn.Parameter(x.T.contiguous().T), "x.pt")
    torch.save(dict(step=3, layer=dict(x=x)), "nested.pth")
    torch.save((y, scale, None), "out.pt")
    torch.save([x[0], x[1, 0]], "xs.pt")
    torch.save([x[0].expm1(), x[1, 0].expm1()], "ys.pt")
    torch.save(dict(x=Trap()), "trap.pt")
    for status, expected, line in [
        (0, "scale, float32[3]: passes", "npu_dynamic_quant --x x.pt --outputs out.pt"),
        (0, "y, int8[3, 8]: passes", "npu_dynamic_quant --x nested.pth:layer.x --y out.pt:0"),
        (0, "y.1, bfloat16[1]: passes", "foreach_expm1 --x xs.pt --outputs ys.pt"),
        (2, "'nested.pth:step' must be a tensor, got int", "swiglu --x nested.pth:step --y x.pt"),
        (2, "'trap.pt' must hold only tensors", "swiglu --x trap.pt --y x.pt"),
    ]:
        assert main(["check", *line.split()]) == status
        assert expected in "".join(capsys.readouterr())
    assert not Path("sprung").exists()


def test_torch_is_imported_only_for_its_files(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    dynamic_quant.oracle(X)[0].tofile("y.bin")
    assert check_y("y.bin") == 0
    Path("y.pt").touch()
    assert check_y("y.pt") == 2
    assert "cannot read 'y.pt': pip install torch" in capsys.readouterr().err


def test_a_tensor_that_was_saved_from_an_npu(monkeypatch):
    torch = pytest.importorskip("torch")
    y = torch.from_numpy(np.pad(oracle.dynamic_quant(X)[0].T, [(1, 0), (0, 0)]).copy())[1:].T

    def rebuild():
        raise AssertionError("torch_npu is not called")

    rebuild.__module__, rebuild.__qualname__ = "torch_npu.utils.storage", "_rebuild_npu_tensor"

    class OnNpu:
        def __reduce__(self):
            view = y._typed_storage(), y.storage_offset(), tuple(y.shape), y.stride()
            return rebuild, (*view, False, {}, 2)

    with monkeypatch.context() as patch:
        for name in "torch_npu", rebuild.__module__:
            patch.setitem(sys.modules, name, SimpleNamespace(_rebuild_npu_tensor=rebuild))
        torch.save(OnNpu(), "y.pt")
    assert check_y("y.pt") == 0


def test_a_pt_file_that_was_zipped_again():
    torch = pytest.importorskip("torch")
    torch.save(torch.from_numpy(WORDS), "saved.pt")
    for gap in b"", b" ":  # One of these leaves the data at an odd address.
        with zipfile.ZipFile("saved.pt") as saved, zipfile.ZipFile("x.pt", "w") as copy:
            copy.writestr("saved/gap", gap)
            for name in saved.namelist():
                copy.writestr(name, saved.read(name))
        assert main(["run", "dynamic_quant", "--x", "x.pt", "--y", "y.npy"]) == 0
        assert_same([np.load("y.npy")], [oracle.dynamic_quant(X)[0]])


def test_a_zip_archive_is_not_taken_for_raw_bytes(capsys):
    with Path("y.bin").open("wb") as file:
        np.savez(file, y=oracle.dynamic_quant(X)[0])
    assert check_y("y.bin") == 2
    assert "'y.bin' is a zip archive" in capsys.readouterr().err
    Path("y.bin").write_bytes(b"PK\3\4".ljust(X.size))
    assert check_y("y.bin") == 1


@cases("rows", [3, 64])
def test_a_scale_with_32_bytes_for_each_row(capsys, rows):
    np.save("x.npy", signed((rows, 8), F16))
    np.ones((rows, 8), F32).tofile("scale.bin")
    assert main(["check", "dynamic_quant", "--x", "x.npy", "--scale", "scale.bin"]) == 2
    assert "a block of 32 bytes for each element" in capsys.readouterr().err


def test_raw_bfloat16_that_is_named_float16(capsys):
    np.save("x.npy", X)
    oracle.swiglu(X).tofile("y.bin")
    assert main(["check", "swiglu", "--x", "x.npy", "--y", "y.bin:fp16"]) == 2
    assert "read as float16: name it :bfloat16" in capsys.readouterr().err


@cases("place", ["y.npy", "y.bin"])
@cases("dtype", ["int8", "float16"])
def test_a_forgotten_dtype_flag_is_named(capsys, place, dtype):
    args = dict(x1=signed((4, 8), np.int8), x2=signed((8, 6), np.int8), scale=F32([1e-3]))
    y = oracle.quant_matmul(**args, output_dtype=dtype)
    np.save("y.npy", y)
    y.tofile("y.bin")
    command = ["check", "quant_matmul", *as_flags(args), "--y", place]
    assert main(command) != 0
    assert f"{dtype}, say so with --output-dtype" in "".join(capsys.readouterr())
    assert main([*command, "--output-dtype", dtype]) == 0
    assert "--output-dtype" not in "".join(capsys.readouterr())


def test_inputs_in_a_tuple_and_an_aclnn_name_without_its_prefix():
    torch = pytest.importorskip("torch")
    x1, x2, bias = signed((4, 8), np.int8), signed((8, 6), np.int8), np.arange(6, dtype=np.int32)
    torch.save((torch.tensor(x1), torch.tensor(x2), None, None, torch.tensor(bias)), "in.pt")
    assert main(["run", "QuantMatmulV4", "--inputs", "in.pt", "--y", "y.npy"]) == 0
    assert_same([np.load("y.npy")], [oracle.quant_matmul(x1, x2, bias=bias)])


def test_an_unused_entry_is_noted_once(capsys):
    np.savez("all.npz", x=WORDS, y=oracle.dynamic_quant(X)[0], extra=WORDS)
    assert main(["check", "dynamic_quant", "--inputs", "all.npz", "--outputs", "all.npz"]) == 0
    assert capsys.readouterr().out.count("'extra'") == 1
