// What the family's definitions have in common.
#pragma once

#include <cmath>

#include "cpu/dispatch.h"
#include "ops/onnx_nodes/plan.h"

namespace foothill::ops::onnx_nodes {

// Adds what all members share to an implementation that has only its dtypes and checks.
template <auto kCpuKernel>
Implementation completed(Implementation op) {
  op.other_chips_unknown = true;
  op.check_input = check_per_channel;
  op.explain_cpu = explain_plan;
  op.run_on_cpu = [](const Call& call) { kCpuKernel()(call); };
  op.explain_cuda = explain_cuda_plan;
  return op;
}

inline void infer_like_x(Call& call) { call.yield(kFirstOutput, call.shape(kFirstInput)); }

// `scale` and `offset`, the first two attributes, must be finite as float32.
inline void check_scale_and_offset(const Call& call) {
  for (const int attr : {0, 1}) {
    call.require(std::isfinite(call.attr<float>(attr)), call.op.attrs[attr].name,
                 "must be finite, got ", call.attr<double>(attr));
  }
}

// Refuses a uint64 scale on the host unless (entry & mask) == bits for each of its entries.
inline void require_bits(const Call& call, std::uint64_t mask, std::uint64_t bits,
                         std::string_view rule) {
  const PerChannel<std::uint64_t> scale(call, kScaleInput);
  const int64_t count = call.input(kScaleInput).size();
  for (int64_t channel = 0; channel < (scale.varies() ? count : std::min<int64_t>(count, 1));
       ++channel) {
    call.require((scale[channel] & mask) == bits, call.name(kScaleInput), "must have ", rule,
                 ", which entry ", channel, " does not");
  }
}

inline void require_signed_output(const Call& call) {
  constexpr std::uint64_t kSigned = std::uint64_t{1} << 46;
  require_bits(call, kSigned, kSigned, "bit 46 set, for a signed result");
}

}  // namespace foothill::ops::onnx_nodes
