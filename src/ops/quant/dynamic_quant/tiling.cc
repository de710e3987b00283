#include "ops/quant/dynamic_quant/tiling.h"

#include <array>

namespace foothill::ops::dynamic_quant {
namespace {

// clang-format off
constexpr auto kStrategies = std::to_array<Strategy>({
    // name                        useDb    hasSmooth isSymmetrical streams rows
    {"COMMON_FULL_LOAD",           kEither, kEither,  kEither,      false},
    {"COMMON_LARGE_SHAPE",         kOn,     kEither,  kEither,      true},
    {"MOE_FULL_LOAD",              kEither, kOn,      kEither,      false},
    {"MOE_LARGE_SHAPE",            kEither, kOn,      kEither,      true},
    {"PER_TENSOR_FULL_LOAD",       kEither, kEither,  kEither,      false},
    {"PER_TENSOR_LARGE_SHAPE",     kOn,     kEither,  kEither,      true},
    {"EMPTY_TENSOR",               kOff,    kOff,     kOff,         false},
    {"PER_CHANNEL_FULL_LOAD",      kOn,     kEither,  kEither,      false},
    {"PER_CHANNEL_RECOMPUTE",      kOn,     kEither,  kEither,      false},
    {"PER_CHANNEL_SPLIT_M",        kOn,     kEither,  kEither,      false},
    {"MOE_PER_TENSOR_FULL_LOAD",   kEither, kOn,      kEither,      false},
    {"MOE_PER_TENSOR_LARGE_SHAPE", kOn,     kOn,      kEither,      true},
});
// clang-format on

Mode channel_mode(const Problem& problem, const Machine& machine) {
  if (problem.height <= (machine.buffer_bytes - 9216) / 388) return Mode::kPerChannelFullLoad;
  const int64_t blocks = ceil_div(problem.width, kColumnBlock) * problem.batch;
  return blocks >= machine.cores ? Mode::kPerChannelRecompute : Mode::kPerChannelSplitM;
}

Mode row_mode(const Problem& problem, bool fits) {
  using enum Mode;
  if (problem.granularity == Granularity::kPerToken) {
    if (problem.experts) return fits ? kMoeFullLoad : kMoeLargeShape;
    return fits ? kCommonFullLoad : kCommonLargeShape;
  }
  if (problem.experts) return fits ? kMoePerTensorFullLoad : kMoePerTensorLargeShape;
  return fits ? kPerTensorFullLoad : kPerTensorLargeShape;
}

}  // namespace

std::span<const Strategy> strategies() { return kStrategies; }

std::vector<Tiling> legal_tilings() {
  const auto allows = [](Flag flag, bool value) { return (flag & (value ? kOn : kOff)) != 0; };
  std::vector<Tiling> tilings;
  for (int key = 0; key < 128; ++key) {
    const int mode = key / 2 % 16;
    if (mode >= std::ssize(kStrategies)) continue;
    const Tiling tiling{(key & 1) != 0, static_cast<Mode>(mode), (key & 32) != 0, (key & 64) != 0};
    const Strategy& strategy = kStrategies[mode];
    if (allows(strategy.double_buffered, tiling.double_buffered) &&
        allows(strategy.smoothed, tiling.smoothed) &&
        allows(strategy.symmetric, tiling.symmetric)) {
      tilings.push_back(tiling);
    }
  }
  return tilings;
}

Tiling choose_tiling(const Problem& problem, const Machine& machine) {
  if (problem.rows() == 0 || problem.width == 0) return {false, Mode::kEmptyTensor, false, false};
  if (problem.granularity == Granularity::kPerChannel) {
    return {true, channel_mode(problem, machine), problem.smoothed, problem.symmetric};
  }
  const int64_t budget = machine.buffer_bytes - 1024;
  const int64_t row_bytes = round_up(problem.width, 16) * (problem.smoothed ? 13 : 11);
  const bool fits = row_bytes <= budget;
  const bool double_buffered = !fits || 2 * row_bytes <= budget;
  return {double_buffered, row_mode(problem, fits), problem.smoothed, problem.symmetric};
}

}  // namespace foothill::ops::dynamic_quant
