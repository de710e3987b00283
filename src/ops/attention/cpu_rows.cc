#include "ops/attention/cpu_rows.h"

FOOTHILL_BEGIN_TARGET
namespace attention {
namespace {

// Calls visit(T()), with T the element type of a float dtype, or int8 for any type of one byte.
template <class Visitor>
void visit_element(const RowView& view, const Visitor& visit) {
  if (view.item_size == 1) return visit(std::int8_t());
  visit_float(view.dtype, visit);
}

template <class T>
FOOTHILL_LANE F32 load_floats(const std::byte* row, int64_t i) {
  const auto values = load(reinterpret_cast<const T*>(row) + i, Full());
  if constexpr (std::is_integral_v<T>) {
    return to_float(values);
  } else {
    return values;
  }
}

// Transposes a square of vectors, by log2(kLanes) perfect unshuffles.
FOOTHILL_LOOP void transpose_square([[maybe_unused]] F32 (&square)[kLanes]) {
#ifdef FOOTHILL_HIGHWAY
  unrolled<std::countr_zero(unsigned{kLanes})>([&](int /*round*/) {
    F32 dealt[kLanes];
    unrolled<kLanes / 2>([&](int i) {
      dealt[i] = hn::ConcatEven(df, square[2 * i + 1].v, square[2 * i].v);
      dealt[i + kLanes / 2] = hn::ConcatOdd(df, square[2 * i + 1].v, square[2 * i].v);
    });
    unrolled<kLanes>([&](int i) { square[i] = dealt[i]; });
  });
#endif
}

// Makes kLanes rows the columns of `to`. bfloat16 values move in pairs, and part afterwards.
template <class T>
[[gnu::noinline]] FOOTHILL_LOOP void transpose_rows(const std::byte* const* rows,
                                                    const std::byte* const* ahead, int64_t width,
                                                    Matrix to) {
  constexpr bool kPaired = std::is_same_v<T, BFloat16>;
  for (int64_t j = 0; j < width; j += kPaired ? 2 * kLanes : kLanes) {
    const int64_t offset = j * int64_t{sizeof(T)};
    if (offset % kCacheLine == 0)
      unrolled<kLanes>([&](int i) { prefetch_for_later(ahead[i], offset); });
    F32 square[kLanes];
    unrolled<kLanes>([&](int i) {
      square[i] = kPaired ? as_float(load_words(rows[i] + offset)) : load_floats<T>(rows[i], j);
    });
    transpose_square(square);
    unrolled<kLanes>([&](int i) {
      if constexpr (kPaired) {
        store(to.row(j + 2 * i), widen_bfloat16(as_int(square[i])), Full());
        store(to.row(j + 2 * i + 1), as_float(as_int(square[i]) & ~0xFFFF), Full());
      } else {
        store(to.row(j + i), square[i], Full());
      }
    });
  }
}

}  // namespace

RowMover::Addresses RowMover::find(const RowView& view, Places places, Places ahead) {
  const int64_t count = std::ssize(places);
  const int64_t bytes = view.width() * view.item_size;
  const int64_t padded = round_up(view.width(), kPadding) * view.item_size;
  Addresses found;
  if (view.dense() && bytes == padded) {
    for (int64_t i = 0; i < count; ++i) found.rows[i] = view.address(places[i]);
  } else {
    std::byte* copy = staging_.get<std::byte>(count * padded);
    for (int64_t i = 0; i < count; ++i, copy += padded) {
      view.gather(places[i], copy);
      std::fill(copy + bytes, copy + padded, std::byte{0});
      found.rows[i] = copy;
    }
  }
  for (int64_t i = count; i < round_up(count, kLanes); ++i) found.rows[i] = found.rows[0];
  for (int64_t i = 0; i < round_up(count, kLanes); ++i)
    found.ahead[i] = i < std::ssize(ahead) ? view.address(ahead[i]) : found.rows[i];
  return found;
}

void RowMover::widen(const RowView& view, Places places, Matrix to, Places ahead) {
  const int64_t width = view.width();
  cpu::for_each_tile(0, std::ssize(places), kKeyBlock, [&](int64_t first, int64_t count) {
    const Addresses found = find(view, places.subspan(first, count), ahead);
    visit_element(view, [&]<class T>(T) {
      for (int64_t i = 0; i < count; ++i) {
        const std::byte *row = found.rows[i], *next = found.ahead[i];
        float* wide = to.row(first + i);
        for (int64_t j = 0, end = width; j < end; j += kPadding) {
          prefetch_for_later(next, j * int64_t{sizeof(T)});
          store(wide + j, load_floats<T>(row, j), Full());
          store(wide + j + kLanes, load_floats<T>(row, j + kLanes), Full());
        }
      }
    });
  });
}

void RowMover::transpose(const RowView& view, Places places, Matrix to, Places ahead) {
  const Addresses found = find(view, places, ahead);
  visit_element(view, [&]<class T>(T) {
    for (int64_t i = 0; i < std::ssize(places); i += kLanes)
      transpose_rows<T>(found.rows + i, found.ahead + i, view.width(), to.from(0, i));
  });
}

void RowMover::narrow(const RowView& view, Places places, Matrix from) {
  std::byte* copy = view.dense() ? nullptr : staging_.get<std::byte>(view.width() * view.item_size);
  visit_float(view.dtype, [&]<class T>(T) {
    for (int64_t i = 0; i < std::ssize(places); ++i) {
      T* row = reinterpret_cast<T*>(copy != nullptr ? copy : view.address(places[i]));
      for_each_vector(view.width(), [row, wide = from.row(i)](int64_t j, auto count) {
        store(row + j, load(wide + j, Full()) + 0.0f, count);
      });
      if (copy != nullptr) view.scatter(places[i], copy);
    }
  });
}

}  // namespace attention
FOOTHILL_END_TARGET
