// A view of a weight that is not packed.
#pragma once

#include "core/dims.h"
#include "cpu/flat.h"

namespace foothill::gemm {

// Locates a block of one matrix of a weight, in rows and columns of values.
struct WeightBlock {
  int64_t k;
  int64_t column;
  int64_t depth;
  int64_t width;
};

// A window is a rectangle of the bytes of a matrix. Its strides and its width count bytes, so a
// window of a 4-bit format covers twice as many columns as it is wide.
struct Window {
  const std::uint8_t* data;
  int64_t row_stride;
  int64_t column_stride;
  int64_t depth;
  int64_t width;

  // Returns the rows from `first` on, at most `count` of them.
  Window rows(int64_t first, int64_t count) const {
    return {data + first * row_stride, row_stride, column_stride, std::min(count, depth - first),
            width};
  }

  // Returns the bytes of each row from `first` on, at most `count` of them.
  Window bytes(int64_t first, int64_t count) const {
    return {data + first * column_stride, row_stride, column_stride, depth,
            std::min(count, width - first)};
  }
};

// Returns the whole of one matrix of a strided weight [..., K, bytes].
inline Window window_of(const Tensor& weight, int64_t matrix) {
  const int64_t depth = weight.shape()[-2];
  const int64_t width = weight.shape()[-1];
  const std::byte* data = cpu::Flat(weight).address(matrix * depth * width);
  return {reinterpret_cast<const std::uint8_t*>(data), weight.stride(-2), weight.stride(-1), depth,
          width};
}

}  // namespace foothill::gemm
