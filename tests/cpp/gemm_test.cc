// The matrix product as a library, in every format and layout of weights, against a plain loop.
#include <random>

#include "core/thread_pool.h"
#include "core/views.h"
#include "fence.h"
#include "gemm/packing.h"
#include "gemm/product.h"
#include "support.h"

namespace foothill::testing {
namespace {

struct GemmSize {
  int64_t rows;
  int64_t depth;
  int64_t columns;
};

// Each of two matrices of weights has its own rows of x.
constexpr int64_t kGemmMatrices = 2;

// These lie on both sides of a quad, a K block, a panel, a column block and a span of 32 of those,
// and have so few rows that weights are read in place, or more than one row block.
constexpr GemmSize kGemmSizes[] = {{1, 1, 1},    {2, 0, 5},     {1, 4, 64},   {1, 516, 130},
                                   {2, 128, 63}, {3, 129, 65},  {4, 260, 96}, {5, 255, 127},
                                   {7, 256, 17}, {15, 771, 33}, {67, 30, 70}, {2, 133, 2115}};

class Gemm : public ::testing::TestWithParam<DType> {
 protected:
  // Fills a dense tensor, which ends against a page that faults, with any bytes.
  Tensor draw(DType dtype, const Shape& shape) {
    Tensor tensor = fence_.reserve(Tensor(dtype, shape));
    std::generate_n(tensor.data<std::uint8_t>(), tensor.size(), std::ref(random_));
    return tensor;
  }

  // Reads one value of a dense weight [matrices, K, bytes], counting rows through all matrices.
  static int value_at(const Tensor& w, int64_t row, int64_t column) {
    const std::int8_t* bytes = w.data<std::int8_t>() + row * w.shape()[-1];
    if (GetParam() == kInt8) return bytes[column];
    const int nibble = bytes[column / 2] >> (column % 2 * 4) & 15;
    return nibble < 8 ? nibble : nibble - 16;
  }

  static std::vector<int32_t> plain_product(const Tensor& x, const Tensor& w, GemmSize size) {
    std::vector<int32_t> sums;
    for (int64_t row = 0; row < kGemmMatrices * size.rows; ++row) {
      for (int64_t column = 0; column < size.columns; ++column) {
        int32_t sum = 0;
        for (int64_t k = 0; k < size.depth; ++k) {
          sum += x.data<std::int8_t>()[row * size.depth + k] *
                 value_at(w, row / size.rows * size.depth + k, column);
        }
        sums.push_back(sum);
      }
    }
    return sums;
  }

  // Multiplies in three tasks, so that some begin in the middle of a row block.
  std::vector<int32_t> library_product(const Tensor& x, const Tensor& w, GemmSize size) {
    const Tensor y = fence_.reserve(Tensor(kInt32, {kGemmMatrices * size.rows, size.columns}));
    const int64_t height = gemm::row_block_height(size.rows, size.depth);
    const int64_t per_matrix = ceil_div(size.rows, height);
    const auto row_block = [&](int64_t index) {
      const int64_t matrix = index / per_matrix;
      const int64_t top = index % per_matrix * height;
      const int64_t row = matrix * size.rows + top;
      return gemm::RowBlock{row, row, std::min(height, size.rows - top), &w, matrix};
    };
    Split tiles =
        gemm::split_tiles(kGemmMatrices * per_matrix, height, size.depth, size.columns, 1);
    tiles.tasks = std::min<int64_t>(tiles.items, 3);
    gemm::multiply({x, y, GetParam(), {}, height, row_block}, tiles, default_executor());
    return values_of<int32_t>(y);
  }

  // Compares the two products at every size, with the weights in the layout that `arrange` returns.
  template <class Arrange>
  void expect_plain_products(const Arrange& arrange) {
    for (const GemmSize& size : kGemmSizes) {
      SCOPED_TRACE(concat(size.rows, " by ", size.depth, " by ", size.columns));
      const int64_t bytes = ceil_div(size.columns * bits_of(GetParam()), 8);
      const Tensor x = draw(kInt8, {kGemmMatrices * size.rows, size.depth});
      const Tensor w = draw(storage_of(GetParam()), {kGemmMatrices, size.depth, bytes});
      const std::vector<int32_t> expected = plain_product(x, w, size);
      for_each_isa([&] { EXPECT_EQ(library_product(x, arrange(w), size), expected); });
    }
  }

  Tensor column_major(const Tensor& w) {
    return transposed(fence_.place(dense_copy(transposed(w))));
  }
  static Tensor packed(const Tensor& w) { return gemm::pack(w, GetParam(), default_executor()); }

 private:
  Fence fence_{Fence::Side::kAfter};
  std::mt19937 random_;
};

TEST_P(Gemm, MultipliesRowMajorWeights) {
  expect_plain_products([](const Tensor& w) { return w; });
}

TEST_P(Gemm, MultipliesColumnMajorWeights) {
  expect_plain_products([&](const Tensor& w) { return column_major(w); });
}

TEST_P(Gemm, MultipliesPackedWeights) {
  expect_plain_products(packed);
  expect_plain_products([&](const Tensor& w) { return packed(column_major(w)); });
}

TEST_P(Gemm, PackingTagsAWeightAndKeepsItsSize) {
  const Tensor w = draw(storage_of(GetParam()), {8, 128});
  const Tensor tagged = packed(w);
  EXPECT_EQ(w.packed_format(), std::nullopt);
  EXPECT_EQ(tagged.packed_format(), GetParam());
  EXPECT_EQ(tagged.layout(), Tensor::Layout::kPacked);
  EXPECT_EQ(tagged.dtype(), w.dtype());
  EXPECT_EQ(tagged.shape(), w.shape());
  const auto [blocks, words] = gemm::packed_size(w.shape(), GetParam());
  EXPECT_EQ(blocks * words * 4, w.size());
}

INSTANTIATE_TEST_SUITE_P(Formats, Gemm, ::testing::Values(kInt8, kInt4),
                         [](const auto& format) { return std::string(name_of(format.param)); });

}  // namespace
}  // namespace foothill::testing
