// A kernel is a struct: its members are the arguments, and operator() is what each thread does.
#pragma once

#include <limits>

#include "cuda/grid.h"
#include "cuda/queue.h"
#include "numerics/lanes.h"

// This is a block's shared memory, as many 32-bit words as Grid::shared_words asks for.
extern __shared__ std::int32_t shared_words[];

namespace foothill::cuda {

// Returns the most threads in a block of this kernel. One that needs more than kUsualBlock declares
// kMostThreads, and gets fewer registers per thread.
template <class Kernel>
constexpr int most_threads() {
  if constexpr (requires { Kernel::kMostThreads; }) {
    return Kernel::kMostThreads;
  } else {
    return kUsualBlock;
  }
}

template <class Kernel>
__global__ void __launch_bounds__(most_threads<Kernel>())
    entry(const __grid_constant__ Kernel kernel) {
  kernel();
}

template <class Kernel>
void launch(const Queue& queue, const Grid& grid, const Kernel& kernel) {
  static_assert(std::is_trivially_copyable_v<Kernel>);
  if (grid.blocks == 0) return;
  if (grid.blocks > std::numeric_limits<int32_t>::max() || grid.threads > most_threads<Kernel>()) {
    throw CudaError(concat("CUDA cannot launch ", text(grid)));
  }
  cudaLaunchConfig_t config{};
  config.gridDim = static_cast<unsigned>(grid.blocks);
  config.blockDim = grid.threads;
  config.dynamicSmemBytes = grid.shared_words * sizeof(int32_t);
  config.stream = queue.stream();
  check(cudaLaunchKernelEx(&config, entry<Kernel>, kernel), "launch a kernel");
}

FOOTHILL_LANE int thread_in_block() { return static_cast<int>(threadIdx.x); }
FOOTHILL_LANE int64_t thread_in_grid() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }

inline constexpr unsigned kWholeWarp = 0xFFFFFFFF;

// Calls body(0) ... body(kCount - 1) as straight-line code, so that arrays can live in registers.
template <int kCount, class Body>
FOOTHILL_LANE void unrolled(const Body& body) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) body(i);
}

}  // namespace foothill::cuda
