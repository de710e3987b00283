#pragma once

#include <array>

#include "core/call.h"
#include "cpu/split.h"
#include "ops/layout/la_preprocess/signature.h"

namespace foothill::ops::la_preprocess {

// Holds the sizes of a transpose from [batch, tokens, heads, depth] to [batch, heads, padded,
// depth].
struct Transpose {
  int64_t batch;
  int64_t tokens;
  int64_t heads;
  int64_t depth;
  int64_t padded;
};

Transpose transpose_of(const Call& call, int input);

struct Plan {
  struct Part {
    Transpose transpose;
    int64_t block;   // tokens that are moved together, head by head
    int64_t blocks;  // how many there are, in all batches together
  };

  std::array<Part, 3> parts;
  Split split;  // divides the blocks of all three parts
};

Plan make_plan(const Call& call);
Notes explain_plan(const Call& call);

}  // namespace foothill::ops::la_preprocess
