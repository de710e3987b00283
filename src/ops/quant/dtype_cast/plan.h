#pragma once

#include "cpu/tile_grid.h"
#include "cuda/grid.h"
#include "numerics/encoding.h"
#include "ops/quant/dtype_cast/signature.h"

namespace foothill::ops::dtype_cast {

// Returns the type of the values in x.
inline DType format_of(const Call& call) {
  return call.has_attr(kSrcFormat) ? dtype_from_name(call.chosen(kSrcFormat)).value_or(DType())
                                   : call.dtype(kX);
}

// The values are one long row.
inline int64_t count_of(const Call& call) {
  return call.input(kX).size() * Encoding{format_of(call)}.codes_per_element();
}

inline TileGrid tiles_of(const Call& call) { return {1, count_of(call), /*cost=*/2}; }

inline constexpr int kVecSize = 8;

inline cuda::VecGrid vecs_of(const Call& call) {
  return {1, count_of(call), kVecSize, cuda::are_aligned(call, {kX}, kY)};
}

}  // namespace foothill::ops::dtype_cast
