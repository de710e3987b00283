#include "gemm/float_product.h"
#include "ops/matmul/experts.h"
#include "ops/matmul/grouped_matmul_float/signature.h"

namespace foothill::ops::grouped_matmul_float {
namespace {

using enum DType;

constexpr matmul::Experts kExperts{kX, kWeight, kGroupList, kGroupListType};

void infer(Call& call) {
  const int64_t experts = kExperts.count(call);
  const int64_t columns = call.shape(kWeight)[-1];
  matmul::check_depth(call, kX, kWeight, call.shape(kWeight));
  call.require(
      !call.on(kAscend910s) || call.attr<GroupListType>(kGroupListType) != GroupListType::kPairs,
      "group_list_type", "must not give pairs on ", call.soc, ", which has them for int8 alone");
  kExperts.check_table_shape(call, experts);
  call.require_shape(kBias, {{experts, columns}}, ", a row per expert");
  call.output_dtypes[kY] = call.attr<bool>(kFloat32Output) ? kFloat32 : call.dtype(kX);
  call.yield(kY, call.checked_shape("weight", std::array{call.shape(kX)[0], columns}));
}

Notes explain_plan(const Call& call) {
  const int64_t height = std::clamp<int64_t>(call.shape(kX)[0], 1, gemm::kFloatBlockHeight);
  return {{"weight", "decoded a block at a time"},
          {"tile", concat("up to ", matmul::describe_tile(height))}};
}

void run_on_cpu(const Call& call) {
  const Tensor& y = call.output(kY);
  const auto row_blocks = kExperts.row_blocks(call, y, gemm::kFloatBlockHeight);
  gemm::multiply({call.input(kX), y, call.input_if_any(kBias), row_blocks}, *call.executor);
}

// `float16_bias` and `bfloat16_bias` are the types of bias that go with those types of x.
std::vector<DTypeRow> rows(DTypes float16_bias, DTypes bfloat16_bias) {
  const auto row = [](DType x, DTypes bias) -> Types {
    return {.x = x, .weight = x, .group_list = kInt64, .bias = bias, .y = {x, kFloat32}};
  };
  return dtype_rows(
      {row(kFloat32, kFloat32), row(kFloat16, float16_bias), row(kBFloat16, bfloat16_bias)});
}

}  // namespace

Implementation implementation() {
  return {
      .rows = rows({kFloat16, kFloat32}, {kBFloat16, kFloat32}),
      .profiles = {{kAscend910s, rows(kFloat16, kFloat32)}, {Soc::kAscend950}},
      .other_chips_unknown = true,
      .infer = infer,
      .check_values = [](const Call& call) { kExperts.check_table_values(call); },
      .chip_result = [](const Call& call,
                        int) { return kExperts.chip_result(call, call.output(kY)); },
      .explain_cpu = explain_plan,
      .run_on_cpu = run_on_cpu,
  };
}

}  // namespace foothill::ops::grouped_matmul_float
