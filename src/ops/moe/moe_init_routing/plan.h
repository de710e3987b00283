#pragma once

#include <vector>

#include "core/block_grid.h"
#include "core/call.h"
#include "cpu/split.h"
#include "numerics/block_rule.h"
#include "numerics/scale_rule.h"
#include "ops/moe/moe_init_routing/signature.h"

namespace foothill::ops::moe_init_routing {

// Pairs of a token and one of its slots are counted into bins, one for each expert from the first
// active one on, and a last for all other ids. So those of active experts come first.
struct Bins {
  explicit Bins(const Call& call);

  constexpr int of(int32_t id) const {
    return id >= start && id - start < count ? id - start : count - 1;
  }

  int start;
  int active;
  int count;
};

// Returns the format of the rows in a mode that quantizes them.
constexpr DType format_of(RoutingQuantMode mode) {
  switch (mode) {
    case RoutingQuantMode::kInt4:
      return DType::kInt4;
    case RoutingQuantMode::kMxFp8E5M2:
      return DType::kFloat8E5M2;
    case RoutingQuantMode::kMxFp8E4M3FN:
      return DType::kFloat8E4M3FN;
    case RoutingQuantMode::kMxFp4:
      return DType::kFloat4E2M1;
    default:
      return DType::kInt8;
  }
}

constexpr bool is_mx(RoutingQuantMode mode) { return !Encoding{format_of(mode)}.is_integer(); }

// Says whether each row is quantized by its own range.
constexpr bool is_dynamic(RoutingQuantMode mode) {
  return mode == RoutingQuantMode::kDynamic || mode == RoutingQuantMode::kInt4;
}

struct Problem {
  explicit Problem(const Call& call);

  // These are for the MX modes.
  BlockGrid blocks() const { return {1, rows, width, 1, kBlockStep, /*paired=*/true}; }
  BlockRule block_rule(DType x) const {
    if (mode == RoutingQuantMode::kMxFp4) return {{format_of(mode)}, BlockMethod::kFloor};
    return {{format_of(mode)}, BlockMethod::kRoundUp, /*cuts=*/x == DType::kFloat16};
  }

  int64_t slots;
  int64_t pairs;
  int64_t rows;         // of expanded_x
  int64_t width;        // of x
  int64_t y_width;      // of expanded_x
  int64_t scale_width;  // the elements of expanded_scale for each row
  Bins bins;
  RoutingQuantMode mode;
  GroupListType list_type;
  bool scatters;
  bool smooths_by_expert;
};

// Holds the result of the CPU's sort.
struct Order {
  std::vector<int32_t> pairs;   // the pair that each row holds
  std::vector<int32_t> starts;  // the first row of each bin
};

// Sorts the pairs by bin, stably, and writes row_idx and group_list.
Order sort_pairs(const Problem& problem, const Call& call);

Split split_of(const Problem& problem, const Call& call);

}  // namespace foothill::ops::moe_init_routing
