#include "cpu/dispatch.h"
#include "ops/layout/la_preprocess/cuda_plan.h"
#include "ops/layout/la_preprocess/plan.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(la_preprocess, run, const ops::la_preprocess::Plan&, const Call&)
}  // namespace foothill

namespace foothill::ops::la_preprocess {
namespace {

using enum DType;

// Refuses shapes that the chip's kernel does not expect, and for which it would give garbage.
void check_chip(Call& call) {
  const Shape& query = call.shape(kQuery);
  call.require(agree(query[3], 128), "query", "must have a head size of 128 on ", call.soc,
               ", got shape ", query);
  for (const int input : {kKey, kValue}) {
    call.require_shape(input, {{query[0], kUnknown, query[2], 128}}, " on ", call.soc);
  }
  const int64_t most = call.dtype(kQuery) == kBFloat16 ? 255 : 767;
  if (query[2] > most) {
    call.warn("query", "may have too many heads for ", call.soc, ": ", query[2], ", over ", most);
  }
}

void infer(Call& call) {
  const auto align = call.attr<int64_t>(kAlignLen);
  call.require(align > 0, "align_len", "must be positive, got ", align);
  if (call.on_chip()) check_chip(call);
  for (const int input : {kQuery, kKey, kValue}) {  // each output has the position of its input
    const Shape& in = call.shape(input);
    const std::array dims{in[0], in[2], call.derive(DimExpr::Kind::kRoundedUp, in[1], align),
                          in[3]};
    call.yield(input, call.checked_shape("align_len", dims));
  }
}

}  // namespace

Implementation implementation() {
  const TypeVar T(kHalfTypes);
  return {
      .rows = dtype_rows<Types>({{.query = T,
                                  .key = T,
                                  .value = T,
                                  .out_query = kFloat16,
                                  .out_key = kFloat16,
                                  .out_value = kFloat16}}),
      .profiles = {{kAscend910s}},
      .infer = infer,
      .chip_result = always_exact,
      .explain_cpu = explain_plan,
      .run_on_cpu = [](const Call& call) { cpu::la_preprocess::run()(make_plan(call), call); },
      .explain_cuda = explain_cuda_plan,
  };
}

}  // namespace foothill::ops::la_preprocess
