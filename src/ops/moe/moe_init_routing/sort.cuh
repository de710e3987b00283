// The stable sort of the pairs by bin. A pair's row is the start of its bin, plus the pairs of that
// bin in earlier chunks, plus its rank within its own chunk.
#pragma once

#include "cuda/warp.cuh"
#include "ops/moe/moe_init_routing/cuda_plan.h"

namespace foothill::ops::moe_init_routing {

struct Sort {
  Sort(const CudaPlan& cuda_plan, const Call& call, cuda::Queue& queue)
      : problem(cuda_plan.problem),
        chunk(cuda_plan.chunk),
        chunks(cuda_plan.chunks),
        ids(queue.read(call.input(kExpertIdx)).data<int32_t>()) {
    const Tensor counts = queue.scratch(DType::kInt32, {chunks, problem.bins.count});
    queue.clear(counts);
    histograms = counts.data<int32_t>();
    ranks = queue.scratch(DType::kInt32, {2 * problem.pairs + problem.bins.count}).data<int32_t>();
    pairs = ranks + problem.pairs;
    starts = pairs + problem.pairs;
  }

  FOOTHILL_LANE int bin_of(int64_t pair) const { return problem.bins.of(ids[pair]); }

  Problem problem;
  int64_t chunk;
  int64_t chunks;
  const int32_t* ids;
  int32_t* histograms;  // [chunk][bin]
  int32_t* ranks;       // by pair
  int32_t* pairs;       // by row
  int32_t* starts;      // by bin
};

// A warp for each chunk counts its pairs by bin, and ranks each among those of its bin.
struct RankPairs : Sort {
  __device__ void operator()() const {
    using namespace cuda;
    int32_t* histogram = histograms + int64_t{blockIdx.x} * problem.bins.count;
    const int64_t end = std::min((blockIdx.x + 1) * chunk, problem.pairs);
    for (int64_t first = blockIdx.x * chunk; first < end; first += kWarp) {
      const int64_t pair = first + lane_in_warp();
      const int bin = pair < end ? bin_of(pair) : -1;
      const unsigned peers = __match_any_sync(kWholeWarp, bin);
      const int among_peers = count_earlier(peers);
      int before = bin >= 0 && among_peers == 0 ? atomicAdd(histogram + bin, __popc(peers)) : 0;
      before = __shfl_sync(kWholeWarp, before, __ffs(static_cast<int>(peers)) - 1);
      if (pair < end) ranks[pair] = before + among_peers;
    }
  }
};

// A thread for each bin turns its counts into those of the earlier chunks, and leaves their total
// in `starts`.
struct SumChunks : Sort {
  __device__ void operator()() const {
    const int64_t bin = cuda::thread_in_grid();
    if (bin >= problem.bins.count) return;
    int32_t count = 0;
    for (int64_t i = bin; i < chunks * problem.bins.count; i += problem.bins.count) {
      const int32_t in_chunk = histograms[i];
      histograms[i] = count;
      count += in_chunk;
    }
    starts[bin] = count;
  }
};

// One warp turns those totals into the first row of each bin, and writes the cleared group_list.
struct SumBins : Sort {
  int64_t* group_list;

  __device__ void operator()() const {
    using namespace cuda;
    const Bins& bins = problem.bins;
    int32_t total = 0;
    int listed = 0;
    for (int bin = lane_in_warp(); bin - lane_in_warp() < bins.count; bin += kWarp) {
      const int32_t count = bin < bins.count ? starts[bin] : 0;
      const int32_t end = total + running_total(count);
      total = __shfl_sync(kWholeWarp, end, kWarp - 1);
      if (bin < bins.count) starts[bin] = end - count;

      const bool used = bin < bins.active && count > 0;
      const unsigned all_used = __ballot_sync(kWholeWarp, used);
      if (problem.list_type != GroupListType::kPairs) {
        if (bin < bins.active)
          group_list[bin] = problem.list_type == GroupListType::kTotals ? end : count;
      } else if (used) {
        int64_t* entry = group_list + 2 * (listed + count_earlier(all_used));
        entry[0] = bins.start + bin;
        entry[1] = count;
      }
      listed += __popc(all_used);
    }
  }
};

// A thread for each pair finds its row and writes row_idx. It also writes the scale that is carried
// along, or zero.
struct PlacePairs : Sort {
  int32_t* row_idx;
  const float* carried;
  float* expanded_scale;  // null if the scales are MX's

  __device__ void operator()() const {
    if (cuda::thread_in_grid() >= problem.pairs) return;
    const auto pair = static_cast<int32_t>(cuda::thread_in_grid());
    const int bin = bin_of(pair);
    const bool active = bin < problem.bins.active;
    const int32_t row =
        starts[bin] + histograms[pair / chunk * problem.bins.count + bin] + ranks[pair];
    pairs[row] = pair;
    row_idx[problem.scatters ? row : pair] = problem.scatters ? pair : active ? row : -1;
    if (row >= problem.rows || expanded_scale == nullptr) return;
    expanded_scale[row] = active && carried != nullptr ? carried[pair / problem.slots] : 0;
  }
};

}  // namespace foothill::ops::moe_init_routing
