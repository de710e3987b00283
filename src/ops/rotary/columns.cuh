// Finding the two columns of each pair in a head, on a GPU.
#pragma once

#include "cuda/vec.cuh"
#include "ops/rotary/lanes.h"
#include "ops/rotary/rotation.h"

namespace foothill::ops::rotary {

using cuda::rotary::Pair;
using Pairs = cuda::Vec<Pair, kVecSize>;

// Addresses the heads of a tensor of Regularity::kRuns, and moves kVecSize pairs of one at a time.
struct Heads {
  Heads(const Tensor& tensor, RotaryMode rotary_mode, int64_t pair_count)
      : elements(tensor),
        dtype(tensor.dtype()),
        mode(rotary_mode),
        size(tensor.shape()[-1]),
        pairs(pair_count) {}

  FOOTHILL_LANE std::byte* operator[](int64_t head) const { return elements.address(head * size); }

  template <class Extent>
  FOOTHILL_LANE Pairs get(int64_t head, int64_t first) const {
    const int64_t left = pairs - first;
    if (mode == RotaryMode::kInterleave) {
      const auto v =
          cuda::load_floats<2 * kVecSize>((*this)[head], dtype, 2 * first, Extent(2 * left));
      return cuda::make_vec<kVecSize>([&](int i) { return Pair{v[2 * i], v[2 * i + 1]}; });
    }
    const auto a = cuda::load_floats<kVecSize>((*this)[head], dtype, first, Extent(left));
    const auto b = cuda::load_floats<kVecSize>((*this)[head], dtype, pairs + first, Extent(left));
    return cuda::make_vec<kVecSize>([&](int i) { return Pair{a[i], b[i]}; });
  }

  template <class Extent>
  FOOTHILL_LANE void put(int64_t head, int64_t first, const Pairs& v) const {
    const int64_t left = pairs - first;
    if (mode == RotaryMode::kInterleave) {
      const auto columns =
          cuda::make_vec<2 * kVecSize>([&](int i) { return i % 2 == 0 ? v[i / 2].a : v[i / 2].b; });
      return cuda::store_floats((*this)[head], dtype, 2 * first, columns, Extent(2 * left));
    }
    const auto a = cuda::map(v, [](Pair pair) { return pair.a; });
    const auto b = cuda::map(v, [](Pair pair) { return pair.b; });
    cuda::store_floats((*this)[head], dtype, first, a, Extent(left));
    cuda::store_floats((*this)[head], dtype, pairs + first, b, Extent(left));
  }

  cuda::Strided elements;
  DType dtype;
  RotaryMode mode;
  int64_t size;
  int64_t pairs;
};

}  // namespace foothill::ops::rotary
