// As much of the CUDA runtime as Foothill and its tests call, for one host thread. Work is done as
// late as it may be: when its own stream is waited for.
#include "runtime.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "device_memory.h"
#include "simt.h"

using emulator::Work;

// NOLINTBEGIN(readability-identifier-naming): CUDA's names

struct CUgraph_st {
  std::vector<Work> work;
  std::vector<std::shared_ptr<void>> memory;
  bool spoiled = false;
};

struct CUgraphExec_st : CUgraph_st {};

struct CUstream_st {
  int device;
  std::vector<Work> work{};
};

namespace {

int current_device = 0;
cudaError_t last_error = cudaSuccess;
std::array<CUstream_st, emulator::kDevices> default_streams{{{0}, {1}}};

struct {
  cudaStream_t stream = nullptr;
  std::unique_ptr<CUgraph_st> graph;
  cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  unsigned long long id = 0;

  bool takes(cudaStream_t other) const { return graph && other == stream; }
} capture;

// A graph keeps its memory for its next launch, whoever frees it.
std::set<void*> graph_memory;

cudaError_t refuse(cudaError_t error) { return last_error = error; }

cudaError_t spoil_capture() {
  capture.graph->spoiled = true;
  return refuse(cudaErrorStreamCaptureUnsupported);
}

CUstream_st& queue_of(cudaStream_t stream) {
  return stream != nullptr ? *stream : default_streams[current_device];
}

}  // namespace

cudaError_t emulator::enqueue(cudaStream_t stream, Work work) {
  if (queue_of(stream).device != current_device) return refuse(cudaErrorInvalidResourceHandle);
  (capture.takes(stream) ? capture.graph->work : queue_of(stream).work).push_back(std::move(work));
  return cudaSuccess;
}

cudaError_t emulator::act_outside_streams() {
  const bool forbidden = capture.graph && capture.mode != cudaStreamCaptureModeRelaxed;
  return forbidden ? spoil_capture() : cudaSuccess;
}

cudaError_t emulator::launch(const cudaLaunchConfig_t& config, Thread thread) {
  if (config.gridDim.x == 0 || config.blockDim.x == 0 || config.blockDim.x > kMostThreads ||
      config.dynamicSmemBytes > kMostSharedBytes) {
    return refuse(cudaErrorInvalidConfiguration);
  }
  return enqueue(config.stream, [config, thread = std::move(thread)] { run_grid(config, thread); });
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaErrorMemoryAllocation) return "out of memory";
  if (error == cudaErrorInvalidDevice) return "invalid device ordinal";
  return "refused by the emulator";
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = emulator::kDevices;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_device;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= emulator::kDevices) return refuse(cudaErrorInvalidDevice);
  current_device = device;
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = new CUstream_st{current_device};
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  if (capture.takes(stream)) return spoil_capture();
  emulator::on_device(queue_of(stream).device, [&] {
    for (const Work& work : std::exchange(queue_of(stream).work, {})) work();
  });
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const std::unique_ptr<CUstream_st> owned(stream);
  return cudaStreamSynchronize(stream);
}

cudaError_t cudaMallocAsync(void** memory, std::size_t bytes, cudaStream_t stream) {
  *memory = emulator::allocate(queue_of(stream).device, bytes);
  if (*memory == nullptr) return refuse(cudaErrorMemoryAllocation);
  if (!capture.takes(stream)) return cudaSuccess;
  graph_memory.insert(*memory);
  capture.graph->memory.emplace_back(*memory, [](void* own) {
    graph_memory.erase(own);
    emulator::release(own);
  });
  return cudaSuccess;
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream) {
  if (!capture.takes(stream)) {
    if (graph_memory.contains(memory)) return cudaSuccess;
    return emulator::enqueue(stream, [=] { emulator::release(memory); });
  }
  // A graph may free only its own memory.
  const auto is_it = [=](const std::shared_ptr<void>& own) { return own.get() == memory; };
  return std::ranges::any_of(capture.graph->memory, is_it) ? cudaSuccess : spoil_capture();
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* /*graph*/,
                                     const cudaGraphNode_t** /*dependencies*/,
#if CUDART_VERSION >= 13000
                                     const cudaGraphEdgeData** /*edges*/,
#endif
                                     std::size_t* /*count*/) {
  *id = capture.id;
  *status = capture.takes(stream) ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* memory, int byte, std::size_t bytes, cudaStream_t stream) {
  return emulator::enqueue(stream, [=] { std::memset(memory, byte, bytes); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
  return emulator::enqueue(stream, [=] { std::memcpy(to, from, bytes); });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, capture.mode);
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  capture.stream = stream;
  ++capture.id;
  capture.graph = std::make_unique<CUgraph_st>();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t /*stream*/, cudaGraph_t* graph) {
  std::unique_ptr<CUgraph_st> captured = std::move(capture.graph);
  if (captured->spoiled) return refuse(cudaErrorStreamCaptureInvalidated);
  *graph = captured.release();
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* instance, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  *instance = new CUgraphExec_st{*graph};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t instance, cudaStream_t stream) {
  return emulator::enqueue(stream, [instance] {
    for (const Work& work : instance->work) work();
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t instance) {
  delete instance;
  return cudaSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
// NOLINTEND(readability-identifier-naming)
