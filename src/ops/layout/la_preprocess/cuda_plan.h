#pragma once

#include "cuda/grid.h"
#include "ops/layout/la_preprocess/plan.h"

namespace foothill::ops::la_preprocess {

// There is one launch, whose blocks go to the query, the key and the value in turn. Vectors are
// taken in the order of the padded input, so that reads run straight through memory.
struct CudaPlan {
  static constexpr int kVecSize = 8;
  static constexpr int kVecsPerBlock = cuda::kUsualBlock * cuda::kVecsPerThread;

  explicit CudaPlan(const Call& call) {
    for (const int i : {kQuery, kKey, kValue}) {
      const Transpose t = transpose_of(call, i);
      vecs[i] = t.batch * t.padded * t.heads * ceil_div(t.depth, kVecSize);
      first_block[i] = grid.blocks;
      grid.blocks += ceil_div(vecs[i], kVecsPerBlock);
      aligned = aligned && t.depth % kVecSize == 0 && cuda::are_aligned(call, {i}, i);
    }
  }

  std::array<int64_t, 3> vecs{};
  std::array<int64_t, 3> first_block{};
  cuda::Grid grid;
  bool aligned = true;
};

inline Notes explain_cuda_plan(const Call& call) {
  const CudaPlan plan(call);
  return {{"traversal", "query, key and value in one launch"},
          {"access", cuda::describe_access(plan.aligned)},
          {"grid", text(plan.grid)}};
}

}  // namespace foothill::ops::la_preprocess
