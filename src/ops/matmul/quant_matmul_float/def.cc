#include "gemm/float_product.h"
#include "ops/matmul/coded.h"
#include "ops/matmul/quant_matmul_float/signature.h"

namespace foothill::ops::quant_matmul_float {
namespace {

using enum DType;

constexpr matmul::CodedProduct kProduct{{kX, kWeight, kGroupList, kGroupListType}, kPackedAxis};
constexpr int64_t kMxBlock = 32;

DType float_format(const Call& call, int input, int attr) {
  const DType format = matmul::format_of(call, input, attr);
  call.require(format != kInt4, call.op.attrs[attr].name,
               "must be a float format: quant_matmul_int4 takes int4");
  return format;
}

bool is_mx(const Call& call, int input) { return call.has(input) && call.dtype(input) == kUInt8; }

// The 950 has only some pairs of formats, and MX scales for both operands or for neither.
void check_chip(const Call& call, DType x, DType weight, int64_t depth) {
  const auto is_float8 = [](DType format) { return matmul::kFloat8Types.contains(format); };
  const bool mixed = x == kFloat8E4M3FN && weight == kFloat4E2M1;
  call.require(mixed || (bits_of(x) == bits_of(weight) && is_float8(x) == is_float8(weight)),
               "weight", "must not be ", weight, " on ", call.soc, " for ", call.spelled("x"),
               " of ", x);
  call.require(call.has(kScale), "scale", "is required on ", call.soc);
  const bool mx = is_mx(call, kScale);
  call.require(is_float8(weight) || mx == (bits_of(weight) == 4), "scale", mx ? "must not" : "must",
               " be E8M0 on ", call.soc, " for ", weight);
  call.require(is_mx(call, kPertokenScale) == mx, "pertoken_scale", mx ? "must" : "must not",
               " be E8M0 on ", call.soc, ", like ", call.spelled("scale"));
  call.require(!mixed || divisible(depth, 64), "x", "must have a multiple of 64 columns on ",
               call.soc, " for a weight of ", weight, ", got ", depth);
}

void infer(Call& call) {
  const DType x = float_format(call, kX, kXFormat);
  const DType weight = float_format(call, kWeight, kWeightFormat);
  const matmul::CodedSizes sizes = kProduct.infer(call, x, weight);
  if (call.on_chip()) check_chip(call, x, weight, sizes.depth);

  const int64_t pairs = is_known(sizes.depth) ? ceil_div(sizes.depth, 2 * kMxBlock) : kUnknown;
  const Shape per_channel = sizes.per_expert({sizes.columns});
  if (is_mx(call, kScale)) {
    call.require_shape(kScale, {sizes.per_expert({pairs, sizes.columns, 2})}, " for MX");
  } else {
    call.require_shape(kScale, {per_channel, {1}});
  }
  if (is_mx(call, kPertokenScale)) {
    call.require_shape(kPertokenScale,
                       {call.checked_shape("x", std::array<int64_t, 3>{sizes.rows, pairs, 2})},
                       " for MX");
  } else {
    call.require_shape(kPertokenScale, {{sizes.rows}, {1}});
  }
  call.require_shape(kBias, {per_channel});
}

// Describes an operand, with its scale if that is MX. The scale's last axis is that of the pairs.
gemm::Coding coding_of(const Call& call, DType format, int scale, int k_axis, int other_axis) {
  if (!is_mx(call, scale)) return {.format = format};
  const Tensor& bytes = call.input(scale);
  return {.format = format,
          .group_size = kMxBlock,
          .scale = {.data = bytes.data<std::byte>(),
                    .dtype = kUInt8,
                    .matrix_step = bytes.rank() == 4 ? bytes.stride(0) : 0,
                    .pair_step = bytes.stride(k_axis),
                    .odd_step = bytes.stride(-1),
                    .column_step = bytes.stride(other_axis)}};
}

void run_on_cpu(const Call& call) {
  const Tensor& y = call.output(kY);
  const gemm::Coding x = coding_of(call, float_format(call, kX, kXFormat), kPertokenScale, -2, -3);
  gemm::Coding weight = coding_of(call, float_format(call, kWeight, kWeightFormat), kScale, -3, -2);
  weight.packed_along_k = kProduct.is_packed_along_k(call);
  const auto unless_mx = [&](int input) {
    return is_mx(call, input) ? nullptr : call.input_if_any(input);
  };
  const gemm::Scaling scaling{.scale = unless_mx(kScale),
                              .pertoken_scale = unless_mx(kPertokenScale),
                              .addend = call.input_if_any(kBias)};
  const auto row_blocks = kProduct.row_blocks(call, y, gemm::kFloatBlockHeight);
  gemm::multiply({call.input(kX), y, scaling, row_blocks, &weight, &x}, *call.executor);
}

}  // namespace

Implementation implementation() {
  const DTypes codes = matmul::kFloat8Types | kUInt8;
  return {
      .rows = dtype_rows<Types>({{.x = codes,
                                  .weight = codes,
                                  .group_list = kInt64,
                                  .scale = {kFloat32, kInt64, kUInt8},
                                  .pertoken_scale = {kFloat32, kUInt8},
                                  .bias = kFloatTypes,
                                  .y = kFloatTypes}}),
      .profiles = {{Soc::kAscend950}},
      .infer = infer,
      .check_values = [](const Call& call) { kProduct.check_table_values(call); },
      .chip_result = [](const Call& call,
                        int) { return kProduct.chip_result(call, call.output(kY)); },
      .explain_cpu =
          [](const Call& call) {
            return matmul::explain_coded(call, float_format(call, kWeight, kWeightFormat),
                                         gemm::kFloatBlockHeight);
          },
      .run_on_cpu = run_on_cpu,
  };
}

}  // namespace foothill::ops::quant_matmul_float
