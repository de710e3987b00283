#include "cpu/dispatch.h"
#include "ops/norm/add_rms_norm_dynamic_quant/plan.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(add_rms_norm_dynamic_quant, run, const Call&)
}  // namespace foothill

namespace foothill::ops::add_rms_norm_dynamic_quant {
namespace {

// Says which of the two pairs the call makes.
std::array<bool, 2> pairs_wanted(const Call& call) {
  if (!call.has_attr(kOutputMask))
    return {true, call.has(kSmoothScale1) && call.has(kSmoothScale2)};
  const Ints& mask = call.ints(kOutputMask);
  const bool is_mask = mask.size() == 2 && ((mask[0] | mask[1]) & ~1) == 0;
  call.require(is_mask, "output_mask", "must have two entries, each 0 or 1");
  call.require(mask[0] != 0 || mask[1] != 0, "output_mask", "must ask for at least one pair");
  return {mask[0] != 0, mask[1] != 0};
}

void infer(Call& call) {
  const Shape& x = call.shape(kX1);
  norm::check_epsilon(call, kEpsilon);
  norm::check_residual(call, kX1, kX2);
  for (const int input : {kGamma, kSmoothScale1, kSmoothScale2, kBeta})
    call.require_shape(input, {{x[-1]}});
  const Encoding encoding = scale_rule_of(call).encoding;
  const int per_element = encoding.codes_per_element();
  call.require(x[-1] != 0, "x1", "must have at least one column, got shape ", x);
  call.require(divisible(x[-1], per_element), "x1", "must have a multiple of ", per_element,
               " columns for dst_type ", encoding.dtype, ", got shape ", x);

  call.yield(kX, x);
  const std::array<bool, 2> wanted = pairs_wanted(call);
  for (const int i : {0, 1}) {
    const Pair& pair = kPairs[i];
    call.require(wanted[i] || !call.has(pair.smoothing), call.name(pair.smoothing),
                 "must be absent unless its pair of outputs is made: see output_mask");
    if (!wanted[i]) continue;
    call.yield(pair.y, x.with(-1, call.divided(x[-1], per_element)));
    call.yield(pair.scale, x.without(-1));
  }
}

Notes explain_cuda_plan(const Call& call) {
  const norm::Rms rms = rms_of(call);
  Notes notes = norm::explain_cuda_plan(rms);
  notes.emplace_back("quantizer", describe(cuda::Teams(rms.rows, rms.width, norm::kVecSize)));
  return notes;
}

}  // namespace

Implementation implementation() {
  using enum DType;
  const TypeVar T(kHalfTypes);
  const TypeVar Y{kInt8, kInt4, kInt32};
  return {
      .rows = dtype_rows<Types>({{.x1 = T,
                                  .x2 = T,
                                  .gamma = T,
                                  .smooth_scale1 = T,
                                  .smooth_scale2 = T,
                                  .beta = T,
                                  .y1 = Y,
                                  .y2 = Y,
                                  .x = T,
                                  .scale1 = kFloat32,
                                  .scale2 = kFloat32}}),
      .profiles = {{kAscend910s | Soc::kAscend950}},
      .other_chips_unknown = true,
      .infer = infer,
      .explain_cpu =
          [](const Call& call) { return explain_cpu_plan(rms_of(call), *call.executor); },
      .run_on_cpu = [](const Call& call) { cpu::add_rms_norm_dynamic_quant::run()(call); },
      .explain_cuda = explain_cuda_plan,
  };
}

}  // namespace foothill::ops::add_rms_norm_dynamic_quant
