// The decoder of int4 weights in front of the int8 micro-kernel. It makes quads (see packing.h)
// with a code in the low nibble of each byte, raised to be unsigned, which is what NibbleDot reads.
//
// No shuffle is spent on order. Codes that are packed along N come out with a column block's
// columns permuted. Along K, each eight rows make a quad of the even ones and a quad of the odd
// ones.
#pragma once

#include "gemm/cpu_panels.h"
#include "gemm/cpu_transpose.h"

FOOTHILL_BEGIN_TARGET
namespace gemm {

inline constexpr int kRaisedBy = 8;

// Raises the two codes of each byte, and returns the low ones and the high ones.
FOOTHILL_LANE std::array<I32, 2> part_nibbles(I32 both) {
  const I32 raised = both ^ -0x77777778;  // 0x88888888
  return {raised, raised >> 4};
}

// Four rows are decoded a strip at a time, which makes this many vectors of quads.
inline constexpr int kStripVectors = kLanes == 4 || kLanes == 8 ? 8 : 2;
inline constexpr int64_t kStripWidth = kStripVectors * kLanes;

// Returns the column of a block whose quads come at a place in the decoded order.
constexpr int64_t column_at(int64_t place) {
  const int64_t vector = place % kStripWidth / kLanes;
  const int64_t lane = place % kLanes;
  const int64_t byte = kStripVectors == 2 ? lane : lane / 4 * 16 + vector / 2 * 4 + lane % 4;
  return place / kStripWidth * kStripWidth + 2 * byte + vector % 2;
}

FOOTHILL_LANE void decode_strip(const std::uint8_t* top, int64_t pitch, I32* quads) {
  I32 both[kStripVectors / 2];
  if constexpr (kStripVectors == 2) {
    const auto row = [&](int k) { return load(top + k * pitch, Full()) << 8 * k; };
    both[0] = row(0) | row(1) | row(2) | row(3);
  } else {
#ifdef FOOTHILL_HIGHWAY
    const auto row = [&](int k) { return load_words(top + k * pitch); };
    const auto zip = []<class T>(T, I32 a, I32 b) -> std::array<I32, 2> {
      const hn::ScalableTag<T> d;
      return {hn::BitCast(di, hn::InterleaveLower(d, hn::BitCast(d, a.v), hn::BitCast(d, b.v))),
              hn::BitCast(di, hn::InterleaveUpper(d, hn::BitCast(d, a.v), hn::BitCast(d, b.v)))};
    };
    const auto upper = zip(std::uint8_t(), row(0), row(1));
    const auto lower = zip(std::uint8_t(), row(2), row(3));
    unrolled<kStripVectors / 2>(
        [&](int i) { both[i] = zip(std::uint16_t(), upper[i / 2], lower[i / 2])[i % 2]; });
#endif
  }
  unrolled<kStripVectors>([&](int v) { quads[v] = part_nibbles(both[v / 2])[v % 2]; });
}

// Decodes whole quads of rows, each of kBlockWidth codes.
FOOTHILL_LOOP void int4_panels_of_rows(Window rows, int32_t* panels) {
  const int64_t count = rows.depth / 4;
  for (int64_t quad = 0; quad < count; ++quad, panels += kPanelWidth) {
    for (int64_t place = 0; place < kBlockWidth; place += kStripWidth) {
      I32 quads[kStripVectors];
      decode_strip(rows.data + 4 * quad * rows.row_stride + place / 2, rows.row_stride, quads);
      unrolled<kStripVectors>([&](int v) {
        store(panels + column_offset(place + v * kLanes, count), quads[v], Full());
      });
    }
  }
}

// Decodes the first `words` 32-bit words of kBlockWidth columns, each of which must be a whole
// number of vectors long.
FOOTHILL_LOOP void int4_panels_of_columns(Window columns, int64_t words, int32_t* panels) {
  for (int64_t column = 0; column < kBlockWidth; column += kLanes) {
    const std::uint8_t* from = columns.data + column * columns.row_stride;
    int32_t* to = panels + column_offset(column, 2 * words);
    for (int64_t word = 0; word < words; word += kLanes) {
      I32 square[kLanes];
      unrolled<kLanes>(
          [&](int i) { square[i] = load_words(from + i * columns.row_stride + 4 * word); });
      transpose(square);
      unrolled<kLanes>([&](int i) {
        if (word + i >= words) return;
        const auto [even, odd] = part_nibbles(square[i]);
        store(to + 2 * (word + i) * kPanelWidth, even, Full());
        store(to + (2 * (word + i) + 1) * kPanelWidth, odd, Full());
      });
    }
  }
}

}  // namespace gemm
FOOTHILL_END_TARGET
