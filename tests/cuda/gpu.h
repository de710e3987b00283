// A stream on a GPU, real or emulated, and the means to put tensors there in awkward layouts.
#pragma once

#include <cuda_runtime_api.h>

#include "cuda/queue.h"
#include "operator_tests.h"

namespace foothill::testing {

enum class Layout {
  kDense,
  kShifted,     // dense, and off the boundary of a vector
  kPitched,     // rows a whole number of vectors apart
  kRagged,      // rows one element further apart than they are long
  kSliced,      // a gap after every axis but the last
  kReversed,    // the same, with those axes backwards
  kTransposed,  // column-major, in every other element
};
inline constexpr int kLayouts = 7;

// A view in a buffer, of which the rest is a filler that nothing may change.
struct Placed {
  Tensor buffer;
  Tensor view;
};

// A sample with its inputs and outputs on the GPU, ready to run.
struct Job {
  Call call;
  std::vector<Placed> inputs{};
  std::vector<Placed> results{};  // the outputs, and then the inputs that are written in place
};

// A capture of what `work` queues on a stream.
class Graph {
 public:
  Graph(Device device, Stream stream, const std::function<void()>& work)
      : guard_(device), stream_(stream) {
    cuda::check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "begin a capture");
    cudaGraph_t graph = nullptr;
    try {
      work();
    } catch (...) {  // A capture that was left open would fail every later test.
      if (cudaStreamEndCapture(stream, &graph) == cudaSuccess) cudaGraphDestroy(graph);
      cudaGetLastError();
      throw;
    }
    cuda::check(cudaStreamEndCapture(stream, &graph), "end a capture");
    cuda::check(cudaGraphInstantiate(&instance_, graph, 0), "instantiate a graph");
    cudaGraphDestroy(graph);
  }
  ~Graph() { cudaGraphExecDestroy(instance_); }

  void replay() const { cuda::check(cudaGraphLaunch(instance_, stream_), "launch a graph"); }

 private:
  cuda::DeviceGuard guard_;
  Stream stream_;
  cudaGraphExec_t instance_ = nullptr;
};

class Gpu : public ::testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  void wait() const;

  // Tensors on the host are contiguous.
  Placed place(const Tensor& values, Layout layout = Layout::kDense) const;
  void overwrite(const Placed& placed, const Tensor& values) const;
  Tensor fetch(const Placed& placed) const;
  Tensor fetch(const Tensor& dense) const;

  // `layout` is asked once for each tensor.
  Job job_of(const Sample& sample, const std::function<Layout()>& layout) const;
  Job job_of(const Sample& sample) const {
    return job_of(sample, [] { return Layout::kDense; });
  }
  std::vector<Tensor> results_of(const Job& job) const;

  Device device_ = Device::cuda();
  Context context_;

 private:
  Placed reserve(const Tensor& like, Layout layout) const;

  // These only queue a copy.
  void copy(const Tensor& from, const Tensor& to) const;
  Tensor download(const Tensor& dense) const;

  mutable std::vector<Tensor> in_flight_;
};

}  // namespace foothill::testing
