#include "foothill/tensor.h"

#include "core/dims.h"
#include "core/gpu_backend.h"
#include "core/memory.h"
#include "core/text.h"
#include "foothill/error.h"

namespace foothill {
namespace {

template <class... Pieces>
[[noreturn]] void refuse(std::string_view parameter, const Pieces&... pieces) {
  throw Error(Error::Kind::kValue, "Tensor", parameter, concat(pieces...));
}

}  // namespace

Tensor::Tensor(const void* data, DType dtype, const Shape& shape, Strides strides, Device device)
    : data_(const_cast<void*>(data)),
      shape_(shape),
      size_(shape.size()),
      device_(device.is_cuda() ? device : Device()),
      dtype_(dtype),
      item_size_(static_cast<std::uint8_t>(bits_of(dtype) / 8)) {
  if (item_size_ == 0) refuse("dtype", "must be a type of whole bytes, got ", dtype);
  if (device_.index < 0) refuse("device", "must not have a negative index, got ", device.index);
  if (!strides.empty() && std::ssize(strides) != rank()) {
    refuse("strides", "must have one entry per axis of ", shape, ", got ", strides.size());
  }
  int64_t dense = 1;
  __uint128_t span = 0;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    // The stride of an axis that is never stepped along can be anything; make it harmless.
    const bool given = !strides.empty() && shape[axis] > 1 && size_ > 0;
    strides_[axis] = given ? strides[axis] : dense;
    dense *= std::max<int64_t>(shape[axis], 1);
    if (given)
      span += (strides[axis] < 0 ? -__int128{strides[axis]} : strides[axis]) * (shape[axis] - 1);
  }
  // This limit keeps every offset in bytes from overflowing.
  if (span > int64_t{1} << 56) refuse("strides", "must span at most 2^56 elements of ", shape);
}

Tensor Tensor::empty(DType dtype, const Shape& shape, Device device, const Context& context) {
  if (!shape.known()) refuse("shape", "must be known, got ", shape);
  Tensor tensor(nullptr, dtype, shape, device);
  const int64_t bytes = tensor.size_ * tensor.item_size_;
  if (device.is_cuda()) {
    if (bytes == 0) return tensor;
    if (!built_with_cuda()) refuse("device", kBuiltWithoutCuda);
    tensor.owner_ = gpu_backend()->allocate(bytes, device, context);
    tensor.data_ = tensor.owner_.get();
    return tensor;
  }
  auto allocation = std::make_shared<Allocation>(bytes);
  tensor.data_ = allocation->data();
  tensor.owner_ = std::move(allocation);
  return tensor;
}

Tensor Tensor::as_packed(const Shape& shape) const {
  Tensor packed(data_, DType::kInt8, shape, device_);
  packed.owner_ = owner_;
  packed.layout_ = Layout::kPacked;
  return packed;
}

}  // namespace foothill
