#pragma once

#include "ops/norm/rms.h"
#include "ops/norm/rms_norm_backward/signature.h"

namespace foothill::ops::rms_norm_backward {

// x is [rows, width]. Its rows are cut into blocks, each with a partial sum of dgamma.
struct Problem {
  explicit Problem(const Call& call)
      : width(call.input(kGamma).size()),
        rows(call.input(kRstd).size()),
        blocks(ceil_div(rows, kRowsPerSum)) {}

  Split split(const Executor& executor) const {
    return {blocks, 4 * width * std::min(rows, kRowsPerSum), executor.num_threads()};
  }

  int64_t width;
  int64_t rows;
  int64_t blocks;
};

// On a GPU a thread sums a vector of columns over one block.
inline cuda::VecGrid vecs_of(const Call& call) {
  const Problem problem(call);
  return {problem.blocks, problem.width, norm::kVecSize,
          cuda::are_aligned(call, {kDy, kX, kGamma}, kDx)};
}

}  // namespace foothill::ops::rms_norm_backward
