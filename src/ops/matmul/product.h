// What quant_matmul and grouped_matmul share: exact products of int8, and their scaling.
#pragma once

#include <functional>

#include "core/call.h"
#include "cpu/split.h"

namespace foothill::ops::matmul {

// Beyond this K a sum of products of -128 would leave int32.
inline constexpr int64_t kMaxDepth = 131071;

// The batch axes of a stack of matrices.
inline Shape batch_of(const Shape& shape) { return shape.without(-1).without(-1); }

// Refuses operands whose K differ, or are past the limits.
void check_depth(const Call& call, int x, int weight, const Shape& weight_shape);

// y = (sums + int32 bias) * scale * pertoken_scale + float bias or offset. Those that go by column
// may have a row for each group. Null means absent.
struct Scaling {
  const Tensor* scale;
  const Tensor* pertoken_scale;
  const Tensor* integer_bias;
  const Tensor* addend;

  static Scaling of(const Call& call, int scale, int pertoken_scale, int bias,
                    const Tensor* offset = nullptr);
};

// A few rows of x that meet one matrix.
struct Band {
  int64_t x_row;
  int64_t y_row;
  int64_t rows;
  const Tensor* weight;
  int64_t matrix;
  int64_t group = 0;
};

// The most rows that a band may have.
int64_t band_height(int64_t rows, int64_t depth);

// Of the tiles of some bands: each band times its strips.
Split split_tiles(const Call& call, int64_t bands, int64_t height, int64_t depth, int64_t columns);

std::string describe_weight(const Tensor& weight);
std::string describe_tile(int64_t height);

// A job for the CPU.
struct Product {
  const Tensor& x;
  const Tensor& y;
  Scaling scaling;
  int64_t height;
  std::function<Band(int64_t index)> band;
};

void multiply(const Product& product, const Split& tiles, Executor& executor);

}  // namespace foothill::ops::matmul
