// How a product is told to read an operand that is stored as codes.
#pragma once

#include <cstddef>

#include "core/dims.h"
#include "foothill/dtype.h"

namespace foothill::gemm {

// Locates a parameter, such as a scale, that has a value for each matrix, group of K and column.
// For x, the rows take the place of the columns. Steps count bytes, and are 0 where values repeat.
// Groups have two steps because MX scales are stored in pairs.
struct GroupParameter {
  const std::byte* data = nullptr;  // null if it is absent
  DType dtype = DType::kFloat32;    // a float type, or uint8 for E8M0
  int64_t matrix_step = 0;
  int64_t pair_step = 0;
  int64_t odd_step = 0;  // from the first group of a pair to the second
  int64_t column_step = 0;

  explicit operator bool() const { return data != nullptr; }

  const std::byte* at(int64_t matrix, int64_t group, int64_t column) const {
    return data + matrix * matrix_step + group / 2 * pair_step + group % 2 * odd_step +
           column * column_step;
  }
};

// A coded operand stands for the values (code + offset) * scale. Its tensor has elements of one or
// four bytes, which hold consecutive codes from their low bits up.
struct Coding {
  static constexpr int64_t kOneGroup = int64_t{1} << 60;

  DType format;                 // int8, int4, or a float of 8 or 4 bits
  bool packed_along_k = false;  // whether a weight's 4-bit codes share elements along K, or along N
  int64_t group_size = kOneGroup;
  GroupParameter scale{};
  GroupParameter offset{};
  // The values are rounded to this type. For float16, so is the sum of a code and its offset.
  DType rounding = DType::kFloat32;
};

}  // namespace foothill::gemm
