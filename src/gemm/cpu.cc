// The order of work. A row block of x meets one column block of a weight after another. A format
// decodes the weights, a micro-kernel makes the sums, and those pass through the epilogue while
// still in the cache.
#include "cpu/dispatch.h"
#include "gemm/cpu_epilogue.h"
#include "gemm/cpu_formats.h"
#include "gemm/cpu_int8_kernel.h"

FOOTHILL_BEGIN_TARGET
namespace gemm {
namespace {

using foothill::gemm::block_row_bytes;
using foothill::gemm::column_blocks_of;
using foothill::gemm::Product;
using foothill::gemm::window_of;

// A micro-kernel calls one of these two for each cache line of weights that it reads. They are
// local to this file so that its inner loops are too, which lets GCC give those more registers.

// Asks for a packed weight a little before it is needed.
struct AlongPanels {
  void operator()(const void* line) const { prefetch(line, 1024); }
};

// Walks through the next K block in the order of memory while this one is multiplied, at the pace
// that ends both together: it expects `calls_per_line` calls for each cache line of `next`.
class ThroughKBlock {
 public:
  ThroughKBlock(const Window& next, int64_t calls_per_line)
      : at_(next.data),
        row_end_(at_ + next.width),
        pitch_(next.row_stride),
        width_(next.width),
        step_(next.depth > 0 ? ceil_div(kCacheLine, calls_per_line) : 0) {}

  void operator()(const void* /*line*/) {
    prefetch_for_later(at_);
    at_ += step_;
    if (at_ < row_end_) return;
    at_ += pitch_ - width_;
    row_end_ += pitch_;
  }

 private:
  const std::uint8_t* at_;
  const std::uint8_t* row_end_;
  int64_t pitch_;
  int64_t width_;
  int64_t step_;
};

// Computes tiles on one thread. What Format decodes is passed to Kernel unseen, so the two need
// only agree with each other.
template <class Kernel, class Format>
class Multiplier {
 public:
  explicit Multiplier(const Product& product)
      : product_(product),
        depth_(product.x.shape()[-1]),
        column_blocks_(column_blocks_of(product.y.shape()[-1])),
        kernel_(product.x, product.height),
        epilogue_(product.y, product.scaling) {}

  void run(int64_t first, int64_t last) {
    for (int64_t tile = first; tile < last;) {
      const Span span = span_at(tile, last);
      if (tile == first || span.first == 0) kernel_.read(span.row_block.x_row, span.row_block.rows);
      tile += span.blocks;
      if (is_row_major(*span.row_block.weight)) {
        multiply_across(span, tile < last ? codes_of(span_at(tile, last)) : Window{});
      } else {
        multiply_down(span);
      }
    }
  }

 private:
  using Sum = typename Kernel::Sum;

  // KC for row-major weights. Two K blocks of a span take half a megabyte of the second-level
  // cache. Shallower ones reload the sums more.
  static constexpr int64_t kBlockDepth = 128;
  static constexpr int64_t kMostBlocks = 32;
  static constexpr int64_t kRowBytes = block_row_bytes(Format::kBits);
  static_assert(kBlockDepth <= Format::kMostDepth);

  // A span is the tiles of one row block with `blocks` neighbouring column blocks.
  struct Span {
    RowBlock row_block;
    int64_t first;
    int64_t blocks;
  };

  static bool is_packed(const Tensor& weight) { return weight.layout() == Tensor::Layout::kPacked; }
  static bool is_row_major(const Tensor& w) { return !is_packed(w) && w.stride(-1) == 1; }

  Span span_at(int64_t tile, int64_t last) const {
    const int64_t first = tile % column_blocks_;
    return {product_.row_block(tile / column_blocks_), first,
            std::min({column_blocks_ - first, last - tile, kMostBlocks})};
  }

  static Window codes_of(const Span& span) {
    return window_of(*span.row_block.weight, span.row_block.matrix)
        .bytes(span.first * kRowBytes, span.blocks * kRowBytes);
  }

  // Returns, as panels, the K block from row k on of the i-th column block of a span.
  auto panels_of(const Span& span, int64_t i, int64_t k) {
    const Tensor& weight = *span.row_block.weight;
    if (!is_packed(weight)) {
      const Window codes = codes_of(span).bytes(i * kRowBytes, kRowBytes);
      return kernel_.pack(format_.decode(codes.rows(k, Format::kMostDepth)), k);
    }
    if (weight.packed_format() != product_.format) unreachable_dtype();
    const int64_t block = span.row_block.matrix * column_blocks_ + span.first + i;
    const int64_t size = packed_block_size(depth_, Format::kBits);
    return format_.decode(weight.data<int32_t>() + block * size, depth_, k);
  }

  // Finishes one column block after another, each down all of K.
  void multiply_down(const Span& span) {
    Sum* sums = sums_.get<Sum>(product_.height * kBlockWidth);
    for (int64_t i = 0; i < span.blocks; ++i) {
      AlongPanels ahead;
      kernel_.start(sums);
      for (int64_t k = 0; k < depth_; k += Format::kMostDepth) {
        kernel_.multiply(panels_of(span, i, k), sums, ahead);
      }
      epilogue_.write(sums, span.row_block, (span.first + i) * kBlockWidth);
    }
  }

  // Going down a column block of a row-major weight would use one line of each page. So each K
  // block is finished across the whole span before the next, and all the span's sums wait in the
  // cache.
  void multiply_across(const Span& span, const Window& after) {
    const Window codes = codes_of(span);
    const int64_t size = span.row_block.rows * kBlockWidth;
    Sum* sums =
        sums_.get<Sum>(product_.height * kBlockWidth * std::min(column_blocks_, kMostBlocks));
    for (int64_t i = 0; i < span.blocks; ++i) kernel_.start(sums + i * size);
    for (int64_t k = 0; k < depth_; k += kBlockDepth) {
      const Window k_block = codes.rows(k, kBlockDepth);
      const int64_t next = k + kBlockDepth;
      ThroughKBlock ahead(next < depth_ ? codes.rows(next, kBlockDepth) : after,
                          kernel_.passes() * (Kernel::kWeightBits / Format::kBits));
      for (int64_t i = 0; i < span.blocks; ++i) {
        const auto values = format_.decode(k_block.bytes(i * kRowBytes, kRowBytes));
        if (kernel_.reads_in_place(values)) {
          kernel_.multiply_in_place(values, k, sums + i * size, ahead);
        } else {
          kernel_.multiply(kernel_.pack(values, k), sums + i * size, ahead);
        }
      }
    }
    for (int64_t i = 0; i < span.blocks; ++i) {
      epilogue_.write(sums + i * size, span.row_block, (span.first + i) * kBlockWidth);
    }
  }

  const Product& product_;
  int64_t depth_;
  int64_t column_blocks_;
  Format format_;
  Kernel kernel_;
  Epilogue epilogue_;
  Buffer sums_;
};

}  // namespace

// Computes the tiles [first, last) of a product.
void multiply_tiles(const Product& product, int64_t first, int64_t last) {
  visit_format(product.format, [&]<class Format>(Format) {
    if (cpu::has_dot_product(kIsa)) {
      return Multiplier<Int8Kernel<QuadDot>, Format>(product).run(first, last);
    }
    Multiplier<Int8Kernel<PairDot>, Format>(product).run(first, last);
  });
}

// Packs one column block of a weight, down all of K.
void pack_column_block(DType format, const Window& codes, int32_t* packed) {
  visit_format(format, [&](auto decoder) { decoder.pack(codes, packed); });
}

}  // namespace gemm
FOOTHILL_END_TARGET
