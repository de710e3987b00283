#pragma once

#include <array>
#include <cassert>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>

#include "foothill/api.h"
#include "foothill/context.h"
#include "foothill/dtype.h"
#include "foothill/shape.h"

namespace foothill {

// The steps between a tensor's elements, counted in elements, one for each axis. They may be zero
// or negative. None at all means row-major.
struct Strides : std::span<const std::int64_t> {
  using span::span;
  Strides(span steps) : span(steps) {}
  Strides(std::initializer_list<std::int64_t> steps) : span(steps.begin(), steps.size()) {}
};

// A strided view of memory. Copies are shallow, and keep alive what `Tensor::empty` allocated.
class FOOTHILL_API Tensor {
 public:
  enum class Layout : std::uint8_t {
    kStrided,
    kPacked,  // from pack_weight: only the matrix products can read it
  };

  // Borrows `data`. Operators write only to `out`, and to inputs that they say they update in
  // place.
  Tensor(const void* data, DType dtype, const Shape& shape, Strides strides = {},
         Device device = {});
  Tensor(const void* data, DType dtype, const Shape& shape, Device device)
      : Tensor(data, dtype, shape, {}, device) {}

  // Describes a dtype and a shape, with no memory behind them.
  Tensor(DType dtype, const Shape& shape) : Tensor(nullptr, dtype, shape) {}

  // Allocates a row-major, uninitialised tensor. On a GPU its memory comes from the context's
  // allocator.
  static Tensor empty(DType dtype, const Shape& shape, Device device = {},
                      const Context& context = {});

  // Returns the address of the first element. A debug build asserts that T fits the dtype. Any
  // tensor may be seen as bytes, or as integers of the size of its elements, and one of bytes as
  // any integers.
  template <class T = void>
  T* data() const {
    if constexpr (std::is_arithmetic_v<T>) {
      assert((sizeof(T) == 1 || item_size_ == 1 || sizeof(T) == item_size_) &&
             "T is not the size of an element");
      assert((std::is_integral_v<T> || dtype_ == DType::kFloat32 || dtype_ == DType::kFloat64) &&
             "T is a float, and the elements are not");
    }
    return static_cast<T*>(data_);
  }
  DType dtype() const { return dtype_; }
  Device device() const { return device_; }
  Layout layout() const { return packed_format_ ? Layout::kPacked : Layout::kStrided; }
  // Returns the type of the values in a packed weight, and nothing for a strided tensor.
  std::optional<DType> packed_format() const { return packed_format_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return shape_.rank(); }
  std::int64_t size() const { return size_; }
  std::int64_t item_size() const { return item_size_; }
  std::int64_t stride(int axis) const { return strides_[axis < 0 ? axis + rank() : axis]; }

  // Returns the same memory, tagged as the packed form of a tensor of this shape that holds codes
  // of `format`. It moves no data: to pack a weight, call pack_weight.
  Tensor as_packed(DType format, const Shape& shape) const;

 private:
  void* data_;
  std::shared_ptr<void> owner_;
  Shape shape_;
  std::array<std::int64_t, kMaxRank> strides_{};
  std::int64_t size_;
  Device device_;
  DType dtype_;
  std::optional<DType> packed_format_;
  std::uint8_t item_size_;
};

}  // namespace foothill
