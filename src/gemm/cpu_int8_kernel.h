// The int8 micro-kernel: the inner loops, which make sums in registers.
#pragma once

#include "cpu/stages.h"
#include "gemm/cpu_panels.h"
#include "gemm/cpu_transpose.h"
#include "gemm/dot.h"

FOOTHILL_BEGIN_TARGET
namespace gemm {

// This many vector registers hold sums, of up to kMostRows rows. So few rows as kThinRows leave
// registers to spare, in which weights can be rearranged.
inline constexpr int kSums = kLanes == 16 ? 24 : kLanes == 4 ? 16 : 8;
inline constexpr int kMostRows = kLanes == 16 ? 6 : 4;
inline constexpr int kThinRows = std::min(kSums / 4, 4);
inline constexpr int kMostRowsByColumns = 5 * kThinRows;
// AVX2 has too few registers to gain by packing a row-major weight while it multiplies.
inline constexpr bool kPacksInFirstPass = kLanes != 8;

// Holds one row block of x as the operands of Dot, [row][part][quad], and multiplies it by int8
// weights. `sums` is always [rows][kBlockWidth], and k, a multiple of 4, is a K block's first row.
template <class Dot>
class Int8Kernel {
 public:
  // Makes room for `capacity` rows of x.
  Int8Kernel(int64_t depth, int64_t capacity)
      : depth_(depth),
        // An odd number of cache lines, so that rows do not compete for a set.
        plane_((ceil_div(quads_of(depth), kPanelWidth) | 1) * kPanelWidth),
        values_(buffer_.get<int32_t>(capacity * (Dot::kParts * plane_ + 1))),
        excess_(values_ + capacity * Dot::kParts * plane_) {}

  // Takes a row block, each row of which row_at(row) returns as dense int8.
  template <class RowAt>
  FOOTHILL_LOOP void read(int64_t rows, const RowAt& row_at) {
    rows_ = rows;
    const int64_t depth = depth_;
    const int64_t plane = plane_;
    for (int64_t row = 0; row < rows; ++row) {
      const std::int8_t* x = depth > 0 ? row_at(row) : nullptr;
      int32_t* values = values_ + row * Dot::kParts * plane;
      I32 excess = 0;
      const auto take = [&](int64_t k, I32 quads) {
        unrolled<Dot::kParts>([&](int part) {
          excess =
              excess + Dot::accumulate(0, Dot::weight(raised(0), part), Dot::value(quads, part));
          store(values + part * plane + k / 4, Dot::value(quads, part), Full());
        });
      };
      int64_t k = 0;
      for (; k + 4 * kLanes <= depth; k += 4 * kLanes) take(k, load_words(x + k));
      if (k < depth) take(k, load_words(x + k, Partial{depth - k}));
      excess_[row] = sum_of_lanes(excess);
    }
  }

  // Sets the sums to what they must be before the first K block.
  void start(int32_t* sums) const {
    for (int64_t row = 0; row < rows_; ++row, sums += kBlockWidth) {
      for (int64_t i = 0; i < kBlockWidth; i += kLanes) store(sums + i, I32(-excess_[row]), Full());
    }
  }

  // Packs a K block of a column block into panels, which are valid until the next call.
  Panels pack(const Window& w, int64_t k) {
    auto* packed = panels_.get<int32_t>(packed_block_size(w.depth));
    pack_panels(w, packed);
    return {packed, k / 4, quads_of(w.depth), w.width};
  }

  // Adds the product with a K block to the sums, kRows at a time and then all that are left. Each
  // pass calls ahead(line) for every cache line of w.
  template <int kRows = kMostRows, class Ahead>
  void multiply(Panels w, int32_t* sums, Ahead& ahead, int64_t row = 0) const {
    constexpr int kVectors = kSums / kRows >= 4 ? 4 : 2;
    for (; row + kRows <= rows_; row += kRows) {
      for (int64_t column = 0; column < w.width; column += kVectors * kLanes) {
        // A narrow weight would leave most of the longest vectors idle.
        if constexpr (kLanes == 16) {
          if (w.width <= 2 * kLanes) {
            multiply_panels<kRows, 2>(w, row, column, sums, ahead);
            continue;
          }
        }
        multiply_panels<kRows, kVectors>(w, row, column, sums, ahead);
      }
    }
    if constexpr (kRows > 1) multiply<kRows - 1>(w, sums, ahead, row);
  }

  // Returns how many columns of a row-major K block are best read in place, which takes whole quads
  // of whole column blocks.
  int64_t width_read_in_place(const Window& w) const {
    return w.depth % 4 == 0 && begins_in_place() ? w.width / kBlockWidth * kBlockWidth : 0;
  }

  // Does what `multiply` does for those column blocks, whose sums follow one another. The first
  // pass interleaves rows in registers, and if there are more passes, leaves them panels. So memory
  // is never idle while a block is packed.
  template <int kRows = kThinRows, class Ahead>
  void multiply_in_place(const Window& w, int64_t k, int32_t* sums, Ahead& ahead) {
    if constexpr (kRows > 1) {
      if (rows_ < kRows) return multiply_in_place<kRows - 1>(w, k, sums, ahead);
    }
    if (rows_ == kRows) return interleave<kRows>(w, k, sums, ahead, [](auto...) {});
    if constexpr (kRows == kThinRows && kPacksInFirstPass) {
      const int64_t count = w.depth / 4;
      auto* packed = panels_.get<int32_t>(packed_block_size(w.depth));
      const auto keep = [=](int64_t column, int64_t quad, I32 quads) {
        store(packed + column_offset(column, count) + quad * kPanelWidth, quads, Full());
      };
      for (int64_t left = 0; left < w.width; left += kBlockWidth, sums += rows_ * kBlockWidth) {
        interleave<kRows>(w.bytes(left, kBlockWidth), k, sums, ahead, keep);
        multiply({packed, k / 4, count}, sums, ahead, kRows);
      }
    }
  }

  // Returns how many rows of a column block are best multiplied by `multiply_columns`: those that
  // fill vectors, if its columns are contiguous and x has too few rows to pay for packing them.
  int64_t depth_read_by_columns(const Window& w) const {
    const bool suits = w.row_stride == 1 && w.width == kBlockWidth && rows_ <= kMostRowsByColumns;
    return suits ? w.depth / (4 * kLanes) * (4 * kLanes) : 0;
  }

  // Does what `multiply` does for such rows, as dot products of rows of x and columns of w.
  void multiply_columns(const Window& w, int32_t* sums) const {
    for (int64_t column = 0; column < kBlockWidth; column += 4) {
      dot_rows(w.bytes(column, 4), sums + column);
    }
  }

  // These return how many times the rows that are held go through each K block.
  int64_t passes() const { return ceil_div(rows_, kMostRows); }
  int64_t passes_by_rows() const {
    if (!begins_in_place()) return passes();
    return 1 + ceil_div(std::max<int64_t>(rows_ - kThinRows, 0), kMostRows);
  }

  // Adds `count` quads of K to the sums of kRows rows by kVectors vectors of columns, whose weights
  // read(quad, quads, ahead) fetches.
  template <int kRows, int kVectors, class Ahead, class Read>
  [[gnu::noinline, gnu::flatten]] void multiply_tile(int64_t row, int64_t first_quad, int64_t count,
                                                     int32_t* sums, Ahead& shared_ahead,
                                                     const Read& read) const {
    Ahead ahead = shared_ahead;  // in registers
    add_to_tile<kRows, kVectors>(row, first_quad, count, sums, ahead, read);
    shared_ahead = ahead;
  }

 private:
  bool begins_in_place() const { return kPacksInFirstPass || rows_ <= kThinRows; }

  template <int kRows, int kVectors, class Ahead, class Read>
  FOOTHILL_LANE void add_to_tile(int64_t row, int64_t first_quad, int64_t count, int32_t* sums,
                                 Ahead& ahead, Read read) const {
    const int32_t* x = values_ + row * Dot::kParts * plane_ + first_quad;
    sums += row * kBlockWidth;
    I32 sum[kRows][kVectors];
    const auto for_each_sum = [&](const auto& body) {
      unrolled<kRows>([&](int r) {
        unrolled<kVectors>([&](int v) { body(sum[r][v], sums + r * kBlockWidth + v * kLanes); });
      });
    };
    const auto add_quads = [&](int64_t begin, int64_t end) {
      for (int64_t quad = begin; quad < end; ++quad, ++x) {
        I32 quads[kVectors];
        read(quad, quads, ahead);
        unrolled<Dot::kParts>([&](int part) {
          I32 weights[kVectors];
          unrolled<kVectors>([&](int v) { weights[v] = Dot::weight(quads[v], part); });
          unrolled<kRows>([&](int r) {
            const I32 value = x[(r * Dot::kParts + part) * plane_];
            unrolled<kVectors>(
                [&](int v) { sum[r][v] = Dot::accumulate(sum[r][v], weights[v], value); });
          });
        });
      }
    };
    if constexpr (NarrowDot<Dot>) {
      for (int64_t quad = 0; quad < count; quad += Dot::kRun) {
        for_each_sum([](I32& narrow, int32_t* /*place*/) { narrow = 0; });
        add_quads(quad, std::min(quad + Dot::kRun, count));
        for_each_sum([](I32 narrow, int32_t* place) {
          store(place, load(place, Full()) + Dot::widen(narrow), Full());
        });
      }
    } else {
      for_each_sum([](I32& wide, int32_t* place) { wide = load(place, Full()); });
      add_quads(0, count);
      for_each_sum([](I32 wide, int32_t* place) { store(place, wide, Full()); });
    }
  }

  // Makes the first pass of multiply_in_place, and calls keep(column, quad, quads) for each vector.
  template <int kRows, class Ahead, class Keep>
  [[gnu::noinline, gnu::flatten]] void interleave(const Window& w, int64_t k, int32_t* sums,
                                                  Ahead& shared_ahead, Keep keep) const {
    // AVX2 takes whole cache lines too: rows a page apart evict each other before a second visit.
    constexpr int kVectors = kLanes == 8 ? 8 : 4;
    Ahead ahead = shared_ahead;
    const int64_t pitch = w.row_stride;
    for (int64_t left = 0; left < w.width; left += kVectors * kLanes) {
      const int64_t column = left % kBlockWidth;
      const auto read = [=, top = w.data + left](int64_t quad, I32* quads, Ahead& next) {
        const std::uint8_t* rows = top + 4 * quad * pitch;
        unrolled<ceil_div(kVectors * kLanes, kPanelWidth)>([&](int) { next(rows); });
        unrolled<kVectors / 4>(
            [&](int i) { interleave_bytes(rows + 4 * i * kLanes, pitch, quads + 4 * i); });
        unrolled<kVectors>([&](int v) {
          quads[v] = raised(quads[v]);
          keep(column + v * kLanes, quad, quads[v]);
        });
      };
      int32_t* tile = sums + (left - column) * rows_ + column;
      add_to_tile<kRows, kVectors>(0, k / 4, w.depth / 4, tile, ahead, read);
    }
    shared_ahead = ahead;
  }

  template <int kRows, int kVectors, class Ahead>
  void multiply_panels(Panels w, int64_t row, int64_t column, int32_t* sums, Ahead& ahead) const {
    const int32_t* panel = w.data + column_offset(column, w.count);
    const auto read = [panel, count = w.count](int64_t quad, I32* quads, Ahead& next) {
      unrolled<kVectors>([&](int v) {
        const int32_t* line = panel + quad * kPanelWidth + column_offset(v * kLanes, count);
        if (v * kLanes % kPanelWidth == 0) next(line);
        quads[v] = load(line, Full());
      });
    };
    multiply_tile<kRows, kVectors>(row, w.first, w.count, sums + column, ahead, read);
  }

  // Multiplies the rows from `row` on by four columns, kRows at a time and what is left by halves.
  // Lanes run along K, so each sum takes a whole vector until the end.
  template <int kRows = kThinRows>
  FOOTHILL_LOOP void dot_rows(const Window& w, int32_t* sums, int64_t row = 0) const {
    for (; row + kRows <= rows_; row += kRows) {
      const int32_t* x = values_ + row * Dot::kParts * plane_;
      I32 sum[kRows][4];
      unrolled<kRows>([&](int r) { unrolled<4>([&](int c) { sum[r][c] = 0; }); });
      for (int64_t k = 0; k < w.depth; k += 4 * kLanes, x += kLanes) {
        unrolled<4>([&](int c) {
          const std::uint8_t* column = w.data + c * w.column_stride + k;
          if (row == 0) prefetch(column, 4 * w.column_stride);
          const I32 quads = raised(load_words(column));
          unrolled<Dot::kParts>([&](int part) {
            const I32 weights = Dot::weight(quads, part);
            unrolled<kRows>([&](int r) {
              const I32 values = load(x + (r * Dot::kParts + part) * plane_, Full());
              sum[r][c] = Dot::accumulate(sum[r][c], weights, values);
            });
          });
        });
      }
      unrolled<kRows>([&](int r) { add_sums_of_lanes(sum[r], sums + (row + r) * kBlockWidth); });
    }
    if constexpr (kRows > 1) dot_rows<kRows / 2>(w, sums, row);
  }

  int64_t depth_;
  int64_t plane_;
  int64_t rows_ = 0;
  Buffer buffer_;
  int32_t* values_;
  int32_t* excess_;  // per row, what Dot adds to every sum
  Buffer panels_;
};

}  // namespace gemm
FOOTHILL_END_TARGET
