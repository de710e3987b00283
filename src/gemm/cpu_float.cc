// The order of work in a float product.
#include "gemm/cpu_coded_decoder.h"
#include "gemm/cpu_float_formats.h"
#include "gemm/cpu_spans.h"
#include "gemm/float_product.h"

FOOTHILL_BEGIN_TARGET
namespace gemm {
namespace {

using foothill::gemm::FloatProduct;
using foothill::gemm::kFloatBlockHeight;

// Gives the most columns of a span, and the most rows of its K blocks.
struct Blocking {
  int64_t width;
  int64_t depth;
};

// Memory is fastest in a few long runs. So a weight of contiguous columns is taken in narrow, deep
// spans, and one of contiguous rows in wide ones, with K blocks only as deep as the rows of x need
// to hide the reloading of their sums. Codes are decoded in several passes, which pays only for K
// blocks of some depth.
Blocking blocking_of(const RowBlock& block, const Coding* coding) {
  constexpr int64_t kMostSums = kFloatBlockHeight * 4 * kBlockWidth;  // a quarter of a megabyte
  const int64_t rows = block.rows;
  const int64_t widest = kMostSums / rows / kBlockWidth * kBlockWidth;
  if (coding != nullptr) {
    if (CodeMatrix::has_lines_along_k(*block.weight, *coding)) {
      return {(rows <= 12 ? 1 : 4) * kBlockWidth, kFloatDepth};
    }
    return {std::min(widest, 64 * kBlockWidth), rows <= 32 ? 32 : kFloatDepth};
  }
  if (block.weight->stride(-1) != 1) return {(rows == 1 ? 1 : 4) * kBlockWidth, kFloatDepth};
  const int64_t depth = rows == 1 ? 4 : rows <= 12 ? 8 : rows <= 32 ? 32 : kFloatDepth;
  return {widest, depth};
}

// Writes a block of weights as float32 [depth][kBlockWidth], for the micro-kernel.
struct DecodedBlock {
  FOOTHILL_LANE void operator()(int64_t k, int64_t column, F32 values) const {
    store(w + k * kBlockWidth + column, values, Full());
  }

  float* w;
};

template <class Decoder>
[[gnu::flatten]] void decode(Decoder& decoder, const WeightBlock& block, const WeightBlock& next,
                             float* w) {
  decoder.decode(block, next, DecodedBlock{w});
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
[[gnu::flatten]] void multiply_row(const float* x, Decoder& decoder, const WeightBlock& block,
                                   const WeightBlock& next, float* sums) {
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
        depth_(product.depth()),
        x_(Reader::at_random(product.x)),
        epilogue_(product.y, product.scaling) {}

  void run(int64_t first, int64_t last) {
    const Coding* coding = product_.weight_coding;
    const auto width_of = [&](const RowBlock& block) { return blocking_of(block, coding).width; };
    for_each_span(product_.row_blocks, product_.y.shape()[-1], first, last, width_of,
                  [&](const Span& span) {
                    float* sums = sums_.get<float>(span.sums());
                    std::fill_n(sums, span.sums(), 0.0f);
                    if (depth_ > 0) multiply(span, sums);
                    epilogue_.write(span, sums);
                  });
  }

 private:
  void multiply(const Span& span, float* sums) {
    const RowBlock& block = span.block;
    if (product_.weight_coding == nullptr) {
      return visit_float_format(*block.weight, block.matrix,
                                [&](auto& decoder) { multiply(span, decoder, sums); });
    }
    CodedDecoder decoder(span, *product_.weight_coding, edge_);
    multiply(span, decoder, sums);
  }

  template <class Decoder>
  void multiply(const Span& span, Decoder& decoder, float* sums) {
    const int64_t rows = span.block.rows;
    float* w = decoded_.get<float>(kFloatDepth * kBlockWidth);
    const int64_t block_depth = blocking_of(span.block, product_.weight_coding).depth;
    for_each_tile(0, depth_, block_depth, [&](int64_t k, int64_t depth) {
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
    if (const Coding* coding = product_.x_coding) {
      const int64_t bits = bits_of(coding->format);
      for (int64_t i = 0; i < block.rows; ++i) {
        const int64_t row = block.x_row + i;
        const auto* codes = x_.read<std::uint8_t>((row * depth_ + k) * bits / 8, depth * bits / 8);
        decode_row(codes, *coding, row, k, depth, wide + i * kFloatDepth);
      }
      return wide;
    }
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

  const FloatProduct& product_;
  int64_t depth_;
  Reader x_;
  SpanEpilogue epilogue_;
  Buffer wide_x_;
  Buffer decoded_;
  Buffer sums_;
  Buffer edge_;
};

}  // namespace

// Computes the tiles [first, last) of a product, which are numbered along N first.
void multiply_float_tiles(const FloatProduct& product, int64_t first, int64_t last) {
  FloatMultiplier(product).run(first, last);
}

}  // namespace gemm
FOOTHILL_END_TARGET
