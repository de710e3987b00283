"""The public C++ interface: its headers, and the functions that turn arguments into a Call."""

from collections.abc import Iterator, Sequence

from tools.generate.cpp_syntax import braced, comment, file, type_of, value_of
from tools.generate.signature import (
    BANNER,
    EVERY_SOURCE,
    Attribute,
    Enum,
    Input,
    Operand,
    Operator,
    camel_case,
)

_OVERVIEW = """\
//
// Ascend's operators on ordinary CPUs and NVIDIA GPUs. A call runs where its tensors are.
//
// Every operator takes its options by designated initializer, and two of them are common to all:
//   soc  a chip's name, which narrows what is accepted to what that chip accepts;
//   out  where to write the result, if there is one, in place of new memory. It is returned.
// A call with a bad argument throws foothill::Error.
#pragma once

"""


def _is_argument(entry: Input | Attribute) -> bool:
    """What must be given is an argument of the function, and the rest are its options."""
    return entry.required if isinstance(entry, Attribute) else not entry.optional


def _arguments(op: Operator) -> list[Input | Attribute]:
    return list(filter(_is_argument, op.parameters))


def _parameter_list(op: Operator) -> str:
    declarations = [
        f"{type_of(entry)} {entry.name}"
        if isinstance(entry, Attribute) and entry.type != "ints"
        else f"const {type_of(entry)}& {entry.name}"
        for entry in _arguments(op)
    ]
    return ", ".join([*declarations, f"const {op.cpp_options}& options"])


def _result_type(op: Operator) -> str:
    if len(op.outputs) > 1:
        return camel_case(op.name) + "Result"
    return type_of(op.outputs[0]) if op.outputs else "void"


def _enum(enum: Enum) -> str:
    return f"{comment(enum.doc)}enum class {enum.name} {braced(enum.choices.values())};\n"


def _members(entries: Sequence[Operand | Attribute]) -> str:
    def initializer(entry: Operand | Attribute) -> str:
        if entry.optional or isinstance(entry, Operand):
            return "{}" if entry.optional else ""
        return " = " + value_of(entry, entry.default)

    return "".join(
        f"{comment(entry.doc, indent=2)}{type_of(entry)} {entry.name}{initializer(entry)};\n"
        for entry in entries
    )


def _declarations(op: Operator) -> Iterator[str]:
    result = _result_type(op)
    yield from map(_enum, op.enums)
    if len(op.outputs) > 1:
        yield f"struct {result} {{\n{_members(op.outputs)}}};\n"
    options = _members([entry for entry in op.parameters if not _is_argument(entry)])
    out = f"std::optional<{result}> out{{}};\n" if op.outputs else ""
    yield f"struct {op.cpp_options} {{\n{options}std::string soc{{}};\n{out}}};\n"
    described = [*_arguments(op), *(op.outputs if len(op.outputs) == 1 else ())]
    yield (
        comment(f"{op.summary}. {op.description}")
        + "//\n"
        + "".join(comment(f"{entry.name}: {entry.doc}") for entry in described)
        + f"FOOTHILL_API {result} {op.name}({_parameter_list(op)} = {{}},"
        + " const Context& context = {});\n"
    )


def _public_header(ops: list[Operator]) -> str:
    includes = ["<cstdint>", "<optional>", "<string>", "<vector>"]
    includes += ["foothill/api.h", "foothill/context.h", "foothill/tensor.h"]
    for op in ops:
        enums = [each.enum for each in op.attributes if each.enum is not None]
        includes += [f"foothill/{enum.header}.h" for enum in enums if enum.header]
        includes += ["foothill/pack_weight.h" for each in op.inputs if each.may_be_packed]
    body = "\n".join(part for op in ops for part in _declarations(op))
    return file(EVERY_SOURCE, includes, "foothill", body, header=True)


def _definitions(op: Operator) -> str:
    def assignment(entry: Input | Attribute) -> str:
        table, convert = ("inputs", "operand") if isinstance(entry, Input) else ("attrs", "attr")
        value = entry.name if _is_argument(entry) else f"options.{entry.name}"
        return f"call.{table}[{entry.constant}] = to_{convert}({value});\n"

    using = f"using namespace ops::{op.name};\n"
    names = ", ".join([*(entry.name for entry in _arguments(op)), "options"])
    binding, results = "", []
    for output in op.outputs:
        member = f"options.out->{output.name}" if len(op.outputs) > 1 else "*options.out"
        binding += f"out[{output.constant}] = to_operand({member});\n"
        results.append(f"from_operand<{type_of(output)}>(call.outputs[{output.constant}])")
    body = f"Call call = call_of({names});\n"
    if op.outputs:
        body = (
            f"{using}{body}Outputs out({len(op.outputs)});\nif (options.out) {{\n{binding}}}\n"
            "invoke(call, options.out ? &out : nullptr, context);\n"
            f"return {braced(results) if len(results) > 1 else results[0]};\n"
        )
    else:
        body += "invoke(call, nullptr, context);\n"
    return (
        f"Call call_of({_parameter_list(op)}) {{\n{using}Call call(def());\n"
        + "".join(map(assignment, op.parameters))
        + "if (!options.soc.empty()) call.set_soc(options.soc);\nreturn call;\n}\n\n"
        + f"{_result_type(op)} {op.name}({_parameter_list(op)}, const Context& context) {{\n"
        + f"{body}}}\n"
    )


def files(ops: list[Operator], shared_enums: list[Enum]) -> Iterator[tuple[str, str]]:
    for enum in shared_enums:
        text = file("src/ops/enums.toml", [], "foothill", _enum(enum), header=True)
        yield f"include/foothill/{enum.header}.h", text
    headers = sorted({op.cpp_header for op in ops})
    for header in headers:
        members = [op for op in ops if op.cpp_header == header]
        yield f"include/foothill/ops/{header}.h", _public_header(members)
    names = ["context", "error", "pack_weight", "tensor", "version"]
    names += [f"ops/{name}" for name in headers]
    includes = "".join(f'#include "foothill/{name}.h"\n' for name in names)
    yield "include/foothill/foothill.h", f"// {BANNER.format(EVERY_SOURCE)}\n{_OVERVIEW}{includes}"

    body = comment("The Call that each public function makes of its arguments, apart from `out`.")
    body += "".join(f"Call call_of({_parameter_list(op)});\n" for op in ops)
    needed = ["core/call.h", "foothill/foothill.h"]
    yield "src/api/calls.h", file(EVERY_SOURCE, needed, "foothill", body, header=True)

    body = "\n".join(map(_definitions, ops))
    needed = ["api/calls.h", "api/invoke.h", "ops/signatures.h"]
    yield "src/api/operators.cc", file(EVERY_SOURCE, needed, "foothill", body, header=False)
