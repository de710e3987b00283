#include "ops/onnx_nodes/plan.h"

namespace foothill::ops::onnx_nodes {
namespace {

constexpr int64_t kShortestPlainRun = 128;
constexpr int64_t kShortestTable = 512;
constexpr int64_t kLongestTile = 4096;

}  // namespace

Plan::Plan(const Call& call) : channels(call) {
  const auto [size, count, run] = channels;
  if (size == 0) return;
  tabulated = count > 1 && run < kShortestPlainRun;
  width = tabulated ? std::min(size, round_up(kShortestTable, count * run)) : run;
  tile = std::min(width, kLongestTile);
  split = Split(ceil_div(size, width) * ceil_div(width, tile), tile, call.executor->num_threads());
}

CudaPlan::CudaPlan(const Call& call)
    : channels(call), grid(cuda::Grid::of_threads(ceil_div(channels.size, kVecSize))) {
  for (int input = 0; input < std::ssize(call.op.inputs); ++input) {
    if (call.op.inputs[input].per_channel) continue;
    for (int output = 0; output < std::ssize(call.op.outputs); ++output) {
      if (call.outputs[output].empty()) continue;
      aligned = aligned && cuda::are_aligned(call, {input}, output);
    }
  }
}

Notes explain_plan(const Call& call) {
  const Plan plan(call);
  return {{"channels", concat(plan.channels.count, ", in runs of ", plan.channels.run)},
          {"parameters", plan.tabulated ? "tabulated per column" : "one per tile"},
          {"tile", concat(plan.tile, " elements")},
          {"work", describe(plan.split, "tile")}};
}

Notes explain_cuda_plan(const Call& call) {
  const CudaPlan plan(call);
  return {{"traversal", "one sequence"},
          {"access", cuda::describe_access(plan.aligned)},
          {"grid", text(plan.grid)}};
}

}  // namespace foothill::ops::onnx_nodes
