#include "kernels.h"

#include <ATen/EmptyTensor.h>
#include <ATen/SDPBackend.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/native/transformers/attention.h>
#include <ATen/ops/_fused_sdp_choice_native.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/_to_copy_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/resize_native.h>
#include <ATen/ops/set_native.h>
#include <ATen/ops/view_native.h>
#include <c10/core/DeviceGuard.h>

#include <optional>
#include <utility>

#include "allocator.h"
#include "device.h"
#include "graph.h"
#include "rules.h"
#include "tensor.h"

namespace foothill::npu {
namespace {

constexpr c10::DispatchKeySet kNpuKeys(c10::DispatchKey::PrivateUse1);

// Calls `allocate` on `device`, and gives what it returns the contents of fresh memory.
template <class Allocate>
at::Tensor allocate_on(std::optional<c10::Device> device, std::optional<bool> pinned,
                       Allocate allocate) {
  TORCH_CHECK(!pinned.value_or(false), "pin_memory: only a tensor on the CPU can be pinned");
  const c10::DeviceGuard guard(resolve(device.value_or(kNpu)));
  at::Tensor tensor = allocate();
  Graph* graph = Graph::capturing();
  if (settings.poison || graph != nullptr) blank(unwrap(tensor));
  if (graph != nullptr) graph->allocated(unwrap(tensor));
  return tensor;
}

at::Tensor empty(c10::IntArrayRef size, std::optional<at::ScalarType> dtype,
                 std::optional<at::Layout>, std::optional<c10::Device> device,
                 std::optional<bool> pinned, std::optional<at::MemoryFormat> format) {
  return allocate_on(device, pinned, [&] {
    return at::detail::empty_generic(size, device_allocator(), kNpuKeys,
                                     c10::dtype_or_default(dtype), format);
  });
}

at::Tensor empty_strided(c10::IntArrayRef size, c10::IntArrayRef stride,
                         std::optional<at::ScalarType> dtype, std::optional<at::Layout>,
                         std::optional<c10::Device> device, std::optional<bool> pinned) {
  return allocate_on(device, pinned, [&] {
    return at::detail::empty_strided_generic(size, stride, device_allocator(), kNpuKeys,
                                             c10::dtype_or_default(dtype));
  });
}

// Makes room for a tensor, so that the CPU's kernels for resize_ and set_ only set its metadata.
void grow(const c10::Storage& storage, const at::Tensor& like, int64_t offset,
          c10::IntArrayRef size, c10::IntArrayRef stride) {
  if (offset < 0 || std::ranges::any_of(size, [](int64_t n) { return n <= 0; })) return;
  const size_t bytes =
      stride.empty() ? at::detail::computeStorageNbytesContiguous(size, like.itemsize(), offset)
                     : at::detail::computeStorageNbytes(size, stride, like.itemsize(), offset);
  if (bytes > storage.nbytes()) resize_storage(storage, bytes);
}

const at::Tensor& resize(const at::Tensor& self, c10::IntArrayRef size,
                         std::optional<at::MemoryFormat> format) {
  if (size != self.sizes() || format || self.storage().nbytes() == 0) {
    grow(self.storage(), self, self.storage_offset(), size, {});
  }
  return at::native::resize_(self, size, format);
}

at::Tensor& set_storage(at::Tensor& self, c10::Storage storage, int64_t offset,
                        c10::IntArrayRef size, c10::IntArrayRef stride) {
  if (storage.device() == self.device()) grow(storage, self, offset, size, stride);
  return at::native::set_storage_cpu_(self, std::move(storage), offset, size, stride);
}

at::Tensor& set_empty(at::Tensor& self) {
  return set_storage(self, self.new_empty(0).storage(), 0, {0}, {});
}

at::Tensor to_copy(const at::Tensor& self, std::optional<at::ScalarType> dtype,
                   std::optional<at::Layout> layout, std::optional<c10::Device> device,
                   std::optional<bool> pinned, bool non_blocking,
                   std::optional<at::MemoryFormat> format) {
  const bool only_casts = !layout && !device;
  if (only_casts && dtype == at::kDouble && self.dtype() != at::kDouble && demotes_float64()) {
    dtype = at::kFloat;
  }
  return at::native::_to_copy(self, dtype, layout, device, pinned, non_blocking, format);
}

// Memory is never in use after the call that used it has returned.
void record_stream(at::Tensor& /*self*/, c10::Stream /*stream*/) {}

// Lets scaled_dot_product_attention take the CPU's fused kernel, and not its composite.
int64_t choose_attention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                         const std::optional<at::Tensor>& mask, double dropout, bool is_causal,
                         std::optional<double> scale, bool grouped) {
  if (!settings.backing.is_cpu()) return static_cast<int64_t>(at::SDPBackend::math);
  return at::native::_fused_sdp_choice_cpp(query, key, value, mask, dropout, is_causal, scale,
                                           grouped);
}

void borrow(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
  const c10::DispatchKey key = c10::toRuntimePerBackendFunctionalityKey(
      keys.highestFunctionalityKey(), c10::BackendComponent::CPUBit);
  op.redispatchBoxed(c10::DispatchKeySet(key), stack);
}

}  // namespace

void register_own_kernels(torch::Library& aten) {
  aten.impl("empty.memory_format", TORCH_FN(empty));
  aten.impl("empty_strided", TORCH_FN(empty_strided));
  aten.impl("resize_", TORCH_FN(resize));
  aten.impl("set_", TORCH_FN(set_empty));
  aten.impl("set_.source_Storage_storage_offset", TORCH_FN(set_storage));
  aten.impl("_to_copy", TORCH_FN(to_copy));
  aten.impl("record_stream", TORCH_FN(record_stream));

  // Nearly every view ends in one of these, so they are called without boxing.
  aten.impl("as_strided", TORCH_FN(at::native::as_strided_tensorimpl));
  aten.impl("view", TORCH_FN(at::native::view));
  aten.impl("_reshape_alias", TORCH_FN(at::native::_reshape_alias));

  at::native::_fused_sdp_choice_stub.set_privateuse1_dispatch_ptr(choose_attention);
}

torch::CppFunction borrowed_kernel() {
  return torch::CppFunction::makeFromBoxedFunction<&borrow>();
}

}  // namespace foothill::npu
