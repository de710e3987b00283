#include "cuda/queue.h"

#include <algorithm>
#include <limits>
#include <mutex>
#include <optional>

namespace foothill::cuda {
namespace {

using CaptureId = unsigned long long;

// Returns the capture that work on the stream would join, or spoil. The default stream would spoil
// that of any stream which it waits for, and is told so by an error.
std::optional<CaptureId> capture_of(Stream stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  CaptureId id = std::numeric_limits<CaptureId>::max();
  if (cudaStreamGetCaptureInfo(stream, &status, &id) == cudaSuccess) {
    return status == cudaStreamCaptureStatusNone ? std::nullopt : std::optional(id);
  }
  cudaGetLastError();
  return id;
}

// This fails only with nothing to free: the runtime has shut down, or the memory's graph never ran.
void free_async(void* memory, Stream stream) {
  const RelaxedCapture relaxed;  // Another stream may be capturing.
  if (cudaFreeAsync(memory, stream) != cudaSuccess) cudaGetLastError();
}

// A capture may free only what it allocated. Other memory waits here, until its stream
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
  const std::optional<CaptureId> origin = capture_of(stream);
  if (!origin) postponed_frees().catch_up(device, stream);
  void* memory = nullptr;
  const RelaxedCapture relaxed;
  check(cudaMallocAsync(&memory, bytes, stream), concat("allocate ", bytes, " bytes"));
  return {memory, [=](void* pointer) {
            try {
              const DeviceGuard owner(device);
              const std::optional<CaptureId> capture = capture_of(stream);
              if (!capture || capture == origin) return free_async(pointer, stream);
              postponed_frees().add(pointer, device, stream);
            } catch (const CudaError&) {  // The runtime has shut down, and the memory with it.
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
