#include "foothill/shape.h"

#include <utility>

#include "core/dims.h"
#include "core/text.h"
#include "foothill/error.h"

namespace foothill {

std::string fault_of(std::span<const int64_t> dims) {
  if (dims.size() > kMaxRank) return concat("must have at most 8 axes, got ", dims.size());
  int64_t size = 1;
  for (const int64_t dim : dims) {
    if (dim < kUnknown && !is_named(dim))
      return concat("must have no negative dimension, got ", dim);
    if (__builtin_mul_overflow(size, std::max<int64_t>(dim, 1), &size) || size > int64_t{1} << 56) {
      return "must come to at most 2^56 elements";
    }
  }
  return {};
}

Shape::Shape(std::span<const int64_t> dims) : rank_(static_cast<int>(dims.size())) {
  if (const std::string fault = fault_of(dims); !fault.empty()) {
    throw Error(Error::Kind::kValue, "Shape", "dims", fault);
  }
  std::ranges::copy(dims, dims_.begin());
}

Shape Shape::unranked() {
  Shape shape;
  shape.rank_ = kUnknown;
  return shape;
}

Shape Shape::with(int axis, int64_t dim) const {
  if (!ranked()) return *this;
  Shape shape = *this;
  const int64_t old = std::exchange(shape.dims_[index(axis)], dim);
  return dim >= 0 && dim <= old ? shape : Shape(shape.dims());  // only a larger one needs checking
}

Shape Shape::without(int axis) const {
  if (!ranked()) return *this;
  Shape shape = *this;
  std::shift_left(shape.dims_.begin() + index(axis), shape.dims_.end(), 1);
  shape.dims_.back() = 0;
  --shape.rank_;
  return shape;
}

Shape Shape::followed_by(int64_t dim) const {
  if (!ranked()) return *this;
  std::array<int64_t, kMaxRank + 1> dims{};
  *std::ranges::copy(this->dims(), dims.begin()).out = dim;
  return Shape(std::span(dims).first(rank_ + 1));
}

int64_t Shape::size() const {
  if (!ranked()) return kUnknown;
  int64_t size = 1;
  for (const int64_t dim : dims()) {
    if (!is_known(dim)) return kUnknown;
    size *= dim;
  }
  return size;
}

}  // namespace foothill
