#include "ops/matmul/coded.h"

namespace foothill::ops::matmul {
namespace {

// Returns how many values a dimension of an input stands for, if they are packed along it.
int64_t unpacked(Call& call, int input, DType format, int64_t dim) {
  const int64_t per_element = bits_of(call.dtype(input)) / bits_of(format);
  return per_element == 1 ? dim : call.derive(DimExpr::Kind::kProduct, dim, per_element);
}

}  // namespace

DType format_of(const Call& call, int input, int attr) {
  using enum DType;
  const DType dtype = call.dtype(input);
  const std::string_view name = call.op.attrs[attr].name;
  if (call.attr<OperandFormat>(attr) == OperandFormat::kAuto) {
    call.require(dtype != kUInt8, name, "must say what the bytes of a uint8 ",
                 call.spelled(call.name(input)), " hold");
    return dtype == kInt32 ? kInt4 : dtype;
  }
  const DType format = dtype_from_name(call.chosen(attr)).value_or(kInt4);
  call.require(dtype == kUInt8 || (dtype == kInt32 && bits_of(format) == 4), name, "must not be ",
               format, " for ", call.spelled(call.name(input)), " of ", dtype);
  return format;
}

Shape CodedSizes::per_expert(std::initializer_list<int64_t> each) const {
  Shape shape = grouped ? Shape{experts} : Shape();
  for (const int64_t dim : each) {
    // No tensor has a shape that is too large to make, so a dimension of 0 refuses it as well.
    const bool fits = fault_of(std::array{std::max<int64_t>(shape.size(), 1), dim}).empty();
    shape = shape.followed_by(fits ? dim : 0);
  }
  return shape;
}

CodedSizes CodedProduct::infer(Call& call, DType x_format, DType weight_format) const {
  const Shape& stored = call.shape(weight);
  const bool grouped = call.has(group_list);
  call.require(grouped || (call.inputs[weight].size() == 1 && stored.rank() != 3), "weight",
               "must be one [K, N] unless there is a ", call.spelled("group_list"));
  const int64_t experts = grouped ? count(call) : 1;
  const auto axis = call.attr<int64_t>(packed_axis);
  call.require(axis == -1 || axis == -2, "packed_axis", "must be -1 or -2, got ", axis);

  const int64_t depth = unpacked(call, x, x_format, call.shape(x)[1]);
  const int64_t along = unpacked(call, weight, weight_format, stored[static_cast<int>(axis)]);
  const int64_t weight_depth = axis == -2 ? along : stored[-2];
  call.require(agree(weight_depth, depth), "weight", "must hold ", depth,
               " values along K to go with ", call.spelled("x"), ", got ", weight_depth, " of ",
               weight_format, " in shape ", stored);
  if (grouped) check_table_shape(call, experts);

  const CodedSizes sizes{experts, call.shape(x)[0], is_known(depth) ? depth : weight_depth,
                         axis == -1 ? along : stored[-1], grouped};
  call.yield(0, call.checked_shape("weight", std::array{sizes.rows, sizes.columns}));
  return sizes;
}

int64_t CodedProduct::groups_of(const Call& call, int input) const {
  const Shape& shape = call.shape(input);
  if (!shape.ranked()) return kUnknown;
  return shape.rank() == 2 + call.has(group_list) ? shape[-2] : 1;
}

int64_t CodedProduct::check_grouped_parameter(const Call& call, int input,
                                              const CodedSizes& sizes) const {
  if (!call.has(input)) return 1;
  const int64_t groups = groups_of(call, input);
  call.require_shape(input, {sizes.per_expert({sizes.columns}), sizes.per_expert({1}),
                             sizes.per_expert({groups, sizes.columns})});
  return groups;
}

gemm::GroupParameter CodedProduct::grouped_parameter(const Call& call, int input) const {
  if (!call.has(input)) return {};
  const Tensor& tensor = call.input(input);
  const auto step = [&](int axis) {
    return tensor.shape()[axis] == 1 ? 0 : tensor.stride(axis) * tensor.item_size();
  };
  const int64_t group_step = groups_of(call, input) > 1 ? step(-2) : 0;
  return {.data = tensor.data<std::byte>(),
          .dtype = tensor.dtype() == DType::kInt64 ? DType::kFloat32 : tensor.dtype(),
          .matrix_step = call.has(group_list) ? step(0) : 0,
          .pair_step = 2 * group_step,
          .odd_step = group_step,
          .column_step = step(-1)};
}

Notes explain_coded(const Call& call, DType format, int64_t height) {
  const int64_t rows = std::clamp<int64_t>(call.shape(0)[0], 1, height);
  return {{"weight", concat(format, ", decoded a block at a time")},
          {"tile", concat("up to ", describe_tile(rows))}};
}

}  // namespace foothill::ops::matmul
