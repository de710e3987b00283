#include "core/views.h"

#include <array>

#include "core/dims.h"

namespace foothill {
namespace {

// Returns a view whose stride along each axis, counted from the end, is stride_of(axis).
template <class Function>
Tensor restrided(const Tensor& tensor, const Shape& shape, const Function& stride_of) {
  std::array<int64_t, kMaxRank> strides{};
  for (int axis = 0; axis < shape.rank(); ++axis) strides[axis] = stride_of(axis - shape.rank());
  return {tensor.data(), tensor.dtype(), shape, std::span(strides).first(shape.rank()),
          tensor.device()};
}

}  // namespace

Tensor transposed(const Tensor& tensor, int a, int b) {
  const Shape& shape = tensor.shape();
  return restrided(tensor, shape.with(a, 1).with(b, shape[a]).with(a, shape[b]), [&](int axis) {
    return tensor.stride(axis == a ? b : axis == b ? a : axis);
  });
}

Tensor slice_of(const Tensor& tensor, int axis, int64_t first, int64_t count) {
  const Shape shape = tensor.shape().with(axis, count);
  const bool has_elements = tensor.data() != nullptr && shape.size() > 0;
  const int64_t skipped = has_elements ? first * tensor.stride(axis) * tensor.item_size() : 0;
  return restrided({tensor.data<std::byte>() + skipped, tensor.dtype(), shape, tensor.device()},
                   shape, [&](int each) { return tensor.stride(each); });
}

Tensor broadcast(const Tensor& tensor, const Shape& shape) {
  return restrided(tensor, shape, [&](int axis) {
    return axis < -tensor.rank() || tensor.shape()[axis] == 1 ? 0 : tensor.stride(axis);
  });
}

Tensor first_column(const Tensor& tensor) {
  return restrided(tensor, tensor.shape().without(-1),
                   [&](int axis) { return tensor.stride(axis - 1); });
}

Tensor low_words(const Tensor& tensor) {
  return restrided({tensor.data(), DType::kFloat32, tensor.shape(), tensor.device()},
                   tensor.shape(), [&](int axis) { return 2 * tensor.stride(axis); });
}

}  // namespace foothill
