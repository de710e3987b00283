"""tools/generate, on an operator that uses what none of the library's does yet."""

import inspect
import shutil
import subprocess
from pathlib import Path

import pytest

from tools.generate.__main__ import generated_files

ROOT = Path(__file__).parents[3]
HEAD = """
cann_name = "Pool"
summary = "Pools"
description = "y = pool(x)."
exactness = "bounded"
backends = ["composed"]
inputs.x = { doc = "A list.", list = true }
inputs.state = { doc = "Updated.", mutated = true }
outputs.y = { doc = "Perhaps absent.", optional = true }
"""
ATTRIBUTES = """
attributes.window = { doc = "Required.", type = "ints", required = true }
attributes.pads = { doc = "With a default.", type = "ints", default = [0, 1] }
attributes.limit = { doc = "Absent.", type = "float" }
attributes.mode = { doc = "Absent too.", type = "RoundMode" }
attributes.dtype = { doc = "A dtype.", type = "dtype", default = "float8_e4m3fn" }
attributes.other = { doc = "Another.", type = "dtype", default = "bfloat16" }
"""


def generate(root, text):
    folder = root / "src/ops/layout/pool"
    folder.mkdir(parents=True)
    (folder / "op.toml").write_text(text)
    shutil.copy(ROOT / "src/ops/enums.toml", root / "src/ops")
    return dict(generated_files(root))


def test_the_python_function_passes_its_parameters_in_order(tmp_path, monkeypatch):
    calls, namespace = [], {}
    monkeypatch.setattr("foothill._dispatch.operator", lambda _: lambda *call: calls.append(call))
    exec(generate(tmp_path, HEAD + ATTRIBUTES)["python/foothill/_operators.py"], namespace)
    namespace["pool"]("x", "state", window=[2], mode="ceil", soc="chip")
    values = "x", "state", [2], (0, 1), None, "ceil", "float8_e4m3fn", "bfloat16"
    assert calls == [(values, "chip", None)]
    window = inspect.signature(namespace["pool"]).parameters["window"]
    assert (window.kind, window.default) == (window.KEYWORD_ONLY, window.empty)


def test_the_cpp_compiles(tmp_path):
    for name, text in generate(tmp_path, HEAD + ATTRIBUTES).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "all.cc").write_text('#include "api/operators.cc"\n#include "ops/registry.cc"\n')
    folders = [f"-I{top}/{name}" for top in (tmp_path, ROOT) for name in ("include", "src")]
    flags = "-std=c++20", "-fsyntax-only", "-Wall", "-Wextra", "-Werror"
    subprocess.run(["c++", *flags, *folders, tmp_path / "all.cc"], check=True)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('attributes.n = { doc = "", defualt = 1 }', "defualt"),
        ("attributes.n = { default = 1 }", "doc"),
        ('attributes.y = { doc = "", default = 1 }', "the name 'y' is taken"),
        ('attributes.n = { doc = "", type = "size" }', "n has the unknown type 'size'"),
        ('attributes.n = { doc = "", type = "RoundMode", default = "up" }', "no choice"),
        ('attributes.n = { doc = "", type = "dtype", default = "fp8" }', "no dtype"),
        ('outputs.z = { doc = "", dtype_attr = "x" }', "must be a dtype attribute, got 'x'"),
        ('outputs.z = { doc = "", in_place_of = "y" }', "must be an input, got 'y'"),
        ('inputs.z = { doc = "", rank = 2 }', "the rank of z must be"),
        ('attributes.n = { doc = "", type = "ints", default = 2 }', "not of the type ints"),
        ('torch_npu = "npu_pool"', "must be lists"),
        ("presets.npu_pool = { n = 1 }", "presets must map"),
        ('onnx = { domain = "foothill" }', "cannot write an input in place"),
        ("summary", "line 10"),
    ],
)
def test_a_bad_signature_is_named_with_its_cause(tmp_path, line, cause):
    with pytest.raises(ValueError, match=f"src/ops/layout/pool/op.toml: .*{cause}"):
        generate(tmp_path, HEAD + line + "\n")
