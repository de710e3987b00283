// Checks and shapes that follow from a quantized format.
#pragma once

#include "core/call.h"
#include "numerics/encoding.h"

namespace foothill::ops::quant {

// Refuses a round_mode that `dtype` does not have. Only the 4-bit floats have a choice.
inline void check_round_mode(const Call& call, int round_mode, DType dtype) {
  const std::string_view only = dtype == DType::kHiFloat8 ? "round" : "rint";
  call.require(bits_of(dtype) == 4 || call.chosen(round_mode) == only, "round_mode", "must be ",
               only, " for ", dtype, ", got ", call.chosen(round_mode));
}

// Returns the shape of the tensor that holds x's codes. 4-bit ones go two to a byte.
inline Shape shape_of_codes(Call& call, const Shape& x, DType dtype) {
  if (bits_of(dtype) != 4) return x;
  call.require(divisible(x[-1], 2), "x", "must have an even number of columns for ", dtype,
               ", got shape ", x);
  return x.with(-1, call.divided(x[-1], 2));
}

// Returns the shape of the values in x, a tensor of codes of `format`.
inline Shape shape_of_values(Call& call, const Shape& x, DType format) {
  const int per_element = Encoding{format}.codes_per_element();
  if (per_element == 1 || !x.ranked()) return x;
  std::vector<int64_t> dims(x.dims().begin(), x.dims().end());
  dims.back() = call.derive(DimExpr::Kind::kProduct, dims.back(), per_element);
  return call.checked_shape("x", dims);
}

}  // namespace foothill::ops::quant
