#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "foothill/api.h"

namespace foothill {

// Element types, numbered as CANN numbers them. hifloat8 and the 4-bit types can only be asked for
// as results: tensors hold their codes as uint8, 4-bit ones two to a byte, low nibble first.
enum class DType : std::uint8_t {
  kFloat32 = 0,
  kFloat16 = 1,
  kInt8 = 2,
  kInt32 = 3,
  kUInt8 = 4,
  kInt16 = 6,
  kUInt16 = 7,
  kUInt32 = 8,
  kInt64 = 9,
  kUInt64 = 10,
  kFloat64 = 11,
  kBool = 12,
  kBFloat16 = 27,
  kInt4 = 29,
  kHiFloat8 = 34,
  kFloat8E5M2 = 35,
  kFloat8E4M3FN = 36,
  kFloat4E2M1 = 40,
  kFloat4E1M2 = 41,
};

FOOTHILL_API std::string_view name_of(DType dtype);
FOOTHILL_API int bits_of(DType dtype);

// Returns the dtype of a tensor that holds values of `dtype`.
FOOTHILL_API DType storage_of(DType dtype);

FOOTHILL_API std::optional<DType> dtype_from_name(std::string_view name);
FOOTHILL_API std::optional<DType> dtype_from_code(std::int64_t code);

}  // namespace foothill
