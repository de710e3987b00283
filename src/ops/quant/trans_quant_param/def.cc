#include "cpu/dispatch.h"
#include "cuda/grid.h"
#include "ops/quant/trans_quant_param/signature.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(trans_quant_param, run, const Call&)
}  // namespace foothill

namespace foothill::ops::trans_quant_param {
namespace {

using enum DType;

void infer(Call& call) {
  const auto mode = call.attr<int64_t>(kRoundMode);
  call.require(mode == 0 || mode == 1, "round_mode", "must be 0 or 1, got ", mode);
  const Shape& scale = call.shape(kScale);
  if (!call.has(kOffset)) return call.yield(kY, scale);
  call.require_shape(kScale, {{kUnknown}, {1, kUnknown}}, " when there is an offset");
  const bool repeated = scale == Shape{1};
  const int64_t columns = repeated ? kUnknown : scale[-1];
  call.require_shape(kOffset, {{1}, {columns}, {1, 1}, {1, columns}});
  call.yield(kY, repeated ? Shape{call.shape(kOffset)[-1]} : scale);
}

}  // namespace

Implementation implementation() {
  return {
      .rows = dtype_rows<Types>({{.scale = kFloat32, .offset = kFloat32, .y = kInt64}}),
      .profiles = {{kAscend910s | Soc::kAscend950}},
      .other_chips_unknown = true,
      .infer = infer,
      .chip_result = always_exact,
      .explain_cpu = [](const Call& call) -> Notes {
        return {{"work", concat(counted(call.output(kY).size(), "word"), " in 1 task")}};
      },
      .run_on_cpu = [](const Call& call) { cpu::trans_quant_param::run()(call); },
      .explain_cuda = [](const Call& call) -> Notes {
        return {{"traversal", "a thread per word"},
                {"grid", text(cuda::Grid::of_threads(call.output(kY).size()))}};
      },
  };
}

}  // namespace foothill::ops::trans_quant_param
