#include "cpu/dispatch.h"
#include "cpu/flat.h"
#include "ops/sampling/top_k_top_p/plan.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(top_k_top_p, run, const Call&)
FOOTHILL_CPU_KERNEL(top_k_top_p, check_p, const Call&)
}  // namespace foothill

namespace foothill::ops::top_k_top_p {
namespace {

using enum DType;

void infer(Call& call) {
  const Shape& logits = call.shape(kLogits);
  call.require(logits[1] <= kMostLogits, "logits", "must have at most ", kMostLogits,
               " columns, got shape ", logits);
  for (const int input : {kK, kP}) call.require_shape(input, {{logits[0]}}, ", a value per row");
  call.yield(kY, {logits[0], logits[1]});
}

void check_values(const Call& call) {
  if (call.has(kK)) {
    const cpu::Flat k(call.input(kK));
    for (int64_t row = 0; row < call.input(kK).size(); ++row) {
      call.require(k.integer_at(row) >= 1, "k", "must be at least 1, got ", k.integer_at(row),
                   " at entry ", row);
    }
  }
  if (call.has(kP)) cpu::top_k_top_p::check_p()(call);
}

std::vector<DTypeRow> rows(DTypes k, DTypes other_ps) {
  const TypeVar T(kFloatTypes);
  return dtype_rows<Types>({{.logits = T, .k = k, .p = T | other_ps, .y = T}});
}

}  // namespace

Implementation implementation() {
  return {
      .rows = rows({kInt32, kInt64}, kFloat32),
      .profiles = {{kAscend910s | Soc::kAscend950, rows(kInt32, {})}},
      .other_chips_unknown = true,
      .infer = infer,
      .check_values = check_values,
      .explain_cpu = [](const Call& call) -> Notes {
        return {{"work", describe(split_of(call), "row")}};
      },
      .run_on_cpu = [](const Call& call) { cpu::top_k_top_p::run()(call); },
      .explain_cuda = [](const Call& call) -> Notes {
        return {{"work", concat("a block per row: ", text(block_per_row(call)))}};
      },
  };
}

}  // namespace foothill::ops::top_k_top_p
