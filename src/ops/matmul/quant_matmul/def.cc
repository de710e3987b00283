#include "ops/matmul/quant_matmul/cuda_plan.h"
#include "ops/matmul/quant_matmul/plan.h"

namespace foothill::ops::quant_matmul {
namespace {

using enum DType;

Shape product_shape(const Call& call) {
  const Shape& x1 = call.shape(kX1);
  const Shape& x2 = call.shape(kX2);
  matmul::check_depth(call, kX1, kX2, x2);
  if (!x1.ranked() || !x2.ranked()) return Shape::unranked();

  const int rank = std::max(x1.rank(), x2.rank());
  std::array<int64_t, kMaxRank> dims{};
  dims[rank - 2] = x1[-2];
  dims[rank - 1] = x2[-1];
  for (int axis = -3; axis >= -rank; --axis) {
    const int64_t a = axis >= -x1.rank() ? x1[axis] : 1;
    const int64_t b = axis >= -x2.rank() ? x2[axis] : 1;
    call.require(a == 1 || b == 1 || agree(a, b), "x2", "must have batch axes that broadcast with ",
                 x1, ", got shape ", x2);
    dims[rank + axis] = a == 1 || (!is_known(a) && b != 1) ? b : a;
  }
  return call.checked_shape("x2", std::span(dims).first(rank));
}

// Which parameters go with which output, beyond what the dtype rows say.
void check_parameters(const Call& call) {
  const auto dtype = call.attr<DType>(kOutputDtype);
  const Shape& x1 = call.shape(kX1);
  const int64_t columns = call.shape(kX2)[-1];
  call.require(dtype == kInt32 || call.has(kScale), "scale", "is required for ", dtype, " output");
  call.require_shape(kScale, {{columns}, {1}});
  call.require_shape(kBias, {{columns}});

  call.require(dtype == kInt8 || !call.has(kOffset), "offset", "must be absent for ", dtype,
               " output");
  call.require_shape(kOffset, {{columns}, {1}});

  if (!call.has(kPertokenScale)) return;
  call.require(dtype == kFloat16 || dtype == kBFloat16, "pertoken_scale", "must be absent for ",
               dtype, " output");
  if (call.dtype(kScale) == kInt64) {
    call.refuse_type("scale", "must be float32 when there is a scale per token, got int64");
  }
  if (call.on_chip() || x1.rank() == 2) {
    call.require_shape(kPertokenScale, {{x1[-2]}});
  } else {
    call.require_shape(kPertokenScale, {{x1[-2]}, x1.without(-1)});
  }
}

// The 910s add a float bias to float16 only after a scale per token, and no float16 one to
// bfloat16.
void check_910_bias(const Call& call) {
  const auto dtype = call.attr<DType>(kOutputDtype);
  if (dtype == kFloat16 && !call.has(kPertokenScale) && call.dtype(kBias) != kInt32) {
    call.refuse_type("bias", "must be int32 on ", call.soc,
                     " for float16 output without pertoken_scale, got ", call.dtype(kBias));
  }
  if (dtype == kBFloat16 && call.dtype(kBias) == kFloat16) {
    call.refuse_type("bias", "must not be float16 on ", call.soc, " for bfloat16 output");
  }
}

void infer(Call& call) {
  const Shape y = product_shape(call);
  if (call.on(kAscend910s) && call.has(kBias)) check_910_bias(call);
  check_parameters(call);
  call.yield(kY, y);
}

}  // namespace

Implementation implementation() {
  const auto row = [](DTypes scale, DTypes bias, DType y) -> Types {
    return {.x1 = kInt8,
            .x2 = kInt8,
            .scale = scale,
            .pertoken_scale = kFloat32,
            .bias = bias,
            .offset = kFloat32,
            .y = y};
  };
  const DTypes any_bias = {kInt32, kFloat32, kFloat16, kBFloat16};
  return {
      // An int64 scale carries float32 bits in its low half.
      .rows = dtype_rows({row({kFloat32, kBFloat16}, kInt32, kInt32),
                          row({kFloat32, kBFloat16}, any_bias, kBFloat16),
                          row({kFloat32, kInt64}, any_bias, kFloat16),
                          row({kFloat32, kInt64}, kInt32, kInt8)}),
      .profiles = {{kAscend910s | Soc::kAscend950}},
      .other_chips_unknown = true,
      .infer = infer,
      .explain_cpu = explain_plan,
      .run_on_cpu = run_on_cpu,
      .explain_cuda = explain_cuda_plan,
  };
}

}  // namespace foothill::ops::quant_matmul
