"""The C++ inside the library: each operator's positions, its Signature, and the lists of them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from tools.generate.cpp_syntax import attr_of, braced, comment, file, literal
from tools.generate.signature import (
    BANNER,
    EVERY_SOURCE,
    MAX_RANK,
    Attribute,
    Entry,
    Input,
    Operator,
    Output,
    camel_case,
)

_BACKENDS = {"cpu": "kCpu", "cuda": "kCpuAndCuda", "composed": "kComposed"}


def _inside_src(op: Operator, name: str) -> str:
    return str(op.folder.relative_to("src") / name)


def _signature_header(op: Operator) -> str:
    def positions(name: str, entries: Sequence[Entry]) -> str:
        return f"enum {name} {braced(entry.constant for entry in entries)};\n" if entries else ""

    tensors = [entry.name for entry in (*op.inputs, *op.outputs)]
    body = (
        comment("The positions of the operator's parameters and results in a Call.")
        + positions("Input", op.inputs)
        + positions("Output", op.outputs)
        + positions("Attribute", op.attributes)
        + "\n"
        + comment("One legal combination of dtypes, for `dtype_rows`.")
        + "struct Types {\n"
        + "".join(f"TypeSpec {name};\n" for name in tensors)
        + f"\nstd::vector<TypeSpec> columns() const {{ return {braced(tensors)}; }}\n}};\n\n"
        + "const OpDef& def();\nImplementation implementation();\n"
        + ("void run_on_cuda(const Call& call, cuda::Queue& queue);\n" * ("cuda" in op.backends))
    )
    includes = ["core/call.h", "core/dtype_rows.h", f"foothill/ops/{op.cpp_header}.h"]
    includes += ["cuda/kernel.h"] * ("cuda" in op.backends)
    return file(f"{op.folder}/op.toml", includes, f"foothill::ops::{op.name}", body, header=True)


def _designated(**fields: str | bool | int | None) -> str:
    """An initializer that leaves out whatever is None or False."""
    return braced(
        f".{name} = {value if isinstance(value, str) else literal(value)}"
        for name, value in fields.items()
        if value is not None and value is not False
    )


def _operand(op: Operator, entry: Input | Output) -> str:
    def position(name: str | None) -> int | None:
        return None if name is None else op.position(name)

    arity = None if entry.arity == "required" else f"Arity::k{entry.arity.capitalize()}"
    common = {"name": literal(entry.name), "doc": literal(entry.doc), "arity": arity}
    if isinstance(entry, Output):
        return _designated(
            **common, dtype_attr=position(entry.dtype_attr), in_place_of=position(entry.in_place_of)
        )
    return _designated(
        **common,
        min_rank=entry.rank[0] or None,
        max_rank=entry.rank[1] if entry.rank[1] != MAX_RANK else None,
        mutated=entry.mutated,
        may_be_packed=entry.may_be_packed,
        per_channel=entry.per_channel,
        ignored_without=position(entry.ignored_without),
    )


def _attribute(entry: Attribute) -> str:
    kind = "Choice" if entry.enum else "DType" if entry.type == "dtype" else camel_case(entry.type)
    return _designated(
        name=literal(entry.name),
        doc=literal(entry.doc),
        type=f"AttrType::k{kind}",
        default_value=attr_of(entry, entry.default),
        choices=braced(map(literal, entry.enum.choices)) if entry.enum else None,
        since_version=entry.since_version if entry.since_version != 1 else None,
        required=entry.required,
    )


def _alias(op: Operator, name: str) -> str:
    presets = [
        braced([str(op.position(key)), attr_of(op.attributes[op.position(key)], value)])
        for key, value in op.presets.get(name, {}).items()
    ]
    return _designated(name=literal(name), presets=braced(presets) if presets else None)


def _definition(op: Operator) -> str:
    opsets = (op.onnx or {}).get("opsets")
    signature = _designated(
        name=literal(op.name),
        cann_name=literal(op.cann_name),
        summary=literal(op.summary),
        description=literal(op.description),
        inputs=braced(_operand(op, entry) for entry in op.inputs),
        outputs=braced(_operand(op, entry) for entry in op.outputs),
        attrs=braced(map(_attribute, op.attributes)),
        exactness=f"Exactness::k{camel_case(op.exactness)}",
        backends=f"Backends::{_BACKENDS[op.backends[-1]]}",
        torch_npu_names=braced(_alias(op, name) for name in op.torch_npu),
        aclnn_names=braced(_alias(op, name) for name in op.aclnn),
        onnx_domain=literal(op.onnx["domain"]) if op.onnx else None,
        onnx_opsets=f"std::pair({opsets[0]}, {opsets[1]})" if opsets else None,
    )
    return (
        f"const OpDef& {op.name}::def() {{\n"
        f"static const OpDef& op = define([] {{ return Signature{signature}; }}, implementation);\n"
        "return op;\n}\n"
    )


def _family_header(family: Path, members: list[Operator]) -> str:
    """The members of a family that has one kernel for them all, each with its arithmetic."""
    includes = "".join(f'#include "{_inside_src(op, "lanes.h")}"\n' for op in members)
    entries = "".join(f" \\\n  X({op.name})" for op in members)
    name = f"FOOTHILL_FOR_EACH_OF_{family.name.upper()}"
    macro = f"// clang-format off\n#define {name}(X){entries}\n// clang-format on\n"
    return f"// {BANNER.format(EVERY_SOURCE)}\n#pragma once\n\n{includes}\n{macro}"


def files(root: Path, ops: list[Operator]) -> Iterator[tuple[str, str]]:
    for op in ops:
        yield f"{op.folder}/signature.h", _signature_header(op)
    for family in sorted({op.folder.parent for op in ops}):
        if (root / family / "cpu.cc").exists() and (root / family / "cuda.cu").exists():
            members = [op for op in ops if op.folder.parent == family]
            yield f"{family}/members.h", _family_header(family, members)

    includes = "".join(f'#include "{_inside_src(op, "signature.h")}"\n' for op in ops)
    yield "src/ops/signatures.h", f"// {BANNER.format(EVERY_SOURCE)}\n#pragma once\n\n{includes}"

    body = "\n".join(map(_definition, ops))
    listed = braced(f"&{op.name}::def()" for op in ops)
    body += f"\nstd::vector<const OpDef*> registry() {{ return {listed}; }}\n"
    needed = ["ops/registry.h", "ops/signatures.h"]
    yield "src/ops/registry.cc", file(EVERY_SOURCE, needed, "foothill::ops", body, header=False)

    kernels = [
        f"{{&{op.name}::def(), {op.name}::run_on_cuda}}" for op in ops if "cuda" in op.backends
    ]
    body = f"CudaKernels cuda_kernels() {{ return {braced(kernels)}; }}\n"
    needed = ["ops/cuda_kernels.h", "ops/signatures.h"]
    yield "src/ops/cuda_kernels.cc", file(EVERY_SOURCE, needed, "foothill::ops", body, header=False)
