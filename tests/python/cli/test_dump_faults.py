"""Damaged files, writes that fall short, and large dumps."""

import contextlib
import errno
import io
import json
import os
import resource
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import foothill
from foothill._cli import main
from foothill._dumps import plot
from ops import dynamic_quant
from support import F16, cases, signed

X = signed((3, 8), F16)
Y = dynamic_quant.oracle(X)[0]
CHECK = ["check", "dynamic_quant", "--x", "x.npy", "--y"]


def npy(descr="|i1", shape=Y.shape, data=Y):
    header = repr(dict(descr=descr, fortran_order=False, shape=shape)).encode() + b"\n"
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header + bytes(data)


def npz(entry, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as archive:
        archive.writestr(zipfile.ZipInfo("y.npy"), entry, compression)
    return file.getvalue()


def tensors(data=Y, **changes):
    entry = dict(dtype="I8", shape=Y.shape, data_offsets=[0, Y.size]) | changes
    header = json.dumps(dict(y=entry)).encode()
    return len(header).to_bytes(8, "little") + header + bytes(data)


def pickled():
    torch = pytest.importorskip("torch")
    torch.save(torch.from_numpy(Y), file := io.BytesIO())
    return file.getvalue()


def check_file(capsys, name, contents):
    """The status, which for a refusal comes with one line that names the file."""
    Path(name).write_bytes(contents)
    status = main([*CHECK, name])
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == (status == 2) and all(f"'{name}" in line for line in lines)
    return status


DAMAGED = {
    "huge.npy": npy(shape=(2**70,)),
    "negative.npy": npy(shape=(-3, -8)),
    "nameless.npy": npy(descr=""),
    "tuple.npy": npy(descr=()),
    "void.npy": npy(descr="|V0"),
    "nested.npy": npy(descr="(2,)i1", shape=(3, 4)),
    "future.npy": npy().replace(b"Y\1", b"Y\x09", 1),
    "early.npy": npy().replace(b"}\n", b"} \n"),
    "huge.npz": npz(npy(shape=(2**70,))),
    "longer.npz": npz(npy() + b"\0"),
    "text.npz": npz(b"a\nb"),
    "checksum.npz": npz(npy()).replace(bytes(Y), bytes(~Y)),
    "huge.safetensors": tensors(shape=[2**70]),
    "fraction.safetensors": tensors(shape=[3.0, 8]),
    "gap.safetensors": tensors(b"\0" + bytes(Y), data_offsets=[1, 25]),
    "offsets.safetensors": tensors(data_offsets=None),
    "odd.safetensors": tensors(dtype="F4", shape=[16, 3]),
    "list.safetensors": (2).to_bytes(8, "little") + b"[]",
}


@cases("name", DAMAGED)
def test_a_damaged_file_is_refused_in_a_line(capsys, name):
    np.save("x.npy", X)
    assert check_file(capsys, name, DAMAGED[name]) == 2


SOUND = {
    "y.npy": npy,
    "deflated.npz": lambda: npz(npy(), zipfile.ZIP_DEFLATED),
    "lzma.npz": lambda: npz(npy(), zipfile.ZIP_LZMA),
    "y.safetensors": tensors,
    "y.pt": pickled,
}


@cases("name", SOUND)
def test_a_flipped_bit_outside_the_data_never_fails_a_dump(capsys, name):
    np.save("x.npy", X)
    whole, rng = SOUND[name](), np.random.default_rng(0)
    assert check_file(capsys, name, whole) == 0
    start = whole.find(bytes(Y))
    outside = [i for i in range(len(whole)) if not 0 <= start <= i < start + Y.size]
    statuses = set()
    for at in rng.choice(outside, 25):
        mutant = bytearray(whole)
        mutant[at] ^= 1 << rng.integers(8)
        statuses.add(check_file(capsys, name, mutant))
    assert 2 in statuses and 1 not in statuses


def folder():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@contextlib.contextmanager
def files_limited_to(nbytes):
    """`ulimit -f`. Python ignores SIGXFSZ, so writes fail as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (nbytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@cases("name", ["y.npy", "y.npz", "y.safetensors", "y.bin", "y.png"])
def test_a_write_that_falls_short_keeps_every_old_file(capsys, name):
    np.save("x.npy", signed((2, 1000), F16))
    run = ["run", "dynamic_quant", "--x", "x.npy", "--scale", "scale.npy", "--y"]
    assert main([*run, "dump.bin"]) == 0
    command, status = ([*CHECK, "dump.bin", "--plot"], 2) if name == "y.png" else (run, 1)
    assert main([*command, name]) == 0
    length = Path(name).stat().st_size
    for old in name, "scale.npy":
        Path(old).write_text("old")
    before = folder()
    for limit in [length - 1] if name == "y.png" else [1024, length - 1]:
        with files_limited_to(limit):
            assert main([*command, name]) == status
        assert capsys.readouterr().err == f"refused: cannot write '{name}': File too large\n"
        assert folder() == before


@cases("call", ["fsync", "mkdir"])
def test_a_full_disk_is_noticed_before_and_after_the_writing(capsys, monkeypatch, call):
    def fail(*args):
        raise OSError(errno.ENOSPC, "No space left on device")

    np.save("x.npy", X)
    Path("y.npy").write_text("old")
    before = folder()
    monkeypatch.setattr(os, call, fail)
    assert main(["run", "dynamic_quant", "--x", "x.npy", "--y", "y.npy"]) == 1
    assert "cannot write 'y.npy': No space" in capsys.readouterr().err
    assert folder() == before


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_verdict_that_cannot_be_printed_is_no_pass(capsys):
    np.save("x.npy", X)
    np.save("y.npy", Y)
    with open("/dev/full", "w") as full, contextlib.redirect_stdout(full):
        assert main([*CHECK, "y.npy", "--json"]) == 2
    assert "No space" in capsys.readouterr().err


def peak_memory(command, status):
    tracemalloc.start()
    try:
        assert main(command) == status
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_failing_check_takes_a_small_multiple_of_the_dump(monkeypatch):
    monkeypatch.setattr(plot.Figure, "savefig", lambda *_, **__: None)  # whose cost is fixed
    x = signed((64, 4096), F16).repeat(8, axis=0)
    np.save("x.npy", x)
    y = foothill.dynamic_quant(x)[0]
    y[:100] = 0
    y.tofile("y.bin")
    assert peak_memory([*CHECK, "y.bin", "--plot", "y.png"], 1) < 12 * y.nbytes


@cases("name", ["y.bin", "y.bin:int8[3,8]", "y.bin:int8[-1,8]", "y.npy", "y.npz", "y.safetensors"])
def test_a_file_of_the_wrong_size_is_not_read(name):
    np.save("x.npy", X)
    y = np.zeros((2**19, 8), np.int8)
    save = {
        ".bin": y.tofile,
        ".npy": lambda path: np.save(path, y),
        ".npz": lambda path: np.savez(path, y=y),
        ".safetensors": lambda path: safetensors.numpy.save_file(dict(y=y), path),
    }
    path = Path(name.partition(":")[0])
    save[path.suffix](path)
    assert peak_memory([*CHECK, name], 2) < y.nbytes / 4
