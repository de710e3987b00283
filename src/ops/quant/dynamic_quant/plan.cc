#include "ops/quant/dynamic_quant/plan.h"

#include <utility>

namespace foothill::ops::dynamic_quant {
namespace {

// The chip's rule is applied with a CPU core as the AI core, and this much of its second-level
// cache as the buffer.
constexpr int64_t kCpuBufferBytes = 512 << 10;
constexpr int64_t kPieceOfLongRow = 4096;
constexpr int64_t kWidestBlock = 4096;
constexpr int64_t kWidestTransposed = 32768;
constexpr int64_t kLongestPeriod = 512;
constexpr int64_t kSmallestMatrix = 256;  // the fewest elements worth a pass of their own

// Returns the width of a column block. Wide ones make long runs in memory, but every thread needs
// one, and in a full load it should stay in the buffer.
int64_t block_width(const Problem& problem, Mode mode, int64_t threads) {
  int64_t width = kWidestBlock;
  if (mode != Mode::kPerChannelSplitM) {
    width = std::min(width, ceil_div(problem.width, ceil_div(threads, problem.batch)));
  }
  if (mode == Mode::kPerChannelFullLoad) {
    width = std::min(width, std::max(kCpuBufferBytes / (2 * problem.height), kTile));
  }
  return std::min(problem.width, round_up(width, kColumnBlock));
}

}  // namespace

Problem problem_of(const Call& call) {
  const Shape& x = call.shape(kX);
  return {.batch = x.without(-1).without(-1).size(),
          .height = x[-2],
          .width = x[-1],
          .granularity = call.attr<Granularity>(kQuantMode),
          .smoothed = call.has(kSmoothScales),
          .experts = call.has(kSmoothScales) && call.has(kGroupIndex),
          .symmetric = call.attr<bool>(kIsSymmetrical)};
}

ScaleRule scale_rule_of(const Call& call) {
  const Encoding encoding{call.attr<DType>(kDstType)};
  const bool symmetric = call.attr<bool>(kIsSymmetrical);
  const auto limit = call.attr<float>(kDstTypeMax);
  const float top = encoding.dtype == DType::kHiFloat8 && limit >= 1e-6f ? limit : encoding.top();
  return {encoding, symmetric, top};
}

GroupTable experts_of(const Call& call) {
  if (!call.has(kSmoothScales) || !call.has(kGroupIndex)) return {};
  return {call.input(kGroupIndex), GroupTable::Form::kTotals};
}

Plan make_plan(const Call& call) {
  Problem problem = problem_of(call);
  const bool joined = problem.granularity == Granularity::kPerChannel && problem.batch > 1 &&
                      problem.height * problem.width < kSmallestMatrix;
  if (joined) problem.width *= std::exchange(problem.batch, 1);
  const int64_t threads = call.executor->num_threads();
  Plan plan{problem, scale_rule_of(call), choose_tiling(problem, {kCpuBufferBytes, threads}).mode};
  plan.joined = joined;
  if (plan.mode == Mode::kEmptyTensor) return plan;

  if (problem.granularity == Granularity::kPerChannel) {
    // A transposed x is read quickly only if its rows are taken whole.
    const bool whole_rows = !joined && call.input(kX).stride(-2) == 1 && problem.height > 1 &&
                            problem.width <= kWidestTransposed;
    if (whole_rows && problem.batch < threads) plan.mode = Mode::kPerChannelSplitM;
    plan.tile = whole_rows ? problem.width : block_width(problem, plan.mode, threads);
    if (plan.tile == problem.width) {
      // There must be enough periods that merging their bounds costs little.
      plan.period = std::max<int64_t>(std::min(kLongestPeriod / plan.tile, problem.height / 8), 1);
      plan.batch_rows = round_up(batch_rows_of(plan.tile), plan.period);
    }
    const int64_t blocks = problem.batch * ceil_div(problem.width, plan.tile);
    plan.split = plan.mode == Mode::kPerChannelSplitM
                     ? Split(problem.height, plan.tile, threads)
                     : Split(blocks, problem.height * plan.tile, threads);
    return plan;
  }
  plan.tile = strategy_of(plan.mode).streams_rows ? std::min(problem.width, kPieceOfLongRow)
                                                  : problem.width;
  plan.batch_rows = batch_rows_of(problem.width);
  plan.split = problem.granularity == Granularity::kPerToken
                   ? Split(problem.rows(), problem.width, threads)
                   : plan.tiles().split(*call.executor);
  return plan;
}

Notes explain_plan(const Call& call) {
  const Plan plan = make_plan(call);
  const Granularity granularity = plan.problem.granularity;
  const auto [traversal, item] =
      granularity == Granularity::kPerToken    ? std::pair("rows", "row")
      : granularity == Granularity::kPerTensor ? std::pair("whole tensor", "tile")
      : plan.mode == Mode::kPerChannelSplitM   ? std::pair("column blocks, one at a time", "row")
                                               : std::pair("column blocks", "column block");
  return {{"strategy", text(strategy_of(plan.mode).name)},
          {"traversal", traversal},
          {"tile", describe_tile(plan.batch_rows, plan.tile)},
          {"work", describe(plan.split, item)}};
}

std::optional<ChipTiling> explain_tiling(const Call& call, const Machine& chip) {
  if (!call.on({Soc::kAny, Soc::kAscend950}))
    return std::nullopt;  // other chips' keys are unrelated
  const Tiling tiling = choose_tiling(problem_of(call), chip);
  return ChipTiling{tiling.key(),
                    {{"mode", text(strategy_of(tiling.mode).name)},
                     {"useDb", text(int{tiling.double_buffered})},
                     {"hasSmooth", text(int{tiling.smoothed})},
                     {"isSymmetrical", text(int{tiling.symmetric})}}};
}

}  // namespace foothill::ops::dynamic_quant
