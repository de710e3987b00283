// Strided copies are bound by memory, so the 16-byte vectors that every target has will do.
#include "cpu/copy.h"

#include <array>
#include <cstring>
#include <utility>

#include "core/memory.h"

namespace foothill::cpu {
namespace {

constexpr int64_t kRowsAhead = 24;

// Copies `rows` dense rows of `bytes` each. A row of kPiece to 2 * kPiece bytes is one move, or two
// that overlap.
template <int64_t kPiece = 1>
void copy_rows(Lattice to, Lattice from, int64_t rows, int64_t bytes) {
  if constexpr (kPiece > 4 * kCacheLine) {
    for (int64_t row = 0; row < rows; ++row) std::memcpy(to.at(row, 0), from.at(row, 0), bytes);
  } else if (bytes >= 2 * kPiece) {
    copy_rows<2 * kPiece>(to, from, rows, bytes);
  } else {
#pragma GCC unroll 4
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t i = 0; kPiece >= kCacheLine / 2 && i < 2 * kPiece; i += kCacheLine) {
        __builtin_prefetch(from.at(row + kRowsAhead, 0) + i);
      }
      std::memcpy(to.at(row, 0), from.at(row, 0), kPiece);
      if (bytes == kPiece) continue;
      std::memcpy(to.at(row, 0) + bytes - kPiece, from.at(row, 0) + bytes - kPiece, kPiece);
    }
  }
}

template <int64_t kBytes>
using Step = std::integral_constant<int64_t, kBytes>;

template <class T>
void copy_singly(Lattice to, Lattice from, int64_t rows, int64_t columns) {
  constexpr int64_t kSize = sizeof(T);
  const auto loop = [&](auto to_step, auto from_step) {
    for (int64_t row = 0; row < rows; ++row) {
      std::byte* __restrict target = to.at(row, 0);
      const std::byte* __restrict source = from.at(row, 0);
#pragma GCC unroll 4
      for (int64_t i = 0; i < columns; ++i) {
        std::memcpy(target + i * to_step, source + i * from_step, kSize);
      }
    }
  };
  // A broadcast and every other element have their steps spelled out, for the compiler to
  // vectorise.
  if (to.column_step == kSize && from.column_step == 0) return loop(Step<kSize>(), Step<0>());
  if (to.column_step == kSize && from.column_step == 2 * kSize)
    return loop(Step<kSize>(), Step<2 * kSize>());
  loop(to.column_step, from.column_step);
}

template <class T>
struct Square {
  using Row [[gnu::vector_size(16)]] = T;
  static constexpr int kSide = 16 / sizeof(T);

  template <int kFirst, std::size_t... kLane>
  static Row zip(Row a, Row b, std::index_sequence<kLane...> /*lanes*/) {
    return __builtin_shufflevector(a, b, (kFirst + kLane / 2 + kLane % 2 * kSide)...);
  }

  // log2(kSide) perfect shuffles of the rows make a transpose.
  static void transpose(Lattice to, Lattice from) {
    Row rows[kSide];
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) std::memcpy(&rows[i], from.at(0, i), sizeof(Row));
#pragma GCC unroll 4
    for (int round = 1; round < kSide; round *= 2) {
      Row zipped[kSide];
#pragma GCC unroll 8
      for (int i = 0; i < kSide / 2; ++i) {
        constexpr std::make_index_sequence<kSide> kLanes;
        zipped[2 * i] = zip<0>(rows[i], rows[i + kSide / 2], kLanes);
        zipped[2 * i + 1] = zip<kSide / 2>(rows[i], rows[i + kSide / 2], kLanes);
      }
#pragma GCC unroll 16
      for (int i = 0; i < kSide; ++i) rows[i] = zipped[i];
    }
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) std::memcpy(to.at(i, 0), &rows[i], sizeof(Row));
  }
};

// Copies a matrix of dense columns to one of dense rows. Each cache line of either is finished
// before the cache can lose it.
template <class T>
void transpose(Lattice to, Lattice from, int64_t rows, int64_t columns) {
  constexpr int64_t kSide = Square<T>::kSide;
  constexpr int64_t kLine = kCacheLine / sizeof(T);
  const int64_t height = rows / kSide * kSide;
  const int64_t width = columns / kSide * kSide;
  for (int64_t left = 0; left < width; left += kLine) {
    const int64_t right = std::min(left + kLine, width);
    for (int64_t row = 0; row < height; row += kSide) {
      for (int64_t column = left; column < right; column += kSide) {
        // No hardware prefetcher follows a step this long. Each pass fetches a quarter of the
        // lines.
        for (int64_t i = row / kSide % 4; i < kSide; i += 4) {
          __builtin_prefetch(from.at(row, column + i + 2 * kLine), 0, 2);
        }
        Square<T>::transpose(to.from(row, column), from.from(row, column));
      }
    }
  }
  copy_singly<T>(to.from(0, width).transposed(), from.from(0, width).transposed(), columns - width,
                 height);
  copy_singly<T>(to.from(height, 0), from.from(height, 0), rows - height, columns);
}

template <class T>
void copy_as(Lattice to, Lattice from, int64_t rows, int64_t columns) {
  constexpr int64_t kSize = sizeof(T);
  if (to.column_step == kSize && from.column_step == kSize) {
    copy_rows(to, from, rows, columns * kSize);
  } else if (rows > 1 && to.column_step == kSize && from.row_step == kSize) {
    transpose<T>(to, from, rows, columns);
  } else if (rows > 1 && to.row_step == kSize && from.column_step == kSize) {
    transpose<T>(to.transposed(), from.transposed(), columns, rows);
  } else {
    copy_singly<T>(to, from, rows, columns);
  }
}

}  // namespace

void copy(Lattice to, Lattice from, int64_t rows, int64_t columns, int64_t item_size) {
  if (columns == 0) return;
  const auto loop = item_size == 1   ? copy_as<std::uint8_t>
                    : item_size == 2 ? copy_as<std::uint16_t>
                    : item_size == 4 ? copy_as<std::uint32_t>
                                     : copy_as<std::uint64_t>;
  loop(to, from, rows, columns);
}

void split_halves(const void* from, int64_t rows, int64_t width, int64_t item_size, void* to) {
  const int64_t bytes = width * item_size;
  for (const int64_t half : {0, 1}) {
    copy_rows(Lattice(to, bytes, 1).from(half * rows, 0),
              Lattice(from, 2 * bytes, 1).from(0, half * bytes), rows, bytes);
  }
}

}  // namespace foothill::cpu
