#include "cpu/dispatch.h"
#include "cpu/flat.h"
#include "ops/moe/moe_token_unpermute/plan.h"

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

}  // namespace

Implementation implementation() {
  const TypeVar T(kFloatTypes);
  return {
      .rows = dtype_rows<Types>({{.x = T, .row_idx = kInt32, .probs = kFloatTypes, .y = T}}),
      .profiles = {{kAscend910s | Soc::kAscend950}},
      .other_chips_unknown = true,
      .infer = infer,
      .check_values = check_values,
      .explain_cpu = [](const Call& call) -> Notes {
        return {{"work", describe(tiles_of(call).split(*call.executor), "tile")}};
      },
      .run_on_cpu = [](const Call& call) { cpu::moe_token_unpermute::run()(call); },
      .explain_cuda = [](const Call& call) { return describe(vecs_of(call)); },
  };
}

}  // namespace foothill::ops::moe_token_unpermute
