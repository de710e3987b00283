// The ascend950's twelve strategies for DynamicQuant, and its rule for choosing among them.
#pragma once

#include <span>
#include <string_view>

#include "core/dims.h"
#include "core/op_def.h"
#include "foothill/ops/dynamic_quant.h"

namespace foothill::ops::dynamic_quant {

// Describes a call, with x seen as [batch, height, width].
struct Problem {
  int64_t batch;
  int64_t height;
  int64_t width;
  Granularity granularity;
  bool smoothed;
  bool experts;  // a smoothing row per group
  bool symmetric;

  int64_t rows() const { return batch * height; }
};

// FullLoad: the piece worked on stays in fast memory. LargeShape: rows are streamed in tiles.
enum class Mode {
  kCommonFullLoad,
  kCommonLargeShape,
  kMoeFullLoad,
  kMoeLargeShape,
  kPerTensorFullLoad,
  kPerTensorLargeShape,
  kEmptyTensor,
  kPerChannelFullLoad,
  kPerChannelRecompute,
  kPerChannelSplitM,
  kMoePerTensorFullLoad,
  kMoePerTensorLargeShape,
};

// The values that a flag may take, as a bit for each.
enum Flag { kOff = 1, kOn = 2, kEither = 3 };

// Describes a mode, and the values of the flags with which the chip has a kernel for it.
struct Strategy {
  std::string_view name;
  Flag double_buffered;
  Flag smoothed;
  Flag symmetric;
  bool streams_rows;
};

std::span<const Strategy> strategies();  // indexed by Mode
inline const Strategy& strategy_of(Mode mode) { return strategies()[static_cast<int>(mode)]; }

struct Tiling {
  bool double_buffered;
  Mode mode;
  bool smoothed;
  bool symmetric;

  int key() const {
    return double_buffered + 2 * static_cast<int>(mode) + 32 * smoothed + 64 * symmetric;
  }
};

std::vector<Tiling> legal_tilings();
Tiling choose_tiling(const Problem& problem, const Machine& machine);

inline constexpr int64_t kColumnBlock = 64;

}  // namespace foothill::ops::dynamic_quant
