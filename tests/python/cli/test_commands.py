import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import foothill
from foothill import _registry, _support
from foothill._cli import main
from foothill._dumps.dtypes import dtype_name
from ops import OPERATORS
from ops.every import providing
from support import cases

ROOT = Path(__file__).parents[3]
ACLNN = ROOT / "bindings/aclnn/include"


@pytest.fixture
def run(capsys):
    """Runs a command line, and returns its status and its output with spaces squeezed."""

    def run(line):
        try:
            status = main(shlex.split(line))
        except SystemExit as stop:
            status = stop.code
        return status, re.sub(" +", " ", "".join(capsys.readouterr()))

    return run


@cases(
    ("line", "status", "expected"),
    [
        ("ops", 0, "kirin9030 CUDA ONNX aclnn torch_npu\n"),
        ("ops", 0, "la_preprocess no yes yes no no no yes yes yes mindiesd.la_preprocess\n"),
        ("ops", 0, "ascend_dequant_s16 ? ? ? ? ? ? yes yes no no\n"),
        ("ops", 0, "quant_matmul_float no no no yes no no no no no npu_quant_matmul, npu_"),
        ("ops npu_quant_matmul", 0, "quant_matmul (QuantBatchMatmulV3)"),
        ("ops npu_quant_matmul", 0, "the parameters of foothill.quant_matmul."),
        ("ops npu_grouped_matmul", 0, "grouped_matmul (GroupedMatmul)"),
        ("ops DequantSwigluQuant", 0, "On ascend950: 72 dtype rows"),
        ("ops dequant_swiglu_quant", 0, "swiglu_mode = 0 version 2"),
        ("ops dynamic_quant", 0, "51 tiling tuples"),
        ("ops ascend_dequant_s16", 0, "ONNX opsets 8 to 22"),
        ("ops foreach_expm1", 0, "precision reduction"),
        ("ops softmax", 1, "op must be one of"),
        ("explain dynamic_quant --x 'bf16[256, 7168]' --soc Ascend910_95", 0, "Tiling key 65"),
        ("explain dynamic_quant --x bf16[2,8] --is_symmetrical false", 0, "offset float32[2]"),
        ("explain DynamicQuant --x fp16[?,8] --dst-type 29", 0, "y uint8[?,4]"),
        ("explain foreach_expm1 --x fp32[2] --x fp32[3]", 0, "y float32[2] float32[3]"),
        ("explain dynamic_quant --x bf16[2,8] --soc Ascend310P3", 1, "float16 on ascend310p"),
        ("explain dynamic_quant --x fp16[2,8] --soc Ascend910B4 --dst-type 36", 1, "on ascend910b"),
        ("explain dynamic_quant --x fp16[2,8] --soc Ascend910_9391 --dst-type 36", 1, "910_93,"),
        ("explain quant_matmul --x1 int8[2,8] --x2 int8[8,2] --soc 'ascend 910b'", 1, "soc must"),
        ("explain dynamic_quant --x bf16[2,8] --soc kirinx90", 1, "x must be float16 on kirinx90"),
        ("explain dynamic_quant --x bf16[2,8] --cores 0", 1, "cores must be positive"),
        ("explain dynamic_quant --x 2,8", 2, "DTYPE[DIMS]"),
        ("explain dynamic_quant --x 'bf16[2 8]'", 2, "DTYPE[DIMS]"),
        ("explain dynamic_quant --x halve[2,8]", 1, "x must be a known dtype (float32, float16"),
        ("explain dynamic_quant --x fp16[2,8] --dst-type ACL_INT7", 1, "dtype (float32, float16"),
        ("explain dynamic_quant --x fp16[2,8] --soc h100", 1, "ascend310p, ascend910b"),
        ("explain swiglu --x fp16[2,8] --soc 910b", 1, "ascend910b, ascend910_93"),
        ("explain aclnnDynamicQuantV2 --x half[-1,8] --dst-type ACL_INT4", 0, "y uint8[?,4]"),
        ("explain npu_dynamic_quant --x ge::DT_BF16[2,8]", 0, "offset absent"),
        ("explain npu_dynamic_quant_asymmetric --x ACL_FLOAT16[2,8]", 0, "offset float32[2]"),
        ("ops torch_npu.npu_quant_matmul", 0, "quant_matmul (QuantBatchMatmulV3)"),
        ("ops aclnnAscendQuant", 1, "op must be one of"),
        ("run npu_moe_init_routing", 2, "op must be one of "),
        ("check", 2, "required: OP"),
        ("check swiglu --rtol=-1", 2, "must be finite and not negative"),
        ("check swiglu --atol nan", 2, "must be finite and not negative"),
        ("explain dynamic_quant --x bf16[9999999999,9999999999]", 1, "x must come to at most"),
        ("explain dynamic_quant --x bf16[256,7168] --device cuda", 0, "a block per row"),
        ("explain quant_matmul --x1 int8[2,8] --x2 int8[8,2] --device cuda", 0, "tensor cores"),
        ("explain dynamic_quant", 2, "--x"),
        ("explain foreach_expm1 --x fp32[] fp32[...]", 0, "y float32[] float32[...]"),
        ("explain dequant_swiglu_quant --x fp16[4,8] --activate-left", 0, "gate first"),
        ("explain dequant_swiglu_quant --x fp16[4,8] --activate-dim -2", 0, "y int8[2,8]"),
        ("explain dequant_swiglu_quant --x fp16[1,30000] --soc ascend910b", 0, "warning: "),
    ],
)
def test_commands(run, line, status, expected):
    got, printed = run(line)
    assert got == status
    assert expected in printed


@cases("op", _registry.definitions())
def test_every_operator_has_help_and_a_definition(run, op):
    assert run(f"explain {op} --help")[0] == 0
    assert "format ND" in run(f"ops {op}")[1]


def test_the_help_lists_every_operator(run):
    status, printed = run("check --help")
    assert status == 0
    assert set(re.findall(r"\w+", printed)) >= OPERATORS.keys()


@cases(
    "name, op", [(name, op) for op in providing("OTHER_NAMES") for name in op.module.OTHER_NAMES]
)
def test_operators_by_the_names_that_users_know(name, op):
    assert _registry.find(name).name == op.name


def test_every_function_in_the_aclnn_headers_names_its_operator():
    headers = {x: re.sub(r"^aclnn_|_v\d$", "", x.stem) for x in ACLNN.glob("aclnnop/*.h")}
    assert headers
    assert set(headers.values()) == _support.ACLNN_OPERATORS
    for header, operator in headers.items():
        name = re.search(r"(aclnn\w+)GetWorkspaceSize", header.read_text())[1]
        assert _registry.find(name).name == operator


def test_dtypes_by_their_names_in_acl_and_ge_are_those_of_their_codes():
    enum = (ACLNN / "acl/acl_base.h").read_text().split("aclDataType")[1]
    codes = re.findall(r"ACL_(\w+) = (\d+)", enum)
    known = 0
    for name, code in codes:
        try:
            want = foothill._native.dtype_name(int(code), "dtype")
        except ValueError:
            want = None
        assert dtype_name(f"ACL_{name}") == dtype_name(f"DT_{name}") == want
        known += want is not None
    assert known == 19


@cases("name", ["half", "double", "short", "int64", "uint16", "bool"])
def test_dtypes_by_their_names_in_numpy_torch_and_c(name):
    spellings = name, f"np.{name}", f"torch.{name}", f"{name}_t"
    assert set(map(dtype_name, spellings)) == {np.dtype(name).name}


@cases("buffering", [1, 2**16])
@cases(
    "line",
    [
        "ops DynamicQuant",
        "explain swiglu --x fp16[2,8]",
        "run swiglu --x x.npy --y y.npy",
        "check swiglu --x x.npy --y half.npy",
        "check swiglu --x x.npy --y half.npy --json",
    ],
)
def test_a_closed_pipe_is_met_with_silence(capsys, monkeypatch, tmp_path, line, buffering):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", np.ones((2, 8), np.float16))
    np.save("half.npy", np.ones((2, 4), np.float16))
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w", buffering) as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert main(line.split()) == 141
    assert capsys.readouterr().err == ""


def test_help_into_a_closed_pipe_is_silent_as_python_exits():
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as pipe:
        command = [sys.executable, "-m", "foothill", "--help"]
        assert subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE).stderr == b""


def test_a_fault_of_our_own_is_not_a_failing_check(run, monkeypatch):
    monkeypatch.setattr("foothill._cli.check.Reader", lambda *_: 1 / 0)
    status, printed = run("check swiglu")
    assert status == 2 and "ZeroDivisionError" in printed


def test_the_demo_is_close_to_float(run):
    status, printed = run("demo")
    assert status == 0
    assert f"Instruction set: {foothill.get_isa()}" in printed
    errors = [float(error) for error in re.findall(r" (\S+e[-+]\d+) \S+ ms", printed)]
    assert all(
        error < limit for error, limit in zip(errors, [0.05, 0.05, 1e-7, 1e-7, 2e-4], strict=True)
    )
