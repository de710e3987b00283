// The matrix product y = scaled(x @ w), for x [rows, K] and weights [K, N] of int8. Sums are exact
// in int32. Nothing here validates: that is the caller's part.
//
// A tile of y, the unit of work, is one row block of x (MR rows, up to 64) by one column block of w
// (NR = 64 columns). Its sums are made in one pass down K, or a K block (KC rows of w) at a time.
#pragma once

#include <functional>

#include "cpu/split.h"
#include "foothill/tensor.h"

namespace foothill::gemm {

// Beyond this K a sum of products of -128 would leave int32.
inline constexpr int64_t kMaxDepth = 131071;

// Returns the batch axes of a stack of matrices, which are all but the last two.
inline Shape batch_of(const Shape& shape) { return shape.without(-1).without(-1); }

// The epilogue computes y = (sums + integer_bias) * scale * pertoken_scale + addend. Parameters
// that go by column are [N] or [groups, N], and a float one may be [1]. Null means absent.
struct Scaling {
  const Tensor* scale = nullptr;
  const Tensor* pertoken_scale = nullptr;  // float32, one for each row of x, repeated if fewer
  const Tensor* integer_bias = nullptr;
  const Tensor* addend = nullptr;  // a float bias, or the offset of an int8 result
};

// A row block is a few consecutive rows of x that are multiplied by the same matrix. Rows and
// matrices are counted through all the leading axes of their tensors.
struct RowBlock {
  int64_t x_row;
  int64_t y_row;
  int64_t rows;
  const Tensor* weight;  // [..., K, N] or its codes, with any strides or packed
  int64_t matrix;
  int64_t group = 0;  // the row of each [groups, N] parameter
};

// A product is described to the CPU as a list of row blocks.
struct Product {
  const Tensor& x;  // int8 [..., K]
  const Tensor& y;  // [..., N]: int32, int8 or a float type
  Scaling scaling;
  int64_t height;  // the most rows that a row block has
  std::function<RowBlock(int64_t index)> row_block;
};

// Returns how many rows a row block should have at most, for x of [rows, depth].
int64_t row_block_height(int64_t rows, int64_t depth);

// Divides the output's tiles among threads, for `row_blocks` blocks of about `height` rows each and
// weights of [depth, columns]. Tiles are numbered along N first.
Split split_tiles(int64_t row_blocks, int64_t height, int64_t depth, int64_t columns,
                  int64_t threads);

// Computes the tiles on the CPU. Rows of y that are in no row block are left as they were.
void multiply(const Product& product, const Split& tiles, Executor& executor);

}  // namespace foothill::gemm
