#include "cuda/queue.h"

namespace foothill::cuda {

void check(cudaError_t status, std::string_view action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // the exception reports it, so the caller's next check need not
  throw CudaError(concat("CUDA failed to ", action, ": ", cudaGetErrorString(status)));
}

DeviceGuard::DeviceGuard(Device device) : current_(device.index) {
  check(cudaGetDevice(&previous_), "find a device");
  if (previous_ != current_) check(cudaSetDevice(current_), concat("select ", device));
}

DeviceGuard::~DeviceGuard() {
  if (previous_ != current_) cudaSetDevice(previous_);
}

std::shared_ptr<void> allocate(int64_t bytes, Device device, const Context& context) {
  const DeviceGuard guard(device);
  if (context.allocator != nullptr) {
    std::shared_ptr<void> memory = context.allocator->allocate(bytes, device, context.stream);
    if (!memory || reinterpret_cast<std::uintptr_t>(memory.get()) % kWidestAccess != 0) {
      throw Error(Error::Kind::kValue, "Context", "allocator",
                  "must return memory that is aligned to 16 bytes");
    }
    return memory;
  }
  void* memory = nullptr;
  check(cudaMallocAsync(&memory, bytes, context.stream), concat("allocate ", bytes, " bytes"));
  return {memory, [device, stream = context.stream](void* pointer) {
            try {
              const DeviceGuard owner(device);
              cudaFreeAsync(pointer, stream);
            } catch (const CudaError&) {  // the runtime has shut down, and the memory with it
            }
          }};
}

Tensor Queue::scratch(DType dtype, const Shape& shape) {
  return scratch_.emplace_back(Tensor::empty(dtype, shape, device_, context_));
}

void Queue::clear(const Tensor& dense) const {
  if (dense.size() == 0) return;
  check(cudaMemsetAsync(dense.data(), 0, dense.size() * dense.item_size(), stream()),
        "clear memory");
}

Tensor Queue::read(const Tensor& tensor, Regularity regularity) {
  if (has(regularity, tensor)) return tensor;
  Tensor staging = scratch(tensor.dtype(), tensor.shape());
  copy(*this, tensor, staging);
  return staging;
}

Tensor Queue::write(const Tensor& tensor, Regularity regularity) {
  if (has(regularity, tensor)) return tensor;
  return staged_.emplace_back(scratch(tensor.dtype(), tensor.shape()), tensor).first;
}

void Queue::finish() {
  for (const auto& [staging, tensor] : staged_) copy(*this, staging, tensor);
}

}  // namespace foothill::cuda
