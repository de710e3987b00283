// The matrix product as a library, in every layout of weights, against a plain loop.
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
constexpr GemmSize kGemmSizes[] = {{1, 1, 1},     {2, 0, 5},     {1, 4, 64},   {1, 516, 130},
                                   {2, 128, 63},  {3, 129, 65},  {4, 260, 96}, {5, 255, 127},
                                   {7, 256, 17},  {15, 771, 33}, {67, 30, 70}, {2, 133, 2115},
                                   {7, 199, 128}, {33, 200, 64}};

class Gemm : public ::testing::Test {
 protected:
  // Fills a dense tensor, which ends against a page that faults, with any bytes.
  Tensor draw(const Shape& shape) {
    Tensor tensor = fence_.reserve(Tensor(kInt8, shape));
    std::generate_n(tensor.data<std::uint8_t>(), tensor.size(), std::ref(random_));
    return tensor;
  }

  static std::vector<int32_t> plain_product(const Tensor& x, const Tensor& w, GemmSize size) {
    std::vector<int32_t> sums;
    for (int64_t row = 0; row < kGemmMatrices * size.rows; ++row) {
      for (int64_t column = 0; column < size.columns; ++column) {
        int32_t sum = 0;
        for (int64_t k = 0; k < size.depth; ++k) {
          sum += x.data<std::int8_t>()[row * size.depth + k] *
                 w.data<std::int8_t>()[(row / size.rows * size.depth + k) * size.columns + column];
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
    gemm::multiply({x, y, {}, height, row_block}, tiles, default_executor());
    return values_of<int32_t>(y);
  }

  // Compares the two products at every size, with the weights in the layout that `arrange` returns.
  template <class Arrange>
  void expect_plain_products(const Arrange& arrange) {
    for (const GemmSize& size : kGemmSizes) {
      SCOPED_TRACE(concat(size.rows, " by ", size.depth, " by ", size.columns));
      const Tensor x = draw({kGemmMatrices * size.rows, size.depth});
      const Tensor w = draw({kGemmMatrices, size.depth, size.columns});
      const std::vector<int32_t> expected = plain_product(x, w, size);
      for_each_isa([&] { EXPECT_EQ(library_product(x, arrange(w), size), expected); });
    }
  }

  Tensor column_major(const Tensor& w) {
    return transposed(fence_.place(dense_copy(transposed(w))));
  }
  static Tensor packed(const Tensor& w) { return gemm::pack(w, default_executor()); }

 private:
  Fence fence_{Fence::Side::kAfter};
  std::mt19937 random_;
};

TEST_F(Gemm, MultipliesRowMajorWeights) {
  expect_plain_products([](const Tensor& w) { return w; });
}

TEST_F(Gemm, MultipliesColumnMajorWeights) {
  expect_plain_products([&](const Tensor& w) { return column_major(w); });
}

TEST_F(Gemm, MultipliesPackedWeights) {
  expect_plain_products(packed);
  expect_plain_products([&](const Tensor& w) { return packed(column_major(w)); });
}

TEST_F(Gemm, PackingTagsAWeightAndKeepsItsSize) {
  const Tensor w = draw({8, 128});
  const Tensor tagged = packed(w);
  EXPECT_EQ(w.packed_format(), std::nullopt);
  EXPECT_EQ(tagged.packed_format(), kInt8);
  EXPECT_EQ(tagged.layout(), Tensor::Layout::kPacked);
  EXPECT_EQ(tagged.dtype(), w.dtype());
  EXPECT_EQ(tagged.shape(), w.shape());
  const auto [blocks, words] = gemm::packed_size(w.shape());
  EXPECT_EQ(blocks * words * 4, w.size());
}

}  // namespace
}  // namespace foothill::testing
