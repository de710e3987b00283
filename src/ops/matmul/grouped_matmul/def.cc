#include "ops/matmul/grouped_matmul/cuda_plan.h"

namespace foothill::ops::grouped_matmul {
namespace {

using enum DType;

void infer(Call& call) {
  const int64_t experts = kExperts.count(call);
  const int64_t rows = call.shape(kX)[0];
  const int64_t columns = call.shape(kWeight)[-1];
  matmul::check_depth(call, kX, kWeight, call.shape(kWeight));
  kExperts.check_table_shape(call, experts);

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

}  // namespace

Implementation implementation() {
  return {
      .rows = rows({kFloat32, kBFloat16}, {kFloat32, kInt64}),
      .profiles = {{kAscend910s, rows(kBFloat16, kInt64)}, {Soc::kAscend950}},
      .other_chips_unknown = true,
      .infer = infer,
      .check_values = [](const Call& call) { kExperts.check_table_values(call); },
      .chip_result = [](const Call& call,
                        int) { return kExperts.chip_result(call, call.output(kY)); },
      .explain_cpu = explain_plan,
      .run_on_cpu = run_on_cpu,
      .explain_cuda = explain_cuda_plan,
  };
}

}  // namespace foothill::ops::grouped_matmul
