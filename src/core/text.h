// The pieces that messages are made of.
#pragma once

#include <concepts>
#include <string>
#include <string_view>

#include "core/enum_set.h"
#include "foothill/device.h"
#include "foothill/dtype.h"
#include "foothill/shape.h"

namespace foothill {

inline std::string text(std::string_view words) { return std::string(words); }
inline std::string text(DType dtype) { return text(name_of(dtype)); }
std::string text(double value);
std::string text(Device device);
std::string text(const Shape& shape);  // [2, ?], or [...] when the rank is unknown

template <std::integral T>
std::string text(T value) {
  if constexpr (std::same_as<T, bool>) return value ? "true" : "false";
  return std::to_string(value);
}

// Joins choices as "a", "a or b" or "a, b or c".
template <class Range>
std::string any_of(const Range& choices) {
  std::string joined;
  auto left = std::size(choices);
  for (const auto& choice : choices) {
    --left;
    joined.append(text(choice)).append(left > 1 ? ", " : left == 1 ? " or " : "");
  }
  return joined;
}

template <class Enum>
std::string text(EnumSet<Enum> set) {
  return any_of(set.members());
}

template <class... Pieces>
std::string concat(const Pieces&... pieces) {
  std::string joined;
  (joined.append(text(pieces)), ...);
  return joined;
}

// Returns a count with its noun, as in "1 row" and "2 rows".
inline std::string counted(std::int64_t n, std::string_view thing) {
  return concat(n, " ", thing, n == 1 ? "" : "s");
}

}  // namespace foothill
