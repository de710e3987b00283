#pragma once

#include <cstddef>

#include "core/dims.h"

namespace foothill::cpu {

// Locates a strided matrix in memory. Steps are in bytes.
struct Lattice {
  Lattice(const void* origin, int64_t down, int64_t across)
      : data(static_cast<std::byte*>(const_cast<void*>(origin))),
        row_step(down),
        column_step(across) {}

  std::byte* at(int64_t row, int64_t column) const {
    return data + row * row_step + column * column_step;
  }
  Lattice from(int64_t row, int64_t column) const {
    return {at(row, column), row_step, column_step};
  }
  Lattice transposed() const { return {data, column_step, row_step}; }

  std::byte* data;
  int64_t row_step;
  int64_t column_step;
};

// Copies a [rows, columns] matrix whose elements have 1, 2, 4 or 8 bytes. It writes nothing between
// the elements.
void copy(Lattice to, Lattice from, int64_t rows, int64_t columns, int64_t item_size);

// Copies dense [rows, 2, width] to dense [2, rows, width]. item_size is in bytes.
void split_halves(const void* from, int64_t rows, int64_t width, int64_t item_size, void* to);

}  // namespace foothill::cpu
