// What all operators that map one list to another, element by element, have in common.
#pragma once

#include "core/call.h"
#include "cpu/split.h"
#include "cuda/grid.h"

namespace foothill::ops::foreach {

// Every operator of the family has its list and its result at these positions.
enum Input { kX };
enum Output { kY };

// The list is one sequence of elements: a task may hold many small tensors, or part of a large one.
struct Plan {
  Split split;
};

Plan make_plan(const Call& call);

// On a GPU the members are listed in a launch's arguments, of which there may be 32 KiB, and each
// block takes a chunk of one.
inline constexpr int64_t kMembersPerLaunch = 1000;
inline constexpr int64_t kChunkBytes =
    cuda::kUsualBlock * cuda::kVecsPerThread * cuda::kWidestAccess;

inline int64_t chunks_of(const Tensor& member) {
  return ceil_div(member.size() * member.item_size(), kChunkBytes);
}

// Returns the implementation of an operator of the family. They differ only in their kernels.
Implementation unary_implementation(void (*run_on_cpu)(const Call&));

}  // namespace foothill::ops::foreach
