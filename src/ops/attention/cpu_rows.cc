#include "ops/attention/cpu_rows.h"

FOOTHILL_BEGIN_TARGET
namespace attention {

RowList RowMover::find(const RowView& view, Places places) {
  const int64_t count = std::ssize(places);
  const int64_t bytes = view.width() * view.item_size;
  const int64_t padded = round_up(view.width(), kPadding) * view.item_size;
  RowList rows;
  if (is_read_in_place(view)) {
    for (int64_t i = 0; i < count; ++i) rows[i] = view.address(places[i]);
  } else {
    std::byte* copy = staging_.get<std::byte>(count * padded);
    view.gather(places, copy, padded);
    for (int64_t i = 0; i < count; ++i, copy += padded) {
      std::fill(copy + bytes, copy + padded, std::byte{0});
      rows[i] = copy;
    }
  }
  for (int64_t i = count; i < round_up(count, kLanes); ++i) rows[i] = rows[0];
  return rows;
}

void RowMover::widen(const RowView& view, Places places, Matrix to, int64_t ahead) {
  const int64_t width = view.width();
  cpu::for_each_tile(0, std::ssize(places), kKeyBlock, [&](int64_t first, int64_t count) {
    const RowList rows = find(view, places.subspan(first, count));
    visit_element(view, [&]<class T>(T) {
      for (int64_t i = 0; i < count; ++i) {
        const std::byte* row = rows[i];
        float* wide = to.row(first + i);
        for (int64_t j = 0, end = width; j < end; j += kPadding) {
          prefetch_for_later(row + j * int64_t{sizeof(T)}, ahead);
          store(wide + j, load_floats<T>(row, j), Full());
          store(wide + j + kLanes, load_floats<T>(row, j + kLanes), Full());
        }
      }
    });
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
