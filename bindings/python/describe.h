// What the registry knows, as plain Python values.
#pragma once

#include "arrays.h"
#include "core/op_def.h"

namespace foothill::python {

nb::dict describe(const OpDef& op);
nb::tuple describe_onnx_nodes();

// Takes arguments as a call does, and in place of arrays anything with a `dtype` and a `shape`.
nb::dict explain(const OpDef& op, const nb::tuple& values, nb::handle soc, nb::handle device,
                 nb::handle buffer_bytes, nb::handle cores);

// Returns a shape as a tuple, with None for an unknown dimension or in place of an unranked shape.
nb::object to_python(const Shape& shape);

// Describes the outputs of a call whose dimensions may be symbols. evaluate(kind, a, b) works out a
// DimExpr.
nb::tuple infer(const OpDef& op, const nb::tuple& values, nb::handle soc, nb::handle evaluate);

// Returns (written, exact, least_magnitude) for each output, and then each mutated input.
nb::tuple describe_chip_results(const OpDef& op, const nb::tuple& values, nb::handle soc);

}  // namespace foothill::python
