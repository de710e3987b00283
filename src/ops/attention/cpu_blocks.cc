#include "ops/attention/cpu_blocks.h"

FOOTHILL_BEGIN_TARGET
namespace attention {
namespace {

// Up to this many rows, as in decoding, reading a block takes longer than multiplying by it.
constexpr int64_t kFewRows = 8;

// Transposes a square of vectors. The first two steps stay within 128-bit blocks, where shuffles
// are cheapest, and the others exchange blocks.
FOOTHILL_LOOP void transpose_square([[maybe_unused]] F32 (&square)[kLanes]) {
#ifdef FOOTHILL_HIGHWAY
  const hn::ScalableTag<double> dd;
  unrolled<kLanes / 4>([&](int block) {
    F32* rows = square + 4 * block;
    const auto zip = [&](auto a, auto b, F32* to) {
      to[0] = hn::BitCast(df, hn::InterleaveLower(dd, hn::BitCast(dd, a), hn::BitCast(dd, b)));
      to[1] = hn::BitCast(df, hn::InterleaveUpper(dd, hn::BitCast(dd, a), hn::BitCast(dd, b)));
    };
    const auto a = rows[0].v, b = rows[1].v, c = rows[2].v, d = rows[3].v;
    zip(hn::InterleaveLower(df, a, b), hn::InterleaveLower(df, c, d), rows);
    zip(hn::InterleaveUpper(df, a, b), hn::InterleaveUpper(df, c, d), rows + 2);
  });
#if HWY_MAX_BYTES >= 32
  unrolled<kLanes / 2>([&](int i) {
    const auto a = square[i].v, b = square[i + kLanes / 2].v;
    square[i] = hn::ConcatLowerLower(df, b, a);
    square[i + kLanes / 2] = hn::ConcatUpperUpper(df, b, a);
  });
#endif
#if HWY_MAX_BYTES == 64
  unrolled<8>([&](int i) {
    F32* rows = square + i / 4 * 8 + i % 4;
    const auto a = rows[0].v, b = rows[4].v;
    rows[0] = hn::OddEvenBlocks(hn::SwapAdjacentBlocks(b), a);
    rows[4] = hn::OddEvenBlocks(b, hn::SwapAdjacentBlocks(a));
  });
#endif
#endif
}

// Makes some columns of `count` rows the rows of `to`. bfloat16 values move in pairs, and part
// afterwards.
template <class T>
[[gnu::noinline]] FOOTHILL_LOOP void transpose(const RowList& rows, int64_t count, Range columns,
                                               Matrix to, int64_t ahead) {
  constexpr bool kPaired = std::is_same_v<T, BFloat16>;
  constexpr int64_t kStep = kPaired ? 2 * kLanes : kLanes, kSize = sizeof(T);
  for (int64_t i = 0; i < count; i += kLanes) {
    for (int64_t j = columns.begin; j < columns.end; j += kStep) {
      if (j * kSize % kCacheLine == 0)
        unrolled<kLanes>([&](int k) { prefetch_for_later(rows[i + k], ahead + j * kSize); });
      F32 square[kLanes];
      unrolled<kLanes>([&](int k) {
        const std::byte* row = rows[i + k];
        square[k] = kPaired ? as_float(load_words(row + j * kSize)) : load_floats<T>(row, j);
      });
      transpose_square(square);
      float* column = to.row(j - columns.begin) + i;
      const auto append = [&](F32 values) {
        store(column, values, Full());
        column += to.pitch;
      };
      unrolled<kLanes>([&](int k) {
        if (kPaired) append(widen_bfloat16(as_int(square[k])));
        append(kPaired ? as_float(as_int(square[k]) & ~0xFFFF) : square[k]);
      });
    }
  }
}

// Describes `accumulate` for a few rows, which would not repay a float32 copy of the block.
struct DirectProduct {
  static constexpr int64_t kPanel = kPairVectors * kLanes;

  Matrix c;
  const float* keep;
  Matrix a;
  int64_t rows;
  RowList b;
  int64_t depth;
  int64_t columns;  // a multiple of kPanel
};

// Computes up to kRows rows from `first` on, widening b as it goes.
template <class T, int kRows>
[[gnu::noinline]] FOOTHILL_LOOP void accumulate_directly(const DirectProduct& product,
                                                         int64_t first, int64_t ahead) {
  constexpr int kVectors = kRows == 2 ? kPairVectors : kMostVectors;
  constexpr int64_t kColumns = kVectors * kLanes, kSize = sizeof(T);
  const float* a[kRows];
  unrolled<kRows>([&](int i) { a[i] = product.a.row(std::min(first + i, product.rows - 1)); });
  for (int64_t column = 0; column < product.columns; column += kColumns) {
    F32 sums[kRows][kVectors];
    unrolled<kRows>([&](int i) { unrolled<kVectors>([&](int j) { sums[i][j] = 0.0f; }); });
    for (int64_t k = 0; k < product.depth; ++k) {
      for (int64_t line = 0; line < kColumns * kSize; line += kCacheLine)
        prefetch_for_later(product.b[k], ahead + column * kSize + line);
      unrolled<kVectors>([&](int j) {
        const F32 right = load_floats<T>(product.b[k], column + j * kLanes);
        unrolled<kRows>([&](int i) { sums[i][j] = fma(a[i][k], right, sums[i][j]); });
      });
    }
    unrolled<kRows>([&](int i) {
      if (first + i >= product.rows) return;
      const F32 keep = product.keep != nullptr ? product.keep[first + i] : 1.0f;
      unrolled<kVectors>([&](int j) {
        float* to = product.c.row(first + i) + column + j * kLanes;
        store(to, fma(load(to, Full()), keep, sums[i][j]), Full());
      });
    });
  }
}

template <class T>
void accumulate_few(const DirectProduct& product, int64_t ahead) {
  int64_t first = 0;
  for (; first + 2 < product.rows; first += 4) accumulate_directly<T, 4>(product, first, ahead);
  if (first < product.rows) accumulate_directly<T, 2>(product, first, ahead);
}

}  // namespace

// The depth is taken in pieces. For a few rows they are short, so that prefetching never pauses for
// long.
void BlockMultiplier::multiply_transposed(Matrix c, Matrix a, int64_t rows, const Block& b,
                                          Piece piece) {
  const int64_t count = std::ssize(b.places), depth = b.view.width();
  const int64_t step = rows <= kFewRows ? 64 : 128;
  const RowList list = mover_.find(b.view, b.places);
  const Matrix panel = panel_.matrix(step, kKeyBlock);
  cpu::for_each_tile(0, depth, step, [&](int64_t first, int64_t n) {
    visit_element(b.view, [&]<class T>(T) {
      transpose<T>(list, count, {first, first + n}, panel, b.ahead());
    });
    multiply(c, {LeftFactor::as_is(a.from(0, first)), panel, rows, n, count},
             {piece.resumes || first > 0, first + n == depth ? piece.scale : 1.0f});
  });
}

void BlockMultiplier::accumulate(Matrix c, const float* keep, Matrix a, int64_t rows,
                                 const Block& b, bool any_hidden) {
  const int64_t count = std::ssize(b.places), width = b.view.width();
  if (rows <= kFewRows && !any_hidden && b.view.item_size == 2 &&
      width % DirectProduct::kPanel == 0) {
    const DirectProduct product{c, keep, a, rows, mover_.find(b.view, b.places), count, width};
    return b.view.dtype == DType::kBFloat16 ? accumulate_few<BFloat16>(product, b.ahead())
                                            : accumulate_few<Float16>(product, b.ahead());
  }
  const Matrix panel = panel_.matrix(kKeyBlock, width);
  mover_.widen(b.view, b.places, panel, b.ahead());
  attention::accumulate(c, keep, {LeftFactor::as_is(a), panel, rows, count, width}, any_hidden);
}

}  // namespace attention
FOOTHILL_END_TARGET
