#pragma once

#include "cuda/vec.cuh"
#include "ops/foreach/unary.h"

namespace foothill::cuda {

struct Member {
  const std::byte* x;
  std::byte* y;
  int64_t size;
  int64_t first_block;
};

// Computes y = f(x) in float32 on up to kCapacity tensors. Function is as in unary_cpu.h.
template <class Function, int kCapacity>
struct MapMembers {
  DType dtype;
  int count;
  std::array<Member, kCapacity> members;

  __device__ void operator()() const {
    int index = 0;  // of the last member that starts no later than this block
    for (int end = count; end - index > 1;) {
      const int middle = (index + end) / 2;
      members[middle].first_block <= blockIdx.x ? index = middle : end = middle;
    }
    dtype == DType::kFloat32 ? map_chunk<float>(members[index]) : map_chunk<Half>(members[index]);
  }

  template <class T>
  FOOTHILL_LANE void map_chunk(const Member& member) const {
    constexpr int kVecSize = kWidestAccess / sizeof(T);
    constexpr int kChunk = ops::foreach::kChunkBytes / sizeof(T);
    const int64_t begin = (blockIdx.x - member.first_block) * kChunk;
    const auto first = [&](int k) {
      return begin + (k * kUsualBlock + thread_in_block()) * kVecSize;
    };
    const auto addresses =
        reinterpret_cast<std::uintptr_t>(member.x) | reinterpret_cast<std::uintptr_t>(member.y);
    const auto at_vec = [&](int k, const auto& access) {
      const int64_t left = member.size - first(k);
      if (left >= kVecSize && addresses % kWidestAccess == 0) return access(Whole());
      if (left > 0) access(Partial(left));
    };
    Vec<Vec<T, kVecSize>, kVecsPerThread> x{};
    unrolled<kVecsPerThread>([&](int k) {
      at_vec(k, [&](auto extent) { x[k] = load<T, kVecSize>(member.x, first(k), extent); });
    });
    unrolled<kVecsPerThread>([&](int k) {
      const Vec<T, kVecSize> y = apply(x[k]);
      at_vec(k, [&](auto extent) { store(member.y, first(k), y, extent); });
    });
  }

  template <std::size_t N>
  FOOTHILL_LANE Vec<float, N> apply(const Vec<float, N>& x) const {
    return map(x, [](float v) {
      return Function::reconstruct(Function::approximate(Function::reduce(v)));
    });
  }
  template <std::size_t N>
  FOOTHILL_LANE Vec<Half, N> apply(const Vec<Half, N>& x) const {
    return narrow(apply(widen(x, dtype)), dtype);
  }
};

template <class Function, int kCapacity>
void map_members(const Call& call, Queue& queue) {
  const Operand& x = call.inputs[ops::foreach::kX];
  const Operand& y = call.outputs[ops::foreach::kY];
  MapMembers<Function, kCapacity> kernel{x.front().dtype(), 0, {}};
  for (std::size_t i = 0; i < x.size();) {
    Grid grid;
    for (kernel.count = 0; i < x.size() && kernel.count < kCapacity; ++i) {
      if (x[i].size() == 0) continue;
      kernel.members[kernel.count++] = {queue.read(x[i]).data<std::byte>(),
                                        queue.write(y[i]).data<std::byte>(), x[i].size(),
                                        grid.blocks};
      grid.blocks += ops::foreach::chunks_of(x[i]);
    }
    launch(queue, grid, kernel);
  }
}

// Every launch copies all its arguments, so a short list has a kernel with few.
template <class Function>
void map_list(const Call& call, Queue& queue) {
  constexpr int kShort = 32;
  if (call.inputs[ops::foreach::kX].size() <= kShort)
    return map_members<Function, kShort>(call, queue);
  map_members<Function, ops::foreach::kMembersPerLaunch>(call, queue);
}

}  // namespace foothill::cuda
