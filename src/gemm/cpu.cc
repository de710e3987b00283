// The order of work in the int8 product. A row block of x meets one column block of a weight after
// another. A micro-kernel makes the sums, and those pass through the epilogue while still in the
// cache.
#include "cpu/dispatch.h"
#include "gemm/cpu_epilogue.h"
#include "gemm/cpu_int8_kernel.h"
#include "gemm/cpu_prefetch.h"

FOOTHILL_BEGIN_TARGET
namespace gemm {
namespace {

using foothill::gemm::column_blocks_of;
using foothill::gemm::Product;
using foothill::gemm::window_of;

// A micro-kernel calls one of these for each cache line of weights that it reads. They are
// local to this file so that its inner loops are too, which lets GCC give those more registers.

// Asks for a packed weight a little before it is needed.
struct AlongPanels {
  void operator()(const void* line) const { prefetch(line, 1024); }
};

// With many passes over a packed column block, each asks for its share of the next.
struct ThroughNextBlock {
  void operator()(const void* /*line*/) { prefetch_for_later(next, done += step); }

  const void* next;
  int64_t step;
  int64_t done = 0;
};

struct ThroughKBlock : ThroughWindow {
  using ThroughWindow::ThroughWindow;
};

// Computes tiles on one thread.
template <class Dot>
class Multiplier {
 public:
  explicit Multiplier(const Product& product)
      : product_(product),
        depth_(product.x.shape()[-1]),
        columns_(product.y.shape()[-1]),
        column_blocks_(column_blocks_of(columns_)),
        x_(product.x),
        kernel_(depth_, product.height),
        epilogue_(product.y, product.scaling) {}

  void run(int64_t first, int64_t last) {
    for (int64_t tile = first; tile < last;) {
      const Span span = span_at(tile, last);
      if (tile == first || span.first == 0) read(span.row_block);
      tile += span.blocks;
      if (is_row_major(*span.row_block.weight)) {
        multiply_across(span, tile < last ? weights_of(span_at(tile, last)) : Window{});
      } else {
        multiply_down(span);
      }
    }
  }

 private:
  // A K block of a span of a row-major weight has this many bytes, so that it and the next lie in
  // the second-level cache.
  static constexpr int64_t kBlockBytes = 128 << 10;

  // Returns KC. A few rows are bound by memory, which is read fastest in long runs. Many rows have
  // many sums, which are loaded again for each K block.
  static int64_t block_depth(int64_t rows) {
    if (rows <= kThinRows) return 16;
    return std::clamp<int64_t>(std::bit_ceil<std::uint64_t>(4 * rows), 32, 512);
  }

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
    const RowBlock block = product_.row_block(tile / column_blocks_);
    const int64_t most = kBlockBytes / kBlockWidth / block_depth(block.rows);
    return {block, first, std::min({column_blocks_ - first, last - tile, most})};
  }

  static Window weights_of(const Span& span) {
    return window_of(*span.row_block.weight, span.row_block.matrix)
        .bytes(span.first * kBlockWidth, span.blocks * kBlockWidth);
  }

  void read(const RowBlock& block) {
    kernel_.read(block.rows, [&](int64_t row) {
      return x_.read<std::int8_t>((block.x_row + row) * depth_, depth_);
    });
  }

  // Adds the product with the i-th column block of a span to the sums.
  void multiply_block(const Span& span, int64_t i, int32_t* sums) {
    AlongPanels ahead;
    if (const Tensor& weight = *span.row_block.weight; is_packed(weight)) {
      const int64_t block = span.row_block.matrix * column_blocks_ + span.first + i;
      const int32_t* panels = weight.data<int32_t>() + block * packed_block_size(depth_);
      const int64_t width = std::min(columns_ - (span.first + i) * kBlockWidth, kBlockWidth);
      const Panels w{panels, 0, quads_of(depth_), width};
      if (kernel_.passes() <= 2) return kernel_.multiply(w, sums, ahead);
      ThroughNextBlock next{panels + packed_block_size(depth_),
                            ceil_div(kCacheLine, kernel_.passes())};
      return kernel_.multiply(w, sums, next);
    }
    const Window w = weights_of(span).bytes(i * kBlockWidth, kBlockWidth);
    const int64_t k = kernel_.depth_read_by_columns(w);
    if (k > 0) kernel_.multiply_columns(w.rows(0, k), sums);
    if (k < depth_) kernel_.multiply(kernel_.pack(w.rows(k, depth_), k), sums, ahead);
  }

  // Finishes one column block after another, each down all of K.
  void multiply_down(const Span& span) {
    auto* sums = sums_.get<int32_t>(product_.height * kBlockWidth);
    for (int64_t i = 0; i < span.blocks; ++i) {
      kernel_.start(sums);
      if (depth_ > 0) multiply_block(span, i, sums);
      epilogue_.write(sums, span.row_block, (span.first + i) * kBlockWidth);
    }
  }

  // Going down a column block of a row-major weight would use one line of each page. So each K
  // block is finished across the whole span before the next, and all the span's sums wait in the
  // cache.
  void multiply_across(const Span& span, const Window& after) {
    const Window weights = weights_of(span);
    const int64_t size = span.row_block.rows * kBlockWidth;
    const int64_t step = block_depth(span.row_block.rows);
    auto* sums = sums_.get<int32_t>(span.blocks * size);
    for (int64_t i = 0; i < span.blocks; ++i) kernel_.start(sums + i * size);
    for (int64_t k = 0; k < depth_; k += step) {
      const Window k_block = weights.rows(k, step);
      const int64_t next = k + step;
      ThroughKBlock ahead(next < depth_ ? weights.rows(next, step) : after,
                          kernel_.passes_by_rows());
      const int64_t width = kernel_.width_read_in_place(k_block);
      if (width > 0) kernel_.multiply_in_place(k_block.bytes(0, width), k, sums, ahead);
      for (int64_t i = width / kBlockWidth; i < span.blocks; ++i) {
        const Window values = k_block.bytes(i * kBlockWidth, kBlockWidth);
        kernel_.multiply(kernel_.pack(values, k), sums + i * size, ahead);
      }
    }
    for (int64_t i = 0; i < span.blocks; ++i) {
      epilogue_.write(sums + i * size, span.row_block, (span.first + i) * kBlockWidth);
    }
  }

  const Product& product_;
  int64_t depth_;
  int64_t columns_;
  int64_t column_blocks_;
  Reader x_;
  Int8Kernel<Dot> kernel_;
  Epilogue epilogue_;
  Buffer sums_;
};

}  // namespace

// Computes the tiles [first, last) of a product.
void multiply_tiles(const Product& product, int64_t first, int64_t last) {
  if (cpu::has_dot_product(kIsa)) return Multiplier<QuadDot>(product).run(first, last);
  Multiplier<PairDot>(product).run(first, last);
}

// Packs one column block of a weight, down all of K.
void pack_column_block(const Window& weight, int32_t* packed) { pack_panels(weight, packed); }

}  // namespace gemm
FOOTHILL_END_TARGET
