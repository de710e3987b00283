// Arithmetic on dimensions. What is unknown passes every test, and makes results unknown.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <string>

#include "foothill/shape.h"

namespace foothill {

using std::int32_t;
using std::int64_t;

constexpr int64_t ceil_div(int64_t n, int64_t divisor) { return n / divisor + (n % divisor != 0); }
constexpr int64_t round_up(int64_t n, int64_t step) { return ceil_div(n, step) * step; }

// An unknown dimension is kUnknown or a name, which is a number that counts up from here. See
// Call::derive.
inline constexpr int64_t kFirstName = std::numeric_limits<int64_t>::min();

constexpr bool is_named(int64_t dim) { return dim < kFirstName / 2; }
constexpr bool is_known(int64_t dim) { return dim >= 0; }
constexpr bool agree(int64_t a, int64_t b) { return !is_known(a) || !is_known(b) || a == b; }
constexpr bool divisible(int64_t dim, int64_t by) { return !is_known(dim) || dim % by == 0; }

// Says how a named dimension is computed from two others, a and b, or that the caller gave it.
struct DimExpr {
  enum class Kind { kGiven, kProduct, kQuotient, kRoundedUp, kLesser, kSum, kDifference };

  Kind kind = Kind::kGiven;
  int64_t a = 0;
  int64_t b = 0;
};

inline bool agree(const Shape& a, const Shape& b) {
  return !a.ranked() || !b.ranked() ||
         std::ranges::equal(a.dims(), b.dims(), [](int64_t m, int64_t n) { return agree(m, n); });
}

// Returns why `dims` cannot make a Shape, or an empty string if they can. The limit on the size
// leaves room to count bytes, and covers the products of some of the axes of an empty tensor too.
std::string fault_of(std::span<const int64_t> dims);

}  // namespace foothill
