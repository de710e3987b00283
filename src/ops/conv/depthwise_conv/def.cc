#include "cpu/dispatch.h"
#include "ops/conv/depthwise_conv/plan.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(depthwise_conv, run, const Call&)
}  // namespace foothill

namespace foothill::ops::depthwise_conv {
namespace {

void infer(Call& call) {
  conv::Window::check_attributes(call);
  const Shape& weight = call.shape(kWeight);
  const int64_t channels = call.shape(kX)[3];
  const auto fits = [](int64_t taps) {
    return !is_known(taps) || (taps >= 1 && taps <= conv::Axis::kLimit);
  };
  call.require(fits(weight[0]) && fits(weight[1]), "weight", "must have from 1 to ",
               conv::Axis::kLimit, " taps along each of its first two axes, got shape ", weight);
  call.require(agree(weight[2], channels), "weight", "must have x's ", channels,
               " channels on its last axis, got shape ", weight);
  if (call.has(kBias)) {
    call.require(agree(call.shape(kBias)[0], channels), "bias", "must have shape [", channels,
                 "], got ", call.shape(kBias));
  }
  call.yield(kY, window_of(call).result(call, channels));
}

}  // namespace

Implementation implementation() {
  using enum DType;
  return {
      .rows = dtype_rows<Types>({{.x = kInt8, .weight = kInt8, .bias = kInt32, .y = kInt32}}),
      .other_chips_unknown = true,
      .infer = infer,
      .chip_result = always_exact,
      .explain_cpu = [](const Call& call) -> Notes {
        return {{"work", describe(split_of(call), "row")}};
      },
      .run_on_cpu = [](const Call& call) { cpu::depthwise_conv::run()(call); },
  };
}

}  // namespace foothill::ops::depthwise_conv
