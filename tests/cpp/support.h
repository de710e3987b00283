#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <cstring>
#include <vector>

#include "foothill/foothill.h"

namespace foothill::testing {

using enum DType;

using Bytes = std::vector<std::int8_t>;
using Shorts = std::vector<std::int16_t>;
using Halves = std::vector<std::uint16_t>;
using Words = std::vector<std::int32_t>;
using Longs = std::vector<std::int64_t>;
using Floats = std::vector<float>;

inline const Halves kRow = {0x3C00, 0xC000, 0x3800, 0x4400};  // 1, -2, 0.5 and 4 as float16

template <class T>
Tensor tensor_of(DType dtype, const Shape& shape, const std::vector<T>& values) {
  Tensor tensor = Tensor::empty(dtype, shape);
  EXPECT_EQ(tensor.size() * tensor.item_size(), values.size() * sizeof(T));
  std::copy(values.begin(), values.end(), tensor.data<T>());
  return tensor;
}

// Returns the elements of a contiguous tensor.
template <class T>
std::vector<T> values_of(const Tensor& tensor) {
  const std::size_t count = tensor.size() * tensor.item_size() / sizeof(T);
  return {tensor.data<T>(), tensor.data<T>() + count};
}

// Returns the parameter that a call is refused for.
template <class Function>
std::string blame(const Function& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.parameter();
  }
  return "nothing";
}

template <class Body>
void for_each_isa(const Body& body) {
  const Isa before = get_isa();
  for (const Isa isa : available_isas()) {
    SCOPED_TRACE(name_of(isa));
    set_isa(isa);
    body();
  }
  set_isa(before);
}

}  // namespace foothill::testing
