#include "cpu/dispatch.h"
#include "cpu/flat.h"
#include "ops/moe/moe_token_unpermute/plan.h"
#include "ops/registry.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(moe_token_unpermute, run, const Call&)
}  // namespace foothill

namespace foothill::ops::moe_token_unpermute {
namespace {

using enum DType;

void infer(Call& call) {
  int64_t tokens = call.shape(kRowIdx)[0];
  if (call.has(kProbs)) {
    call.require_shape(kRowIdx, {{call.input(kProbs).size()}}, ", an entry for each of probs");
    tokens = call.shape(kProbs)[0];
  }
  call.yield(kY, call.checked_shape("row_idx", std::array{tokens, call.shape(kX)[1]}));
}

void check_values(const Call& call) {
  const cpu::Flat indices(call.input(kRowIdx));
  const int64_t rows = call.shape(kX)[0];
  for (int64_t i = 0; i < call.input(kRowIdx).size(); ++i) {
    const int32_t row = indices.at<int32_t>(i);
    call.require(row >= -1 && row < rows, "row_idx", "must hold -1 or one of the ", rows,
                 " rows of x, got ", row, " at entry ", i);
  }
}

OpDef define() {
  const auto row = [](DType x) -> DTypeRow {
    return {x, kInt32, {kFloat32, kFloat16, kBFloat16}, x};
  };
  return {
      .name = "moe_token_unpermute",
      .cann_name = "MoeTokenUnpermute",
      .summary = "Brings the experts' rows back to their tokens, as a weighted sum",
      .inputs = {{"x", Arity::kRequired, 2, 2},
                 {"row_idx", Arity::kRequired, 1, 1},
                 {"probs", Arity::kOptional, 2, 2}},
      .outputs = {{"y"}},
      .rows = {row(kFloat16), row(kBFloat16), row(kFloat32)},
      .profiles = {{kAscend910s | Soc::kAscend950}},
      .other_chips_unknown = true,
      .infer = infer,
      .check_values = check_values,
      .cpu = {[](const Call& call) -> Notes {
                return {{"work", describe(patches_of(call).split(*call.executor), "tile")}};
              },
              [](const Call& call) { cpu::moe_token_unpermute::run()(call); }},
      .cuda = {[](const Call& call) { return describe(packs_of(call)); }, run_on_cuda},
  };
}

}  // namespace

const OpDef& def() {
  static const OpDef& op = immortal(define());
  return op;
}

}  // namespace foothill::ops::moe_token_unpermute
