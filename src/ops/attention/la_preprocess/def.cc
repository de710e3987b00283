#include "cpu/dispatch.h"
#include "ops/attention/la_preprocess/cuda_plan.h"
#include "ops/attention/la_preprocess/plan.h"
#include "ops/registry.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(la_preprocess, run, const ops::la_preprocess::Plan&, const Call&)
}  // namespace foothill

namespace foothill::ops::la_preprocess {
namespace {

using enum DType;

// The chip's kernel assumes these, and would give garbage otherwise.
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
  for (const int input : {kQuery, kKey, kValue}) {
    const Shape& in = call.shape(input);
    const std::array dims{in[0], in[2], call.derive(Formula::Kind::kRoundedUp, in[1], align),
                          in[3]};
    call.yield(input, call.checked_shape("align_len", dims));
  }
}

OpDef define() {
  constexpr Arity kRequired = Arity::kRequired;
  const auto row = [](DType in) -> DTypeRow { return {in, in, in, kFloat16, kFloat16, kFloat16}; };
  return {
      .name = "la_preprocess",
      .cann_name = "LaPreprocess",
      .summary = "Swaps the token and head axes of q, k and v, pads them, and emits float16",
      .inputs = {{"query", kRequired, 4, 4}, {"key", kRequired, 4, 4}, {"value", kRequired, 4, 4}},
      .outputs = {{"out_query"}, {"out_key"}, {"out_value"}},
      .attrs = {{"align_len", int64_t{256}}},
      .rows = {row(kFloat16), row(kBFloat16)},
      .profiles = {{kAscend910s}},
      .infer = infer,
      .cpu = {explain_plan,
              [](const Call& call) { cpu::la_preprocess::run()(make_plan(call), call); }},
      .cuda = {explain_cuda_plan, run_on_cuda},
  };
}

}  // namespace

const OpDef& def() {
  static const OpDef& op = immortal(define());
  return op;
}

}  // namespace foothill::ops::la_preprocess
