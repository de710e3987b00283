// Small float32 matrices in scratch memory, and their products. Each element of a product is one
// chain of fused multiply-adds in the order of the depth, so it has the same bits on every target,
// and whatever the other rows and columns are.
#pragma once

#include "cpu/flat.h"
#include "cpu/vectors.h"

FOOTHILL_BEGIN_TARGET
namespace attention {

// Rows are padded to a multiple of this many values, so that no vector in scratch is partial.
inline constexpr int64_t kPadding = 2 * kLanes;

// A micro-kernel keeps this many rows by this many vectors of sums in registers.
inline constexpr int kMostRows = 6;
inline constexpr int kMostVectors = kIsa == Isa::kAvx512 || kIsa == Isa::kNeon ? 4 : 2;
// Two rows take this many vectors, since it takes eight sums to keep the multipliers busy.
inline constexpr int kPairVectors = 4;

struct Matrix {
  float* data = nullptr;
  int64_t pitch = 0;

  float* row(int64_t i) const { return data + i * pitch; }
  Matrix from(int64_t i, int64_t j = 0) const { return {row(i) + j, pitch}; }
};

// Owns the memory of a Matrix.
class Scratch {
 public:
  // Returns an uninitialised matrix, which replaces the last. Its rows are an odd number of cache
  // lines apart, and so spread over all the sets of a cache.
  Matrix matrix(int64_t rows, int64_t columns) {
    constexpr int64_t kLine = kCacheLine / sizeof(float);
    const int64_t pitch = (ceil_div(round_up(columns, kPadding), kLine) | 1) * kLine;
    return {buffer_.get<float>(rows * pitch), pitch};
  }

  Matrix zeros(int64_t rows, int64_t columns) {
    const Matrix result = matrix(rows, columns);
    std::fill_n(result.data, rows * result.pitch, 0.0f);
    return result;
  }

 private:
  cpu::Buffer buffer_;
};

// The left factor of a product is read one value at a time, so it may as well be transposed.
struct LeftFactor {
  static LeftFactor as_is(Matrix a) { return {a.data, a.pitch, 1}; }
  static LeftFactor transposed(Matrix a) { return {a.data, 1, a.pitch}; }

  const float* data;
  int64_t row_step;
  int64_t depth_step;
};

// Describes [rows, depth] times [depth, columns]. Columns are computed in whole vectors.
struct Product {
  LeftFactor a;
  Matrix b;
  int64_t rows;
  int64_t depth;
  int64_t columns;
};

// Says how a product that is cut along its depth goes on: whether c holds the sums so far, and what
// they are multiplied by at the end of this piece.
struct Piece {
  bool resumes;
  float scale;
};

// Sets c to piece.scale * (a @ b).
void multiply(Matrix c, const Product& product, Piece piece);

// An entry of a that has these bits, and no other, stands for a key that is hidden.
inline constexpr float kHiddenWeight = -0.0f;

// Sets row i of c to keep[i] * c + a @ b, or without `keep` adds a @ b to c. If `any_hidden`, the
// terms with a kHiddenWeight are left out, so that a NaN in b cannot spread through them.
void accumulate(Matrix c, const float* keep, const Product& product, bool any_hidden);

}  // namespace attention
FOOTHILL_END_TARGET
