#pragma once

#include "cpu/tile_grid.h"
#include "cuda/grid.h"
#include "ops/quant/anti_quant/signature.h"

namespace foothill::ops::anti_quant {

// y is [rows, width]. With one scale for all, it is one long row.
struct Problem {
  explicit Problem(const Call& call)
      : format(call.dtype(kX) == DType::kUInt8 ? DType::kHiFloat8 : call.dtype(kX)),
        single(call.input(kScale).size() == 1),
        width(single ? call.output(kY).size() : call.input(kScale).size()),
        rows(width == 0 ? 0 : call.output(kY).size() / width) {}

  DType format;
  bool single;
  int64_t width;
  int64_t rows;
};

inline TileGrid tiles_of(const Call& call) {
  const Problem problem(call);
  return {problem.rows, problem.width, /*cost=*/2};
}

inline constexpr int kVecSize = 8;

inline cuda::VecGrid vecs_of(const Call& call) {
  const Problem problem(call);
  return {problem.rows, problem.width, kVecSize,
          cuda::are_aligned(call, {kX, kScale, kOffset}, kY)};
}

}  // namespace foothill::ops::anti_quant
