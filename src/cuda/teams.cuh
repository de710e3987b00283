// What the kernels that quantize rows share: a thread's part of a row, and the way that the threads
// of a slice agree on its range.
#pragma once

#include "cuda/vec.cuh"
#include "numerics/scaling.h"

namespace foothill::cuda {

// Locates one thread's part of a row: kVecsPerThread vectors of N elements. Every thread takes part
// in reductions, so where it has no row or no vector of its own it reads another's, which changes
// no range, and does not write.
template <int N, class Extent>
class Fragment {
 public:
  using Values = Vec<Vec<float, N>, kVecsPerThread>;

  FOOTHILL_LANE explicit Fragment(const Teams& teams) : width_(teams.width), step_(teams.size * N) {
    const int team = thread_in_block() >> teams.size_bits;
    row_ = int64_t{blockIdx.x} * teams.per_block + team;
    first_ = (thread_in_block() - team * teams.size) * N;
    if (teams.pieces > 1) first_ += teams.piece_of.take(row_) * kVecsPerThread * step_;
    if (row_ >= teams.rows) {
      row_ = teams.rows - 1;
      first_ = width_;
    }
  }

  FOOTHILL_LANE int64_t row() const { return row_; }
  FOOTHILL_LANE bool leads_row() const { return first_ == 0; }
  FOOTHILL_LANE bool owns(int k) const { return first_ + k * step_ < width_; }
  FOOTHILL_LANE int64_t column(int k) const { return owns(k) ? first_ + k * step_ : 0; }
  FOOTHILL_LANE int64_t left(int k) const { return width_ - column(k); }
  FOOTHILL_LANE Extent extent(int k) const { return Extent(left(k)); }

  FOOTHILL_LANE void store(const Rows& y, const Values& t, Encoding encoding) const {
    unrolled<kVecsPerThread>([&](int k) {
      if (owns(k)) store_codes<Extent>(y[row_], column(k), left(k), t[k], encoding);
    });
  }

 private:
  int64_t width_;
  int step_;
  int64_t row_;
  int64_t first_;
};

template <class Values, class Body>
FOOTHILL_LANE void for_each_value(Values& values, const Body& body) {
  unrolled<kVecsPerThread>([&](int k) {
    unrolled<sizeof values[0] / sizeof(float)>([&](int i) { body(values[k][i]); });
  });
}

FOOTHILL_LANE Bounds bounds_of(float v, bool symmetric) {
  return symmetric ? Bounds{magnitude_key(v)} : Bounds{key_of(v), key_of(v)};
}

// Tracks the range of some floats. Their extremes are among those of their bits, read as signed and
// as unsigned integers, which take fewer instructions to follow than keys do.
class Extremes {
 public:
  FOOTHILL_LANE explicit Extremes(float v)
      : most_(as_int(v)), least_(most_), most_unsigned_(most_) {}

  FOOTHILL_LANE void include(float v) {
    most_ = max(most_, as_int(v));
    least_ = min(least_, as_int(v));
    most_unsigned_ = std::max<unsigned>(most_unsigned_, as_int(v));
  }

  FOOTHILL_LANE Bounds bounds() const {
    Bounds bounds;
    bounds.include(bounds_of(as_float(most_), /*symmetric=*/false));
    bounds.include(bounds_of(as_float(least_), /*symmetric=*/false));
    bounds.include(bounds_of(as_float(static_cast<I32>(most_unsigned_)), /*symmetric=*/false));
    return bounds;
  }

 private:
  I32 most_;
  I32 least_;
  unsigned most_unsigned_;
};

template <class Values>
FOOTHILL_LANE Bounds bounds_of_fragment(const Values& values, bool symmetric) {
  if (symmetric) {
    I32 high = 0;
    for_each_value(values, [&](float v) { high = max(high, as_int(v) & kHighestKey); });
    return {high};
  }
  Extremes extremes(values[0][0]);
  for_each_value(values, [&](float v) { extremes.include(v); });
  return extremes.bounds();
}

// Merges bounds over the lanes of a warp whose indices differ only in the bits from `first` up to
// but not including `last`, which are powers of two.
FOOTHILL_LANE Bounds across_lanes(Bounds bounds, int first, int last) {
  for (int bit = first; bit < last; bit *= 2) {
    bounds.include({__shfl_xor_sync(kWholeWarp, bounds.high, bit),
                    __shfl_xor_sync(kWholeWarp, bounds.low, bit)});
  }
  return bounds;
}

// Merges bounds over a team of `size` threads. A kernel may call it only once, as it leaves shared
// memory in use.
FOOTHILL_LANE Bounds across_team(Bounds bounds, int size) {
  if (size <= kWarp) return across_lanes(bounds, 1, size);
  bounds = across_lanes(bounds, 1, kWarp);
  auto* of_warps = reinterpret_cast<Bounds*>(shared_words);
  const int lane = thread_in_block() % kWarp;
  if (lane == 0) of_warps[thread_in_block() / kWarp] = bounds;
  __syncthreads();
  return across_lanes(lane < size / kWarp ? of_warps[lane] : bounds, 1, kWarp);
}

// Holds the bounds of slices that span several blocks, in device memory. They are kept as distances
// from the empty range, so that clearing the memory resets them and atomicMax widens them.
class GlobalBounds {
 public:
  GlobalBounds() = default;
  GlobalBounds(Queue& queue, int64_t slices) {
    const Tensor words = queue.scratch(DType::kUInt32, {slices, 2});
    queue.clear(words);
    words_ = words.data<unsigned>();
  }

  FOOTHILL_LANE void include(int64_t slice, Bounds bounds) const {
    atomicMax(words_ + 2 * slice, bounds.high ^ kLowestKey);
    if (bounds.low != kHighestKey) atomicMax(words_ + 2 * slice + 1, bounds.low ^ kHighestKey);
  }
  FOOTHILL_LANE Bounds operator[](int64_t slice) const {
    return {static_cast<int32_t>(words_[2 * slice]) ^ kLowestKey,
            static_cast<int32_t>(words_[2 * slice + 1]) ^ kHighestKey};
  }

 private:
  unsigned* words_ = nullptr;
};

// Merges the threads' bounds into those of their slice. A slice that one team holds takes one
// launch. Any other is measured by one launch and encoded by a second.
struct BoundsReduction {
  enum class Pass { kOnly, kMeasure, kEncode };

  Pass pass = Pass::kOnly;
  bool one_slice = false;  // whether all the rows make one slice
  GlobalBounds global_bounds{};

  // Finds the bounds of the slice that `values` are part of. Returns false in a launch that only
  // measures, where the thread has no more to do.
  template <class Values>
  FOOTHILL_LANE bool agree(const Teams& teams, int64_t row, const Values& values, bool symmetric,
                           Bounds& bounds) const {
    const int64_t slice = one_slice ? 0 : row;
    if (pass == Pass::kEncode) {
      bounds = global_bounds[slice];
      return true;
    }
    bounds = across_team(bounds_of_fragment(values, symmetric),
                         pass == Pass::kOnly ? teams.size : teams.grid.threads);
    if (pass == Pass::kMeasure && thread_in_block() == 0) global_bounds.include(slice, bounds);
    return pass == Pass::kOnly;
  }
};

}  // namespace foothill::cuda
