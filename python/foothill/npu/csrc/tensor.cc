#include "tensor.h"

#include <ATen/NestedTensorImpl.h>

#include <utility>

#include "allocator.h"
#include "device.h"

namespace foothill::npu {
namespace {

// Returns a tensor like `like` in `storage`, on that storage's device and with no autograd history.
at::Tensor tensor_in(c10::Storage storage, const at::Tensor& like) {
  using c10::DispatchKey;
  // Of the keys that do not name a device, these say how to read the values and count writes.
  constexpr c10::DispatchKeySet kKept({DispatchKey::Conjugate, DispatchKey::Negative,
                                       DispatchKey::ADInplaceOrView,
                                       DispatchKey::AutogradFunctionality});
  const c10::BackendComponent backend = backend_of(storage.device_type());
  const c10::DispatchKeySet keys = (like.key_set() & kKept) | c10::DispatchKeySet(backend) |
                                   c10::DispatchKeySet(DispatchKey::Dense) |
                                   c10::getAutocastRelatedKeySetFromBackend(backend);
  const auto bytes = static_cast<int64_t>(storage.nbytes());

  auto impl = c10::make_intrusive<c10::TensorImpl>(c10::TensorImpl::VIEW, std::move(storage), keys,
                                                   like.dtype());
  if (!like.is_inference())
    impl->set_version_counter(like.unsafeGetTensorImpl()->version_counter());
  if (!like.is_nested()) [[likely]] {
    impl->set_sizes_and_strides(like.sizes(), like.strides(), like.storage_offset());
    return at::Tensor(std::move(impl));
  }
  // TransformerEncoder makes nested tensors: a flat buffer, and tables that stay on the host.
  impl->set_sizes_contiguous(bytes / like.element_size());
  const auto* nested = at::native::get_nested_tensor_impl(like);
  return at::detail::make_tensor<at::native::NestedTensorImpl>(
      at::Tensor(std::move(impl)), nested->get_nested_sizes(), nested->get_nested_strides(),
      nested->get_storage_offsets());
}

}  // namespace

at::Tensor unwrap(const at::Tensor& tensor) {
  const c10::Storage& storage = tensor.storage();
  TORCH_CHECK(storage.nbytes() > 0 || tensor.numel() == 0,
              "an npu tensor has no values, since its storage was resized to 0 bytes");
  return tensor_in(backing_of(storage), tensor);
}

at::Tensor wrap(const at::Tensor& backing, c10::Storage storage) {
  return tensor_in(std::move(storage), backing);
}

void follow(const at::Tensor& tensor, const at::Tensor& backing) {
  if (tensor.is_nested()) return;
  follow(tensor.storage(), backing.storage());
  if (tensor.sizes() != backing.sizes() || tensor.strides() != backing.strides() ||
      tensor.storage_offset() != backing.storage_offset()) {
    tensor.unsafeGetTensorImpl()->set_sizes_and_strides(backing.sizes(), backing.strides(),
                                                        backing.storage_offset());
  }
  if (tensor.is_conj() != backing.is_conj()) tensor._set_conj(backing.is_conj());
}

void blank(const at::Tensor& backing) {
  const auto fill = [&](at::ScalarType type, int64_t value) {
    const auto key = c10::computeDispatchKey(type, at::kStrided, backing.device());
    const auto all = at::detail::make_tensor<c10::TensorImpl>(
        c10::Storage(backing.storage()), c10::DispatchKeySet(key), c10::scalarTypeToTypeMeta(type));
    all.unsafeGetTensorImpl()->set_sizes_contiguous(all.storage().nbytes() / all.itemsize());
    all.fill_(value);
  };
  const at::ScalarType type = backing.scalar_type();
  if (!settings.poison) {
    fill(at::kByte, 0);
  } else if (type == at::kChar || type == at::kShort || type == at::kInt || type == at::kLong) {
    fill(type, INT64_MIN >> (64 - 8 * backing.itemsize()));
  } else {
    fill(at::kByte, type == at::kBool ? 1 : 0xFF);  // All ones is NaN in every float format.
  }
}

}  // namespace foothill::npu
