// Moving rows between attention's tensors and float32 matrices.
#pragma once

#include "ops/attention/cpu_matrices.h"
#include "ops/attention/views.h"

FOOTHILL_BEGIN_TARGET
namespace attention {

using namespace ops::attention;

// Holds the addresses of dense rows that are padded with zeros to a multiple of kPadding values.
// The first row is repeated up to a multiple of kLanes rows.
using RowList = std::array<const std::byte*, kKeyBlock>;

// Calls visit(T()), with T the element type of a float dtype, or int8 for any type of one byte.
template <class Visitor>
FOOTHILL_LANE void visit_element(const RowView& view, const Visitor& visit) {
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

// Says whether rows are read where they lie, rather than by way of a padded copy.
inline bool is_read_in_place(const RowView& view) {
  return view.dense() && view.width() % kPadding == 0;
}

// Serves one thread.
class RowMover {
 public:
  // Lists the rows at up to kKeyBlock places. They are valid until the next use of this mover.
  RowList find(const RowView& view, Places places);

  // Makes the row at each place a row of `to`, padded with zeros. What lies `ahead` bytes past
  // the rows is prefetched.
  void widen(const RowView& view, Places places, Matrix to, int64_t ahead = 0);

  // Rounds the rows of `from`, and writes them at the places. Every zero becomes +0.
  void narrow(const RowView& view, Places places, Matrix from);

 private:
  cpu::Buffer staging_;
};

}  // namespace attention
FOOTHILL_END_TARGET
