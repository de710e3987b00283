// What the family's definitions have in common.
#pragma once

#include <cmath>

#include "cpu/dispatch.h"
#include "ops/channelwise/plan.h"
#include "ops/registry.h"

namespace foothill {
#define FOOTHILL_DECLARE(name) FOOTHILL_CPU_KERNEL(channelwise, run_##name, const Call&)
FOOTHILL_FOR_EACH_CHANNELWISE_OPERATOR(FOOTHILL_DECLARE)
#undef FOOTHILL_DECLARE
}  // namespace foothill

namespace foothill::ops::channelwise {

// Completes a definition that has no kernels yet.
template <auto kCpuKernel>
OpDef define(OpDef op, void (*run_on_cuda)(const Call&, cuda::Queue&)) {
  op.other_chips_unknown = true;
  op.onnx_opsets = {8, 22};
  op.cpu = {explain_plan, [](const Call& call) { kCpuKernel()(call); }};
  op.cuda = {explain_cuda_plan, run_on_cuda};
  return op;
}

inline void infer_like_x(Call& call) { call.yield(kY, call.shape(kX)); }

// `scale` and `offset`, the first two attributes, must be finite as float32.
inline void check_scale_and_offset(const Call& call) {
  for (const int attr : {0, 1}) {
    call.require(std::isfinite(call.attr<float>(attr)), call.op.attrs[attr].name,
                 "must be finite, got ", call.attr<double>(attr));
  }
}

// Refuses a uint64 scale on the host unless (word & mask) == bits throughout.
inline void require_bits(const Call& call, std::uint64_t mask, std::uint64_t bits,
                         std::string_view rule) {
  const PerChannel<std::uint64_t> words(call, kScale);
  const int64_t count = call.input(kScale).size();
  for (int64_t channel = 0; channel < (words.varies() ? count : std::min<int64_t>(count, 1));
       ++channel) {
    call.require((words[channel] & mask) == bits, call.name(kScale), "must have ", rule,
                 ", which word ", channel, " does not");
  }
}

inline void require_signed_output(const Call& call) {
  constexpr std::uint64_t kSigned = std::uint64_t{1} << 46;
  require_bits(call, kSigned, kSigned, "bit 46 set, for a signed result");
}

}  // namespace foothill::ops::channelwise
