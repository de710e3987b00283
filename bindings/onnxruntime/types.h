// The types of a node's tensors, as ONNX Runtime names them.
#pragma once

#include <onnxruntime_cxx_api.h>

#include "ops/onnx_nodes/table.h"

namespace foothill::onnx {

std::optional<DType> dtype_of(ONNXTensorElementDataType type);
ONNXTensorElementDataType element_type_of(DType dtype);

// Returns the dtype that an output has with default attributes, if there is only one.
std::optional<DType> default_dtype(const OpDef& op, std::size_t output);

}  // namespace foothill::onnx
