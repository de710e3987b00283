// The order of work in a float product. A span is one row block of x with some neighbouring column
// blocks of its weight. It is finished a K block at a time, while its sums wait in the cache.
#include <optional>

#include "cpu/stages.h"
#include "gemm/cpu_float_formats.h"
#include "gemm/float_product.h"

FOOTHILL_BEGIN_TARGET
namespace gemm {
namespace {

using foothill::gemm::column_blocks_of;
using foothill::gemm::FloatProduct;
using foothill::gemm::kFloatBlockHeight;
using foothill::gemm::RowBlock;

// Gives the most columns of a span, and the most rows of its K blocks.
struct Blocking {
  int64_t width;
  int64_t depth;
};

// Memory is fastest in a few long runs. So a weight of contiguous columns is taken in narrow, deep
// spans, and one of contiguous rows in wide ones, with K blocks only as deep as the rows of x need
// to hide the reloading of their sums.
Blocking blocking_of(const RowBlock& block) {
  constexpr int64_t kMostSums = kFloatBlockHeight * 4 * kBlockWidth;  // a quarter of a megabyte
  const int64_t rows = block.rows;
  if (block.weight->stride(-1) != 1) return {(rows == 1 ? 1 : 4) * kBlockWidth, kFloatDepth};
  const int64_t depth = rows == 1 ? 4 : rows <= 12 ? 8 : rows <= 32 ? 32 : kFloatDepth;
  return {kMostSums / rows / kBlockWidth * kBlockWidth, depth};
}

// Writes a block of weights as float32 [depth][kBlockWidth], for the micro-kernel.
template <class Decoder>
[[gnu::flatten]] void decode(Decoder& decoder, WeightBlock block, WeightBlock next, float* w) {
  decoder.decode(block, next, [=](int64_t k, int64_t column, F32 values) {
    store(w + k * kBlockWidth + column, values, Full());
  });
}

// Holds the sums of a lone row with a column block. Such a row uses each weight once, so it takes
// them straight from the decoder's registers.
struct LoneRow {
  static constexpr int kVectors = kBlockWidth / kLanes;

  FOOTHILL_LANE void operator()(int64_t k, int64_t column, F32 w) {
    sums[column / kLanes] = fma(F32(x[k]), w, sums[column / kLanes]);
  }

  const float* x;
  F32 sums[kVectors];
};

template <class Decoder>
[[gnu::flatten]] void multiply_row(const float* x, Decoder& decoder, WeightBlock block,
                                   WeightBlock next, float* sums) {
  LoneRow row{x, {}};
  unrolled<LoneRow::kVectors>([&](int v) { row.sums[v] = load(sums + v * kLanes, Full()); });
  row = decoder.decode(block, next, row);
  unrolled<LoneRow::kVectors>([&](int v) { store(sums + v * kLanes, row.sums[v], Full()); });
}

// Computes tiles on one thread.
class FloatMultiplier {
 public:
  explicit FloatMultiplier(const FloatProduct& product)
      : product_(product),
        depth_(product.x.shape()[-1]),
        columns_(product.y.shape()[-1]),
        x_(Reader::at_random(product.x)),
        bias_(reader_of(product.bias)),
        y_(product.y) {}

  void run(int64_t first, int64_t last) {
    const int64_t column_blocks = column_blocks_of(columns_);
    for (int64_t tile = first; tile < last;) {
      const RowBlock& block = product_.row_blocks[tile / column_blocks];
      const int64_t begin = tile % column_blocks;
      const int64_t count = std::min(column_blocks - begin, last - tile);
      const int64_t end = std::min((begin + count) * kBlockWidth, columns_);
      const Blocking blocking = blocking_of(block);
      for_each_tile(begin * kBlockWidth, end, blocking.width, [&](int64_t column, int64_t width) {
        const Span span{block, column, width, blocking.depth};
        const int64_t size = block.rows * round_up(width, kBlockWidth);
        float* sums = sums_.get<float>(size);
        std::fill_n(sums, size, 0.0f);
        if (depth_ > 0) {
          visit_float_format(*block.weight, block.matrix,
                             [&](auto& decoder) { multiply(span, decoder, sums); });
        }
        write(span, sums);
      });
      tile += count;
    }
  }

 private:
  // Its sums are laid out as [column block][row][kBlockWidth].
  struct Span {
    const RowBlock& block;
    int64_t column;
    int64_t width;
    int64_t block_depth;
  };

  template <class Decoder>
  void multiply(const Span& span, Decoder& decoder, float* sums) {
    const int64_t rows = span.block.rows;
    float* w = decoded_.get<float>(kFloatDepth * kBlockWidth);
    for_each_tile(0, depth_, span.block_depth, [&](int64_t k, int64_t depth) {
      const float* x = read_x(span.block, k, depth);
      for_each_tile(0, span.width, kBlockWidth, [&](int64_t offset, int64_t width) {
        const WeightBlock block{k, span.column + offset, depth, width};
        // The block below comes next, or after the last the top of the next span.
        const WeightBlock next = k + depth < depth_
                                     ? WeightBlock{k + depth, block.column, depth, width}
                                     : WeightBlock{0, block.column + span.width, depth, width};
        if (rows == 1) return multiply_row(x, decoder, block, next, sums + offset);
        decode(decoder, block, next, w);
        const FloatStep step{x, w, sums + offset * rows, depth};
        for (int64_t row = 0; row < rows; row += kFloatRows) {
          multiply_floats(step.from_row(row), rows - row);
        }
      });
    });
  }

  // Returns one K block of a row block, as float32 [rows][kFloatDepth].
  const float* read_x(const RowBlock& block, int64_t k, int64_t depth) {
    float* wide = wide_x_.get<float>(block.rows * kFloatDepth);
    visit_float(x_.dtype(), [&]<class T>(T) {
      for (int64_t row = 0; row < block.rows; ++row) {
        const T* x = x_.read<T>((block.x_row + row) * depth_ + k, depth);
        for_each_vector(depth, [=, to = wide + row * kFloatDepth](int64_t i, auto count) {
          store(to + i, load(x + i, count), count);
        });
      }
    });
    return wide;
  }

  // Adds the bias to a span's sums, and rounds them into y.
  void write(const Span& span, const float* sums) {
    const RowBlock& block = span.block;
    const int64_t n = span.width;
    Columns bias{.value = kNoOffset};
    if (bias_) {
      const void* values = bias_->read(block.group * columns_ + span.column, n);
      bias.values = widen({values, bias_->dtype(), n}, wide_bias_);
    }
    visit_float(y_.dtype(), [&]<class T>(T) {
      for (int64_t row = 0; row < block.rows; ++row, sums += kBlockWidth) {
        y_.write<T>((block.y_row + row) * columns_ + span.column, n, [&](T* y) {
          for_each_periodic(
              n, kBlockWidth, [=, rows = block.rows](int64_t i, int64_t j, auto count) {
                store(y + i, load(sums + (i - j) * rows + j, count) + bias.at(i, count), count);
              });
        });
      }
    });
  }

  const FloatProduct& product_;
  int64_t depth_;
  int64_t columns_;
  Reader x_;
  std::optional<Reader> bias_;
  Writer y_;
  Buffer wide_x_;
  Buffer decoded_;
  Buffer sums_;
  Buffer wide_bias_;
};

}  // namespace

// Computes the tiles [first, last) of a product, which are numbered along N first.
void multiply_float_tiles(const FloatProduct& product, int64_t first, int64_t last) {
  FloatMultiplier(product).run(first, last);
}

}  // namespace gemm
FOOTHILL_END_TARGET
