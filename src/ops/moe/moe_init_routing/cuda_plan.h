#pragma once

#include "cuda/block_teams.h"
#include "ops/moe/moe_init_routing/plan.h"

namespace foothill::ops::moe_init_routing {

// Four launches make a counting sort, and then the rows are written. Each warp counts a chunk of
// pairs that is no shorter than its histogram, so scratch grows as the pairs do.
struct CudaPlan {
  static constexpr int kVecSize = 8;
  static constexpr int kCopyVecSize = cuda::kWidestAccess;

  explicit CudaPlan(const Call& call)
      : problem(call),
        chunk(round_up(std::max(problem.bins.count, 512), cuda::kWarp)),
        chunks(ceil_div(problem.pairs, chunk)),
        copies(problem.rows, problem.width * call.input(kX).item_size(), kCopyVecSize,
               cuda::are_aligned(call, {kX}, kExpandedX)),
        teams(problem.rows, problem.width, kVecSize),
        twice(is_dynamic(problem.mode) && teams.pieces > 1),
        aligned(problem.width % kVecSize == 0 && cuda::are_aligned(call, {kX, kScale}, kExpandedX)),
        blocks(problem.blocks(), aligned) {}

  Problem problem;
  int64_t chunk;
  int64_t chunks;
  cuda::VecGrid copies;  // over the bytes of the rows, if they are not quantized
  cuda::Teams teams;     // over their values, if they are
  bool twice;
  bool aligned;
  cuda::BlockTeams blocks;  // over their blocks, in the MX modes
};

inline Notes explain_cuda_plan(const Call& call) {
  const CudaPlan plan(call);
  Notes notes = plan.problem.mode == RoutingQuantMode::kNone ? describe(plan.copies)
                : is_mx(plan.problem.mode)                   ? describe(plan.blocks)
                                           : Notes{{"traversal", describe(plan.teams)},
                                                   {"passes", cuda::describe_passes(plan.twice)},
                                                   {"access", cuda::describe_access(plan.aligned)},
                                                   {"grid", text(plan.teams.grid)}};
  notes.emplace_back("sort", concat("by counting, in ", counted(plan.chunks, "chunk")));
  return notes;
}

}  // namespace foothill::ops::moe_init_routing
