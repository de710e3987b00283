#include "core/views.h"
#include "cpu/flat.h"
#include "gemm/float_product.h"
#include "ops/matmul/experts.h"
#include "ops/matmul/grouped_matmul_float/signature.h"

namespace foothill::ops::grouped_matmul_float {
namespace {

using enum DType;

constexpr matmul::Experts kExperts{kX, kWeight, kGroupList, kGroupListType};

void infer_along_k(Call& call) {
  const Shape& weight = call.shape(kWeight);
  call.require(call.inputs[kWeight].size() == 1 && weight.rank() != 3, "weight",
               "must be one [K, N] for groups along K");
  matmul::check_depth(call, kX, kWeight, weight);
  call.require(call.attr<GroupListType>(kGroupListType) != GroupListType::kPairs, "group_list_type",
               "must not give pairs for groups along K");
  const int64_t groups = call.shape(kGroupList)[0];
  call.require_shape(kGroupList, {{groups}});
  call.require(!call.has(kBias), "bias", "must be absent for groups along K");
  call.yield(kY, call.checked_shape("weight", std::array{groups, call.shape(kX)[0], weight[-1]}));
}

void infer(Call& call) {
  call.output_dtypes[kY] = call.attr<bool>(kFloat32Output) ? kFloat32 : call.dtype(kX);
  if (call.attr<bool>(kGroupsAlongK)) return infer_along_k(call);
  const int64_t experts = kExperts.count(call);
  const int64_t columns = call.shape(kWeight)[-1];
  matmul::check_depth(call, kX, kWeight, call.shape(kWeight));
  call.require(
      !call.on(kAscend910s) || call.attr<GroupListType>(kGroupListType) != GroupListType::kPairs,
      "group_list_type", "must not give pairs on ", call.soc, ", which has them for int8 alone");
  kExperts.check_table_shape(call, experts);
  call.require_shape(kBias, {{experts, columns}}, ", a row per expert");
  call.yield(kY, call.checked_shape("weight", std::array{call.shape(kX)[0], columns}));
}

Notes explain_plan(const Call& call) {
  const int64_t height = std::clamp<int64_t>(call.shape(kX)[0], 1, gemm::kFloatBlockHeight);
  return {{"weight", "decoded a block at a time"},
          {"tile", concat("up to ", matmul::describe_tile(height))}};
}

// Makes one product for each group, of slices. An empty group has a depth of 0, and gives zeros.
void run_along_k(const Call& call) {
  const Tensor& y = call.output(kY);
  if (y.size() == 0) return;
  const GroupTable table = kExperts.table(call);
  const int64_t rows = y.shape()[1];
  const int64_t depth = call.shape(kX)[1];
  std::vector<gemm::RowBlock> row_blocks;
  for (int64_t group = 0, k = 0; group < table.size; ++group) {
    const int64_t value = std::clamp<int64_t>(table.value(group), 0, depth);
    const int64_t count = table.form == GroupTable::Form::kTotals ? value - k : value;
    const int64_t n = std::clamp<int64_t>(count, 0, depth - k);
    const Tensor weight = slice_of(call.input(kWeight), -2, k, n);
    row_blocks.clear();
    cpu::for_each_tile(0, rows, gemm::kFloatBlockHeight, [&](int64_t row, int64_t height) {
      row_blocks.push_back({row, group * rows + row, height, &weight, 0});
    });
    gemm::multiply({slice_of(call.input(kX), -1, k, n), y, {}, row_blocks}, *call.executor);
    k += n;
  }
}

void run_on_cpu(const Call& call) {
  if (call.attr<bool>(kGroupsAlongK)) return run_along_k(call);
  const Tensor& y = call.output(kY);
  const auto row_blocks = kExperts.row_blocks(call, y, gemm::kFloatBlockHeight);
  gemm::multiply({call.input(kX), y, {.addend = call.input_if_any(kBias)}, row_blocks},
                 *call.executor);
}

ChipResult chip_result(const Call& call, int /*result*/) {
  return call.attr<bool>(kGroupsAlongK) ? ChipResult()
                                        : kExperts.chip_result(call, call.output(kY));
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
      .check_values =
          [](const Call& call) {
            kExperts.check_table_values(call, call.attr<bool>(kGroupsAlongK) ? 1 : 0);
          },
      .chip_result = chip_result,
      .explain_cpu = explain_plan,
      .run_on_cpu = run_on_cpu,
  };
}

}  // namespace foothill::ops::grouped_matmul_float
