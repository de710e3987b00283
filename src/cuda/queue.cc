#include "cuda/queue.h"

#include <algorithm>
#include <mutex>

namespace foothill::cuda {
namespace {

bool is_capturing(Stream stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  check(cudaStreamIsCapturing(stream, &status), "ask about a capture");
  return status != cudaStreamCaptureStatusNone;
}

void free_async(void* memory, Stream stream) {
  const RelaxedCapture relaxed;  // Another stream may be capturing.
  check(cudaFreeAsync(memory, stream), "free memory");
}

// A capture may free only what a graph allocated. Other memory waits here, until its stream
// allocates outside a capture again.
class PostponedFrees {
 public:
  void add(void* memory, Device device, Stream stream) {
    const std::lock_guard lock(mutex_);
    frees_.push_back({memory, device, stream});
  }

  void catch_up(Device device, Stream stream) {
    const std::lock_guard lock(mutex_);
    const auto others = [&](const Free& f) { return f.device != device || f.stream != stream; };
    const auto kept = std::partition(frees_.begin(), frees_.end(), others) - frees_.begin();
    while (std::ssize(frees_) > kept) {
      void* memory = frees_.back().memory;
      frees_.pop_back();
      free_async(memory, stream);
    }
  }

 private:
  struct Free {
    void* memory;
    Device device;
    Stream stream;
  };

  std::mutex mutex_;
  std::vector<Free> frees_;
};

PostponedFrees& postponed_frees() {
  static auto* const frees = new PostponedFrees;  // Tensors may outlive static objects.
  return *frees;
}

}  // namespace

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
  const Stream stream = context.stream;
  const bool of_graph = is_capturing(stream);
  if (!of_graph) postponed_frees().catch_up(device, stream);
  void* memory = nullptr;
  const RelaxedCapture relaxed;
  check(cudaMallocAsync(&memory, bytes, stream), concat("allocate ", bytes, " bytes"));
  return {memory, [=](void* pointer) {
            try {
              const DeviceGuard owner(device);
              if (of_graph || !is_capturing(stream)) return free_async(pointer, stream);
              postponed_frees().add(pointer, device, stream);
            } catch (const CudaError&) {  // The runtime has shut down, or the graph never ran.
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
