#include "ops/matmul/grouped_matmul/cuda_plan.h"

namespace foothill::ops::grouped_matmul {
namespace {

using enum DType;

int64_t count_experts(const Call& call) {
  const Operand& weights = call.inputs[kWeight];
  const Shape& first = call.shape(kWeight);
  if (weights.size() == 1 && first.rank() != 2) return first[0];
  for (const Tensor& weight : weights) {
    call.require(agree(weight.shape(), {first[-2], first[-1]}), "weight",
                 "must be one [E, K, N] or a list of [K, N] that are all alike, got ", first,
                 " and ", weight.shape());
  }
  return std::ssize(weights);
}

void infer(Call& call) {
  const int64_t experts = count_experts(call);
  const int64_t rows = call.shape(kX)[0];
  const int64_t columns = call.shape(kWeight)[-1];
  matmul::check_depth(call, kX, kWeight, call.shape(kWeight));
  call.require(experts != 0, "weight", "must have at least one expert");
  const bool pairs = call.attr<GroupListType>(kGroupListType) == GroupListType::kPairs;
  call.require_shape(kGroupList, {pairs ? Shape{experts, 2} : Shape{experts}}, " for ",
                     call.chosen(kGroupListType));

  const auto dtype = call.attr<DType>(kOutputDtype);
  call.require(call.has(kScale) == (dtype != kInt32), "scale",
               dtype == kInt32 ? "must be absent for " : "is required for ", dtype, " output");
  call.require(!call.has(kPertokenScale) || bits_of(dtype) == 16, "pertoken_scale",
               "must be absent for ", dtype, " output");
  for (const int input : {kScale, kBias}) {
    call.require_shape(input, {{experts, columns}}, ", a row per expert");
  }
  call.require_shape(kPertokenScale, {{rows}});
  call.yield(kY, call.checked_shape("weight", std::array{rows, columns}));
}

void check_values(const Call& call) {
  const GroupTable table = groups_of(call);
  const int64_t rows = call.shape(kX)[0];
  if (table.form == GroupTable::Form::kTotals) {
    const int64_t end = check_totals(call, kGroupList, table);
    return call.require(end <= rows, "group_list", "must end within the ", rows, " rows of x, got ",
                        end);
  }
  for (int64_t entry = 0; entry < table.size; ++entry) {
    call.require(table.value(entry) >= 0, "group_list", "must hold no negative count, got ",
                 table.value(entry));
  }
  check_counts(call, kGroupList, table, rows);
}

// The types of scale that go with bfloat16 and with int8 output. int64 carries float32 bits in its
// low word.
std::vector<DTypeRow> rows(DTypes for_bfloat16, DTypes for_int8) {
  const auto row = [](DTypes scale, DType y) -> Types {
    return {.x = kInt8,
            .weight = kInt8,
            .group_list = kInt64,
            .scale = scale,
            .pertoken_scale = kFloat32,
            .bias = kInt32,
            .y = y};
  };
  return dtype_rows({row({kFloat32, kBFloat16, kInt64}, kInt32), row(for_bfloat16, kBFloat16),
                     row(kFloat32, kFloat16), row(for_int8, kInt8)});
}

// A chip leaves the rows past the last group as they were.
ChipResult chip_result(const Call& call, int /*result*/) {
  return {.written = rows_in_groups(groups_of(call)) * call.output(kY).shape()[-1]};
}

}  // namespace

Implementation implementation() {
  return {
      .rows = rows({kFloat32, kBFloat16}, {kFloat32, kInt64}),
      .profiles = {{kAscend910s, rows(kBFloat16, kInt64)}, {Soc::kAscend950}},
      .other_chips_unknown = true,
      .infer = infer,
      .check_values = check_values,
      .chip_result = chip_result,
      .explain_cpu = explain_plan,
      .run_on_cpu = run_on_cpu,
      .explain_cuda = explain_cuda_plan,
  };
}

}  // namespace foothill::ops::grouped_matmul
