#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "foothill/api.h"

namespace foothill {

inline constexpr int kMaxRank = 8;

// Marks a dimension, or a rank, that shape inference has not been told.
inline constexpr std::int64_t kUnknown = -1;

class FOOTHILL_API Shape {
 public:
  Shape() = default;  // a scalar
  Shape(std::initializer_list<std::int64_t> dims) : Shape(std::span(dims.begin(), dims.size())) {}
  explicit Shape(std::span<const std::int64_t> dims);

  static Shape unranked();

  bool ranked() const { return rank_ != kUnknown; }
  bool known() const { return size() != kUnknown; }
  int rank() const { return rank_; }
  std::span<const std::int64_t> dims() const {
    return {dims_.data(), static_cast<std::size_t>(ranked() ? rank_ : 0)};
  }

  // In what follows a negative axis counts from the end, and an unknown rank stays unknown.
  std::int64_t operator[](int axis) const { return ranked() ? dims_[index(axis)] : kUnknown; }
  Shape with(int axis, std::int64_t dim) const;
  Shape without(int axis) const;
  Shape followed_by(std::int64_t dim) const;

  // Returns the number of elements, or kUnknown.
  std::int64_t size() const;

  bool operator==(const Shape&) const = default;

 private:
  int index(int axis) const { return axis < 0 ? axis + rank_ : axis; }

  std::array<std::int64_t, kMaxRank> dims_{};
  int rank_ = 0;
};

}  // namespace foothill
