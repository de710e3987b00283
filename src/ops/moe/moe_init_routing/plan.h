#pragma once

#include <vector>

#include "core/call.h"
#include "cpu/split.h"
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

struct Problem {
  explicit Problem(const Call& call);

  int64_t slots;
  int64_t pairs;
  int64_t rows;  // of expanded_x
  int64_t width;
  Bins bins;
  RoutingQuantMode mode;
  GroupListType list_type;
  bool scatters;
  bool smooths_by_expert;
};

inline constexpr ScaleRule kInt8Rule(Encoding{DType::kInt8});

// Holds the result of the CPU's sort.
struct Order {
  std::vector<int32_t> pairs;   // the pair that each row holds
  std::vector<int32_t> starts;  // the first row of each bin
};

// Sorts the pairs by bin, stably, and writes row_idx and group_list.
Order sort_pairs(const Problem& problem, const Call& call);

Split split_of(const Problem& problem, const Call& call);

}  // namespace foothill::ops::moe_init_routing
