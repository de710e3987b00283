// How kernels find their elements. Kernels want some regularity of a tensor; the queue stages one
// that lacks it through a dense copy.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <initializer_list>

#include "core/call.h"
#include "core/views.h"

namespace foothill::cuda {

inline constexpr int kWidestAccess = 16;  // bytes

// Divides 0 <= n < 2^63 by a constant, with a multiplication and a shift (Granlund and Montgomery).
// A GPU takes some hundred instructions to divide 64-bit integers.
class Radix {
 public:
  Radix() = default;
  explicit Radix(int64_t radix)
      : radix_(std::max<int64_t>(radix, 1)),
        shift_(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(radix_ - 1)))),
        magic_(static_cast<std::uint64_t>((((Wide{1} << shift_) - radix_) << 64) / radix_ + 1)) {}

  // Divides n by the radix in place, and returns the remainder.
  constexpr int64_t take(int64_t& n) const {
    const auto bits = static_cast<std::uint64_t>(n);
    const auto high = static_cast<std::uint64_t>(Wide{bits} * magic_ >> 64);
    n = static_cast<int64_t>((high + bits) >> shift_);
    return static_cast<int64_t>(bits) - n * radix_;
  }

 private:
  using Wide = __uint128_t;

  int64_t radix_ = 1;
  int shift_ = 0;
  std::uint64_t magic_ = 1;
};

// Addresses the elements of any strided tensor by their row-major index.
class Strided {
 public:
  Strided() = default;
  explicit Strided(const Tensor& tensor);

  constexpr std::byte* address(int64_t index) const {
    int64_t offset = 0;
    for (int axis = 0; axis < rank_ - 1; ++axis) offset += dims_[axis].take(index) * steps_[axis];
    return data_ + offset + index * steps_[rank_ - 1];
  }

 private:
  std::byte* data_ = nullptr;
  int rank_ = 1;
  std::array<Radix, kMaxRank> dims_;
  std::array<int64_t, kMaxRank> steps_{};
};

enum class Regularity {
  kDense,  // row-major without gaps
  kRows,   // dense rows, evenly spaced
  kRuns,   // dense rows, anywhere
};

bool has(Regularity regularity, const Tensor& tensor);

// Addresses the rows of a tensor of Regularity::kRows. It is false if there is no tensor.
struct Rows {
  Rows() = default;
  explicit Rows(const Tensor& tensor);

  std::byte* data = nullptr;
  int64_t pitch = 0;  // in bytes
  DType dtype{};

  constexpr explicit operator bool() const { return data != nullptr; }
  constexpr std::byte* operator[](int64_t row) const { return data + row * pitch; }
};

// Says whether the tensor, and what follows each of its gaps, begins on a multiple of
// kWidestAccess.
bool is_aligned(const Tensor& tensor);

// Says whether is_aligned holds for these inputs of a call, where present, and for one output.
bool are_aligned(const Call& call, std::initializer_list<int> inputs, int output);

}  // namespace foothill::cuda
