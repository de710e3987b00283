#include "gemm/cpu_panels.h"

#include <cstring>

#include "gemm/cpu_transpose.h"
#include "gemm/dot.h"

FOOTHILL_BEGIN_TARGET
namespace gemm {
namespace {

// Packs the whole quads of a window whose rows are contiguous, by interleaving four rows.
void pack_rows(Window w, int32_t* packed) {
  const int64_t quads = quads_of(w.depth);
  const std::uint8_t* row = w.data;
  for (int64_t quad = 0; quad < w.depth / 4;
       ++quad, row += 4 * w.row_stride, packed += kPanelWidth) {
    if (w.width == kBlockWidth) {
      for (int64_t column = 0; column < kBlockWidth; column += 4 * kLanes) {
        I32 made[4];
        interleave_bytes(row + column, w.row_stride, made);
        unrolled<4>([&](int v) {
          store(packed + column_offset(column + v * kLanes, quads), raised(made[v]), Full());
        });
      }
      continue;
    }
    for_each_vector(w.width, [&](int64_t column, auto count) {
      const auto byte = [&](int k) {
        return load(row + k * w.row_stride + column, count) << 8 * k;
      };
      store(packed + column_offset(column, quads), raised(byte(0) | byte(1) | byte(2) | byte(3)),
            Full());
    });
  }
}

// Packs the first `count` quads of contiguous columns, where they lie ready made, by transposing
// squares. It leaves out the last columns if they do not fill a vector.
FOOTHILL_LOOP void pack_columns(Window w, int64_t count, int32_t* packed) {
  for (int64_t column = 0; column + kLanes <= w.width; column += kLanes) {
    const std::uint8_t* from = w.data + column * w.column_stride;
    int32_t* to = packed + column_offset(column, quads_of(w.depth));
    for (int64_t next = 0; next < count; next += kLanes) {
      const int64_t quad = std::min(next, count - kLanes);  // The last square overlaps.
      I32 square[kLanes];
      unrolled<kLanes>([&](int i) {
        const std::uint8_t* quads = from + i * w.column_stride + 4 * quad;
        prefetch_for_later(quads, kLanes * w.column_stride);
        square[i] = raised(load_words(quads));
      });
      transpose(square);
      unrolled<kLanes>([&](int i) { store(to + (quad + i) * kPanelWidth, square[i], Full()); });
    }
  }
}

// Packs a byte at a time from a given corner on, which serves any strides and the edges.
void pack_bytes(const Window& w, int64_t first_row, int64_t first_column, int32_t* packed) {
  for (int64_t k = first_row; k < w.depth; ++k) {
    for (int64_t column = first_column; column < w.width; ++column) {
      int32_t* quad = packed + column_offset(column, quads_of(w.depth)) + k / 4 * kPanelWidth;
      reinterpret_cast<std::uint8_t*>(quad)[k % 4] =
          w.data[k * w.row_stride + column * w.column_stride] ^ static_cast<std::uint8_t>(kRaise);
    }
  }
}

}  // namespace

void pack_panels(const Window& w, int32_t* packed) {
  if (w.depth == 0) return;
  if (w.width < kBlockWidth || w.depth % 4 != 0) {
    std::memset(packed, 0, 4 * packed_block_size(w.depth));
  }

  const int64_t whole = w.depth / 4;
  if (w.column_stride == 1) {
    pack_rows(w, packed);
    pack_bytes(w, 4 * whole, 0, packed);
  } else if (w.row_stride == 1 && whole >= kLanes) {
    pack_columns(w, whole, packed);
    pack_bytes(w, 0, w.width / kLanes * kLanes, packed);
    pack_bytes(w, 4 * whole, 0, packed);
  } else {
    pack_bytes(w, 0, 0, packed);
  }
}

}  // namespace gemm
FOOTHILL_END_TARGET
