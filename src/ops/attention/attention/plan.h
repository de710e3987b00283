#pragma once

#include "ops/attention/views.h"

namespace foothill::ops::attention {

inline constexpr Inputs kInputs{.queries = {kQuery, kCuSeqlensQ, kSeqlensQ},
                                .keys = {kKey, kCuSeqlensK, kSeqlensK},
                                .hide_mask = kHideMask,
                                .bias = kBias,
                                .block_table = kBlockTable};

// A tile is the same rows of the groups of some key heads, at most kTileRows in all. One thread
// takes it through all the keys that it sees.
struct QueryTile {
  int64_t sequence;
  Range key_heads;
  Range rows;
};

struct Plan {
  explicit Plan(const Call& call);

  std::vector<Sequence> sequences;
  std::vector<QueryTile> tiles;
  double cost = 0;
};

}  // namespace foothill::ops::attention
