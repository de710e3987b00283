// The float micro-kernel. It knows no format and no strides: both of its operands are float32 in
// the first-level cache, and it keeps a few rows of sums in registers while it goes down a K block.
#pragma once

#include "cpu/vectors.h"
#include "gemm/packing.h"

FOOTHILL_BEGIN_TARGET
namespace gemm {

using foothill::gemm::kBlockWidth;

// The most rows in a K block.
inline constexpr int64_t kFloatDepth = 128;

// Holds one step of a product: sums[rows][kBlockWidth] += x[rows][kFloatDepth] @ w[][kBlockWidth],
// for the first `depth` columns of x and rows of w.
struct FloatStep {
  const float* x;
  const float* w;
  float* sums;
  int64_t depth;

  FloatStep from_row(int64_t row) const {
    return {x + row * kFloatDepth, w, sums + row * kBlockWidth, depth};
  }
};

inline constexpr int kFloatRows = 6;  // MR

template <int kRows>
[[gnu::noinline, gnu::flatten]] void multiply_float_rows(const FloatStep& step) {
  float* const stored = step.sums;
  // AVX-512 and NEON have 32 vector registers, and the others 16.
  constexpr bool kIsRoomy = kIsa == Isa::kAvx512 || kIsa == Isa::kNeon;
  constexpr int kVectors = kIsRoomy || kRows <= 2 ? 4 : 2;
  for (int64_t column = 0; column < kBlockWidth; column += kVectors * kLanes) {
    F32 sums[kRows][kVectors];
    const auto for_each_sum = [&](const auto& body) {
      unrolled<kRows>([&](int row) {
        unrolled<kVectors>(
            [&](int v) { body(sums[row][v], stored + row * kBlockWidth + column + v * kLanes); });
      });
    };
    for_each_sum([](F32& sum, const float* place) { sum = load(place, Full()); });
    for (int64_t k = 0; k < step.depth; ++k) {
      F32 w[kVectors];
      unrolled<kVectors>(
          [&](int v) { w[v] = load(step.w + k * kBlockWidth + column + v * kLanes, Full()); });
      unrolled<kRows>([&](int row) {
        const F32 x = step.x[row * kFloatDepth + k];
        unrolled<kVectors>([&](int v) { sums[row][v] = fma(x, w[v], sums[row][v]); });
      });
    }
    for_each_sum([](F32& sum, float* place) { store(place, sum, Full()); });
  }
}

// Takes a step for at most kRows rows.
template <int kRows = kFloatRows>
void multiply_floats(const FloatStep& step, int64_t rows) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return multiply_floats<kRows - 1>(step, rows);
  }
  multiply_float_rows<kRows>(step);
}

}  // namespace gemm
FOOTHILL_END_TARGET
