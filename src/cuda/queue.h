// One call's work on the caller's stream. Nothing here waits for the device or reads its memory, so
// a call can be captured in a graph.
#pragma once

#include <cuda_runtime_api.h>

#include <vector>

#include "cuda/layout.h"

namespace foothill::cuda {

// Throws CudaError, which names `action`, unless the status is success.
void check(cudaError_t status, std::string_view action);

// Returns memory from the context's allocator, or else from cudaMallocAsync.
std::shared_ptr<void> allocate(int64_t bytes, Device device, const Context& context);

// Makes a device current, for as long as it lives.
class DeviceGuard {
 public:
  explicit DeviceGuard(Device device);
  DeviceGuard(const DeviceGuard&) = delete;
  DeviceGuard& operator=(const DeviceGuard&) = delete;
  ~DeviceGuard();

 private:
  int current_;
  int previous_ = 0;
};

// Lets this thread allocate and free beside a capture that is under way, for as long as it lives.
class RelaxedCapture {
 public:
  RelaxedCapture() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { cudaThreadExchangeStreamCaptureMode(&mode_); }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

class Queue {
 public:
  Queue(Device device, Stream stream, Allocator* allocator)
      : device_(device), context_{.stream = stream, .allocator = allocator}, guard_(device) {}

  Device device() const { return device_; }
  Stream stream() const { return context_.stream; }

  // Allocates a dense, uninitialised tensor that is valid until the call ends.
  Tensor scratch(DType dtype, const Shape& shape);
  void clear(const Tensor& dense) const;

  // These return the tensor itself if it is regular enough, and otherwise a dense staging copy.
  // `read` fills that copy, and `finish` moves the one from `write` into place.
  Tensor read(const Tensor& tensor, Regularity regularity = Regularity::kDense);
  Tensor write(const Tensor& tensor, Regularity regularity = Regularity::kDense);

  // Reads an input as Rows, which are empty if it is absent.
  Rows rows(const Call& call, int input, Regularity regularity = Regularity::kRows) {
    return call.has(input) ? Rows(read(call.input(input), regularity)) : Rows();
  }

  // Moves what was written to staging copies into place.
  void finish();

 private:
  Device device_;
  Context context_;
  DeviceGuard guard_;
  std::vector<Tensor> scratch_;
  std::vector<std::pair<Tensor, Tensor>> staged_;
};

// Queues a copy between tensors of one dtype and size, with any strides.
void copy(const Queue& queue, const Tensor& from, const Tensor& to);

}  // namespace foothill::cuda
