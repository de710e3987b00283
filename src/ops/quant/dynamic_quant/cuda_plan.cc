#include "ops/quant/dynamic_quant/cuda_plan.h"

namespace foothill::ops::dynamic_quant {
namespace {

using namespace cuda;

constexpr int64_t kThreadsToFillAGpu = 256 << 10;
// A thread ends with an atomic operation per column, so it takes at least this many rows to pay for
// that.
constexpr int64_t kFewestSteps = 16;

Teams teams_of(const Call& call) {
  const Problem problem = problem_of(call);
  const bool one_row = problem.granularity == Granularity::kPerTensor && !problem.smoothed &&
                       has(Regularity::kDense, call.input(kX)) &&
                       has(Regularity::kDense, call.output(kY));
  if (one_row) return {1, problem.rows() * problem.width, RowsPlan::kVecSize};
  return {problem.rows(), problem.width, RowsPlan::kVecSize};
}

}  // namespace

RowsPlan::RowsPlan(const Call& call)
    : one_slice(call.attr<Granularity>(kQuantMode) == Granularity::kPerTensor),
      teams(teams_of(call)),
      twice(teams.pieces > 1 || (one_slice && teams.rows > 1)),
      aligned(teams.width % kVecSize == 0 && are_aligned(call, {kX, kSmoothScales}, kY)) {}

ColumnsPlan::ColumnsPlan(const Call& call) {
  const Problem problem = problem_of(call);
  const int64_t vecs = ceil_div(problem.width, kVecSize);
  across = static_cast<int>(std::bit_ceil<std::uint64_t>(std::min<int64_t>(vecs, kWarp)));
  block_rows =
      std::max(problem.rows() * vecs / kThreadsToFillAGpu, kFewestSteps) * (kWarp / across);
  const int64_t blocks = ceil_div(vecs, across);
  const int64_t row_blocks = ceil_div(problem.height, block_rows);
  column_block_of = Radix(blocks);
  row_block_of = Radix(row_blocks);
  grid = Grid::of_threads(problem.batch * row_blocks * blocks * kWarp);
  aligned = problem.width % kVecSize == 0 && are_aligned(call, {kX}, kY);
}

Notes explain_cuda_plan(const Call& call) {
  if (call.input(kX).size() == 0) return {{"traversal", "none"}};
  if (call.attr<Granularity>(kQuantMode) == Granularity::kPerChannel) {
    const ColumnsPlan plan(call);
    return {{"traversal",
             concat("a warp per block of columns and rows: ", plan.across * ColumnsPlan::kVecSize,
                    " columns by ", plan.block_rows, " rows")},
            {"passes", describe_passes(true)},
            {"access", describe_access(plan.aligned)},
            {"grid", text(plan.grid)}};
  }
  const RowsPlan plan(call);
  return {{"traversal", describe(plan.teams)},
          {"passes", describe_passes(plan.twice)},
          {"access", describe_access(plan.aligned)},
          {"grid", text(plan.teams.grid)}};
}

}  // namespace foothill::ops::dynamic_quant
