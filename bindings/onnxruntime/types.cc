#include "types.h"

#include <array>

namespace foothill::onnx {
namespace {

using enum DType;

constexpr auto kTypes = std::to_array<std::pair<DType, ONNXTensorElementDataType>>({
    {kFloat32, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT},
    {kFloat16, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16},
    {kBFloat16, ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16},
    {kFloat64, ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE},
    {kInt8, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8},
    {kInt16, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16},
    {kInt32, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32},
    {kInt64, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64},
    {kUInt8, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8},
    {kUInt16, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16},
    {kUInt32, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT32},
    {kUInt64, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT64},
    {kBool, ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL},
    {kFloat8E4M3FN, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E4M3FN},
    {kFloat8E5M2, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E5M2},
});

}  // namespace

std::optional<DType> dtype_of(ONNXTensorElementDataType type) {
  for (const auto& [ours, theirs] : kTypes) {
    if (theirs == type) return ours;
  }
  return std::nullopt;
}

ONNXTensorElementDataType element_type_of(DType dtype) {
  for (const auto& [ours, theirs] : kTypes) {
    if (ours == dtype) return theirs;
  }
  return ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
}

std::optional<DType> default_dtype(const OpDef& op, std::size_t output) {
  if (const std::optional<int> attr = op.outputs[output].dtype_attr) {
    return std::get<DType>(op.attrs[*attr].default_value);
  }
  DTypes possible;
  for (const DTypeRow& row : op.rows) possible = possible | row[op.inputs.size() + output];
  return possible.members().size() == 1 ? std::optional(possible.first()) : std::nullopt;
}

}  // namespace foothill::onnx
