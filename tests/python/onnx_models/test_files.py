"""Models on disk, and the `foothill onnx` command."""

import itertools
import json
import os
import resource

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import foothill.onnx
from foothill._cli import main
from foothill.onnx import _save
from support import F32, I8, I16, I32, assert_same, cases, signed

from .layers import layer
from .models import graph, info, model, node

X = signed((3, 64), F32)


@pytest.fixture
def deploy(tmp_path):
    """A model whose weight is external, and its result."""
    nodes, constants = [node("MatMul", "q w", "s")], dict(w=signed((64, 32), I8))
    proto, want = layer(X, nodes, constants, lambda q, w: q @ w)
    path = tmp_path / "模型 a" / "in.onnx"
    path.parent.mkdir()
    onnx.save(proto, path, save_as_external_data=True, location="weights.data", size_threshold=0)
    return path, [want]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@cases("large", [False, True])
def test_external_data(deploy, tmp_path, monkeypatch, large):
    path, want = deploy
    if large:
        monkeypatch.setattr(_save, "LARGEST_FILE", 0)
    loaded = foothill.onnx.InferenceSession(path)
    loaded.set_providers(["CPUExecutionProvider"])
    assert_same(loaded.run(None, dict(x=X)), want)

    before, out = contents(tmp_path), tmp_path / "out.onnx"
    assert main(["onnx", "convert", str(path), str(out)]) == 0
    after = contents(tmp_path)
    assert before.items() <= after.items()
    assert {new.name for new in after.keys() - before.keys()} == {
        "out.onnx",
        "out.onnx.data" if large else "out.onnx",
    }
    onnx.checker.check_model(out, full_check=True)
    assert_same(onnxruntime.InferenceSession(out).run(None, dict(x=X)), want)


def move_out(tensor, path):
    """Appends its data to a file. No length is given, as ONNX Runtime needs none."""
    with path.open("ab") as file:
        onnx.external_data_helper.set_external_data(tensor, path.name, file.tell())
        file.write(tensor.raw_data)
    tensor.ClearField("raw_data")
    return tensor


def test_external_data_wherever_a_tensor_can_be(tmp_path):
    def external(array, name=""):
        return move_out(numpy_helper.from_array(array, name), tmp_path / "data")

    def sparse(array, name, indices):
        parts = external(array[array != 0], name), external(indices(array))
        return helper.make_sparse_tensor(*parts, array.shape)

    w, row = signed((64, 4), I8) // 100, F32([1, 0, 3, 0])
    proto, want = layer(X, [node("MatMul", "q w", "s")], dict(w=w), lambda q, w: q @ w)
    del proto.graph.initializer[0]
    proto.graph.sparse_initializer.extend(
        [sparse(w, "w", np.argwhere), sparse(row, "a", np.flatnonzero)]
    )
    branch = graph([node("Neg", "own", "out")], {}, dict(out=row))
    branch.initializer.append(external(row * 2, "own"))
    body = [
        node("Constant", "", "b", value=external(row * 4)),
        node("Constant", "", "c"),
        node("Constant", "", "d", sparse_value=sparse(row * 16, "", np.flatnonzero)),
        node("If", "flag", "e", then_branch=branch, else_branch=branch),
        node("Sum", "a b c d e", "total"),
    ]
    body[1].attribute.add(name="value", ref_attr_name="k", type=onnx.AttributeProto.TENSOR)
    function = helper.make_function(
        "local", "F", ["flag", "a"], ["total"], body, proto.opset_import
    )
    function.attribute_proto.append(helper.make_attribute("k", external(row * 8)))
    proto.functions.append(function)
    proto.opset_import.add(domain="local", version=1)
    proto.graph.initializer.append(external(np.array(True), "flag"))
    proto.graph.node.append(node("F", "flag a", "total", domain="local"))
    proto.graph.output.append(info("total", row))
    path = tmp_path / "in.onnx"
    path.write_bytes(proto.SerializeToString())

    foothill.onnx.convert(path, tmp_path / "out.onnx")
    sessions = [foothill.onnx.InferenceSession(path)]
    (tmp_path / "data").unlink()
    for loaded in *sessions, onnxruntime.InferenceSession(tmp_path / "out.onnx"):
        assert_same(loaded.run(None, dict(x=X)), [want, row * (1 + 4 + 8 + 16 - 2)])


def test_bytes_find_their_data_as_in_onnxruntime(deploy):
    path, want = deploy
    with pytest.raises(ValueError, match="external data of 'w'"):
        foothill.onnx.InferenceSession(path.read_bytes())
    options = onnxruntime.SessionOptions()
    key = "session.model_external_initializers_file_folder_path"
    options.add_session_config_entry(key, str(path.parent))
    assert_same(
        foothill.onnx.InferenceSession(path.read_bytes(), options).run(None, dict(x=X)), want
    )


def test_a_model_without_ascend_nodes_is_left_alone(tmp_path):
    proto = model([node("Relu", "x", "y")], dict(x=X), dict(y=X), opset=8)
    foothill.onnx.convert(proto.SerializeToString(), tmp_path / "out.json")
    assert (tmp_path / "out.json").read_bytes() == proto.SerializeToString()
    assert_same(
        foothill.onnx.InferenceSession(tmp_path / "out.json").run(None, dict(x=X)),
        [np.maximum(X, 0)],
    )


def test_every_truncation_is_refused(deploy):
    whole = onnx.load(deploy[0]).SerializeToString()
    for length in range(len(whole)):
        with pytest.raises(ValueError, match="truncated"):
            foothill.onnx.InferenceSession(whole[:length])


def assert_refused(capsys, folder, reason, *arguments):
    before = contents(folder)
    assert main(["onnx", *map(str, arguments)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert reason in line
    assert contents(folder) == before


def test_convert_leaves_every_file_as_it_was_when_it_fails(deploy, tmp_path, capsys):
    path, out = deploy[0], tmp_path / "out.onnx"
    data, link = path.with_name("weights.data"), tmp_path / "link.onnx"
    link.symlink_to(path)
    out.write_text("an earlier result")
    for destination in path, link, data, path.with_name("weights"):
        assert_refused(capsys, tmp_path, "would overwrite", "convert", path, destination)
    os.mkfifo(tmp_path / "pipe")
    for destination in (
        tmp_path,
        tmp_path / "nowhere" / "out.onnx",
        tmp_path / "pipe",
        f"{tmp_path}/new/",
    ):
        assert_refused(capsys, tmp_path, "folder that exists", "convert", path, destination)
    assert_refused(capsys, tmp_path, "absent.onnx", "convert", tmp_path / "absent.onnx", out)
    data.write_bytes(data.read_bytes()[:-1])
    assert_refused(capsys, tmp_path, "truncated", "convert", path, out)


def test_an_invalid_result_is_not_written(deploy, tmp_path, capsys):
    proto = onnx.load(deploy[0])
    proto.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.INT8
    onnx.save(proto, tmp_path / "wrong.onnx")
    assert_refused(
        capsys, tmp_path, "not be valid", "convert", tmp_path / "wrong.onnx", tmp_path / "out"
    )


def test_links_are_followed_within_the_models_folder(deploy, tmp_path):
    path, want = deploy
    snapshot = tmp_path / "snapshot"
    snapshot.mkdir()
    for name in path.name, "weights.data":
        (snapshot / name).symlink_to(path.with_name(name))
    (snapshot / "out.onnx").symlink_to(tmp_path / "target.onnx")
    foothill.onnx.convert(snapshot / path.name, snapshot / "out.onnx")
    assert_same(onnxruntime.InferenceSession(tmp_path / "target.onnx").run(None, dict(x=X)), want)

    (snapshot / "copy.onnx").write_bytes(path.read_bytes())
    with pytest.raises(ValueError, match="no file in the model's folder"):
        foothill.onnx.InferenceSession(snapshot / "copy.onnx")


def test_any_damaged_byte_is_converted_or_refused(tmp_path):
    nodes, constants = [node("Gemm", "q w b", "s", transB=1)], dict(w=I8([[1, 2]]), b=I32([3]))
    whole = layer(X[:, :2], nodes, constants, lambda q, w, b: q @ w.T + b)[0].SerializeToString()
    refusals = 0
    for position, byte in itertools.product(range(len(whole)), [b"\xff", b"\x63", b"\0"]):
        try:
            foothill.onnx.convert(whole[:position] + byte + whole[position + 1 :], tmp_path / "out")
        except ValueError:
            refusals += 1
    assert refusals > len(whole)


def test_onnxruntimes_own_format_passes_through(deploy, tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "saved.ort")
    foothill.onnx.convert(deploy[0], tmp_path / "out.onnx")
    onnxruntime.InferenceSession(tmp_path / "out.onnx", options)
    for source in tmp_path / "saved.ort", (tmp_path / "saved.ort").read_bytes():
        assert_same(foothill.onnx.InferenceSession(source).run(None, dict(x=X)), deploy[1])


@cases(
    ("largest", "limit", "blamed"),
    [(2**20, 2048, "out'"), (0, 2047, "out.data'"), (0, 0, "out.data'")],
)
def test_a_short_write_keeps_the_old_files(
    deploy, tmp_path, capsys, monkeypatch, largest, limit, blamed
):
    """The weight has 2048 bytes, so only the last flush fails."""
    monkeypatch.setattr(_save, "LARGEST_FILE", largest)
    (tmp_path / "out").write_text("an earlier model")
    (tmp_path / "out.data").write_text("its tensors")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limits[1]))
    try:
        assert_refused(capsys, tmp_path, blamed, "convert", deploy[0], tmp_path / "out")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_folder_in_the_way_of_the_data_keeps_the_old_model(deploy, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(_save, "LARGEST_FILE", 0)
    (tmp_path / "out").write_text("an earlier model")
    (tmp_path / "out.data").mkdir()
    assert_refused(capsys, tmp_path, "is a folder", "convert", deploy[0], tmp_path / "out")


@cases(
    ("reason", "key", "value"),
    [
        ("needs bytes 8 to 16 of 'words', which has 8", "offset", "8"),
        ("needs bytes -1", "offset", "-1"),
        ("invalid literal", "offset", "x"),
        ("its shape needs 8", "length", str(2**70)),
        ("no file in the model's folder", "location", "loop"),
        ("no file in the model's folder", "location", "a\0b"),
    ],
)
def test_bad_external_data_is_named_with_its_model(tmp_path, capsys, reason, key, value):
    sums, path = np.zeros((1, 2), I32), tmp_path / "m.onnx"
    nodes = [node("AscendDequant", "x words", "y")]
    proto = model(nodes, dict(x=sums), dict(y=F32(sums)), dict(words=np.uint64([0])))
    move_out(proto.graph.initializer[0], tmp_path / "words")
    proto.graph.initializer[0].external_data.add(key=key, value=value)
    path.write_bytes(proto.SerializeToString())
    (tmp_path / "loop").symlink_to("loop")
    assert_refused(capsys, tmp_path, reason, "inspect", path)
    assert_refused(capsys, tmp_path, f"{str(path)!r}: ", "convert", path, tmp_path / "out")
    with pytest.raises(ValueError, match=rf"m\.onnx': .*external data of 'words'.*{reason}"):
        foothill.onnx.InferenceSession(path)


def test_a_file_beyond_protobuf_is_refused_by_its_size(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(2**31)
    with pytest.raises(ValueError, match=r"huge': .*stops at 2 GiB"):
        foothill.onnx.inspect(tmp_path / "huge")


def test_what_onnxruntime_refuses_is_a_value_error(tmp_path):
    onnx.save(model([node("Mystery", "x", "y")], dict(x=X), dict(y=X)), tmp_path / "m.onnx")
    with pytest.raises(ValueError, match=r"m\.onnx': .*Mystery"):
        foothill.onnx.InferenceSession(tmp_path / "m.onnx")


def test_inspect(tmp_path, capsys):
    half = int(F32(0.5).view(np.uint32))
    constants = dict(
        shifts=np.uint64([1 << 32, 3 << 32]),
        scale=np.uint64([half]),
        req=np.uint64([half | 1 << 46 | (-3 % 512) << 37 | 1 << 36 | 2 << 32]),
    )
    nodes = [
        node("AscendDequantS16", "x shifts", "a", name="two\nlines"),
        node("AscendDequant", "x scale", "b", relu_flag=1),
        node("AscendRequant", "x req", "c"),
    ]
    x = np.zeros((1, 2), I32)
    onnx.save(model(nodes, dict(x=x), dict(a=I16(x)), constants), tmp_path / "m.onnx")
    assert main(["onnx", "inspect", str(tmp_path / "m.onnx")]) == 0
    assert [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()[1:]] == [
        "'two\\nlines' AscendDequantS16 shift=[2, 4]",
        "b_node AscendDequant dtype=float32 relu_flag=True scale=0.5",
        "c_node AscendRequant scale=0.5 shift=3 zero_point=-3",
    ]
    assert main(["onnx", "inspect", "--json", str(tmp_path / "m.onnx")]) == 0
    assert json.loads(capsys.readouterr().out)[0]["shift"] == [2, 4]
