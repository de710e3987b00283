// A band of x meets one strip of a weight after another. Their sums are made in registers, a few
// rows and vectors at a time, and pass through the epilogue while still in the cache.
#include "cpu/dispatch.h"
#include "ops/matmul/cpu_block.h"
#include "ops/matmul/cpu_epilogue.h"

FOOTHILL_BEGIN_TARGET
namespace matmul {

void pack_strip(const ops::matmul::Window& w, int32_t* packed);

namespace {

using namespace ops::matmul;

// Asks for a packed weight a little before it is needed.
struct AlongPanels {
  void operator()(const void* line) const { prefetch(line, 1024); }
};

// Walks through the next slab in the order of memory while this one is multiplied, at the pace that
// ends both together.
class ThroughSlab {
 public:
  ThroughSlab(const Window& next, int64_t passes)
      : at_(next.data),
        row_end_(at_ + next.width),
        pitch_(next.row_stride),
        width_(next.width),
        step_(next.depth > 0 ? ceil_div(kLineBytes, passes) : 0) {}

  void operator()(const void* /*line*/) {
    prefetch_for_later(at_);
    at_ += step_;
    if (at_ < row_end_) return;
    at_ += pitch_ - width_;
    row_end_ += pitch_;
  }

 private:
  static constexpr int64_t kLineBytes = 4 * kPanelWidth;

  const std::uint8_t* at_;
  const std::uint8_t* row_end_;
  int64_t pitch_;
  int64_t width_;
  int64_t step_;
};

template <class Dot>
class Multiplier {
 public:
  explicit Multiplier(const Product& product)
      : product_(product),
        depth_(product.x.shape()[-1]),
        strips_(strips_of(product.y.shape()[-1])),
        block_(product.x, product.height),
        epilogue_(product.y, product.scaling) {}

  void run(int64_t first, int64_t last) {
    for (int64_t tile = first; tile < last;) {
      const Span span = span_at(tile, last);
      if (tile == first || span.first == 0) block_.read(span.band.x_row, span.band.rows);
      tile += span.strips;
      if (is_row_major(*span.band.weight)) {
        multiply_slabs(span, tile < last ? window_of(span_at(tile, last)) : Window{});
      } else {
        multiply_strips(span);
      }
    }
  }

 private:
  // Two slabs take half a megabyte of the second-level cache. Shallower ones reload the sums more.
  static constexpr int64_t kSlabDepth = 128;
  static constexpr int64_t kMostStrips = 32;

  // Neighbouring strips of one band.
  struct Span {
    Band band;
    int64_t first;
    int64_t strips;
  };

  static bool is_packed(const Tensor& weight) { return weight.layout() == Tensor::Layout::kPacked; }
  static bool is_row_major(const Tensor& w) { return !is_packed(w) && w.stride(-1) == 1; }

  Span span_at(int64_t tile, int64_t last) const {
    const int64_t first = tile % strips_;
    return {product_.band(tile / strips_), first,
            std::min({strips_ - first, last - tile, kMostStrips})};
  }

  Window window_of(const Span& span) const {
    return ops::matmul::window_of(*span.band.weight, span.band.matrix)
        .part(0, depth_, span.first * kStripWidth, span.strips * kStripWidth);
  }

  // One strip after another, each down all of K.
  void multiply_strips(const Span& span) {
    const Tensor& weight = *span.band.weight;
    const int64_t size = strip_size(depth_);
    auto* sums = sums_.get<int32_t>(product_.height * kStripWidth);
    for (int64_t i = 0; i < span.strips; ++i) {
      const int64_t strip = span.first + i;
      int32_t* packed = is_packed(weight)
                            ? weight.data<int32_t>() + (span.band.matrix * strips_ + strip) * size
                            : packed_.get<int32_t>(size);
      if (!is_packed(weight)) pack_strip(window_of(span).strip(i), packed);
      AlongPanels ahead;
      block_.start(sums);
      block_.multiply({packed, 0, quads_of(depth_)}, sums, ahead);
      epilogue_.write(sums, span.band, strip * kStripWidth);
    }
  }

  // Going down a strip would use one line of each page. So a slab of whole rows is finished before
  // the next, and the sums of all its strips wait in the cache.
  void multiply_slabs(const Span& span, const Window& after) {
    const Window w = window_of(span);
    const int64_t size = span.band.rows * kStripWidth;
    auto* sums = sums_.get<int32_t>(product_.height * kStripWidth * std::min(strips_, kMostStrips));
    auto* packed = packed_.get<int32_t>(strip_size(kSlabDepth));
    for (int64_t i = 0; i < span.strips; ++i) block_.start(sums + i * size);
    for (int64_t k = 0; k < depth_; k += kSlabDepth) {
      const Window slab = w.part(k, kSlabDepth, 0, w.width);
      const int64_t next = k + kSlabDepth;
      ThroughSlab ahead(next < depth_ ? w.part(next, kSlabDepth, 0, w.width) : after,
                        block_.passes());
      for (int64_t i = 0; i < span.strips; ++i) {
        const Window strip = slab.strip(i);
        if (block_.is_thin() && strip.width == kStripWidth && strip.depth % 4 == 0) {
          block_.multiply_in_place(strip, k / 4, sums + i * size, ahead);
        } else {
          pack_strip(strip, packed);
          block_.multiply({packed, k / 4, quads_of(slab.depth)}, sums + i * size, ahead);
        }
      }
    }
    for (int64_t i = 0; i < span.strips; ++i) {
      epilogue_.write(sums + i * size, span.band, (span.first + i) * kStripWidth);
    }
  }

  const Product& product_;
  int64_t depth_;
  int64_t strips_;
  Block<Dot> block_;
  Epilogue epilogue_;
  Buffer sums_;
  Buffer packed_;
};

}  // namespace

void multiply_tiles(const Product& product, int64_t first, int64_t last) {
  if (cpu::has_dot_product(kIsa)) return Multiplier<QuadDot>(product).run(first, last);
  Multiplier<PairDot>(product).run(first, last);
}

}  // namespace matmul
FOOTHILL_END_TARGET
