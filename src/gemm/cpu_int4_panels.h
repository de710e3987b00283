// The decoder of int4 weights in front of the int8 micro-kernel. It makes panels (see packing.h)
// with a code in the low nibble of each byte, which is what NibbleDot reads.
//
// The two codes of a byte are parted by one shift, and so are not put back in order. If they are
// packed along N, the panels hold a column block's even columns and then its odd ones. If along K,
// each eight rows make a quad of the even ones and a quad of the odd ones.
#pragma once

#include "gemm/cpu_panels.h"
#include "gemm/cpu_transpose.h"

FOOTHILL_BEGIN_TARGET
namespace gemm {

// Decodes whole quads of rows, each of kBlockWidth codes.
FOOTHILL_LOOP void int4_panels_of_rows(Window rows, int32_t* panels) {
  constexpr int64_t kBytes = kBlockWidth / 2;
  const int64_t quads = rows.depth / 4;
  const int64_t pitch = rows.row_stride;
  for (int64_t quad = 0; quad < quads; ++quad, panels += kPanelWidth) {
    const std::uint8_t* top = rows.data + 4 * quad * pitch;
    const auto part = [&](int64_t byte, I32 both) {
      store(panels + column_offset(byte, quads), both, Full());
      store(panels + column_offset(kBytes + byte, quads), both >> 4, Full());
    };
    if constexpr (4 * kLanes <= kBytes) {
      for (int64_t byte = 0; byte < kBytes; byte += 4 * kLanes) {
        I32 made[4];
        interleave_bytes(top + byte, pitch, made);
        unrolled<4>([&](int v) { part(byte + v * kLanes, made[v]); });
      }
    } else {
      for (int64_t byte = 0; byte < kBytes; byte += kLanes) {
        const auto row = [&](int k) { return load(top + k * pitch + byte, Full()) << 8 * k; };
        part(byte, row(0) | row(1) | row(2) | row(3));
      }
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
        store(to + 2 * (word + i) * kPanelWidth, square[i], Full());
        store(to + (2 * (word + i) + 1) * kPanelWidth, square[i] >> 4, Full());
      });
    }
  }
}

}  // namespace gemm
FOOTHILL_END_TARGET
