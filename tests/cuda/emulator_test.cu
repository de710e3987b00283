// The emulator catches what it is there to catch.
#include "cuda/vec.cuh"
#include "gpu.h"

namespace foothill::testing {
namespace {

using namespace cuda;

class Emulator : public Gpu {
 protected:
  template <class Kernel>
  void run_block(const Kernel& kernel, int shared_words = 0) const {
    launch(Queue(device_, context_.stream, nullptr), {1, 2 * kWarp, shared_words}, kernel);
    wait();
  }
};

TEST_F(Emulator, CatchesEveryKernelWithItsBarrierRemoved) {
  int caught = 0;
  for (const Sample& sample : gpu_samples()) {
    const Job job = job_of(sample);
    const Notes plan = explain(job.call, device_, {1 << 18, 1}).plan;
    if (plan[0].second != "a block per row" || sample.run()[1].data<float>()[0] == 0) continue;
    emulator::remove_barriers(true);
    run(job.call);
    EXPECT_NE(digest(results_of(job)), digest(sample.run())) << sample;
    emulator::remove_barriers(false);
    ++caught;
  }
  EXPECT_GT(caught, 20);
}

TEST_F(Emulator, CatchesThreadsThatAreLeftWaiting) {
  EXPECT_DEATH(run_block([] {
                 if (threadIdx.x < kWarp) __syncthreads();
               }),
               "part of a block");
  EXPECT_DEATH(run_block([] {
                 if (threadIdx.x > 0) __shfl_sync(kWholeWarp, 1, 0);
               }),
               "part of a warp");
}

TEST_F(Emulator, CatchesStrayAccesses) {
  const Placed placed = place(moderate(kFloat32, {16}));
  auto* data = placed.view.data<std::byte>();
  const auto move = [=](int from) {
    return [=] { store(data, 0, load<float, 4>(data, from, Whole()), Whole()); };
  };
  run_block(move(12));
  EXPECT_EXIT(run_block(move(16)), ::testing::KilledBySignal(SIGSEGV), "");
  EXPECT_DEATH(run_block(move(1)), "");  // not aligned
  EXPECT_EXIT(*placed.view.data<volatile float>() = 0, ::testing::KilledBySignal(SIGSEGV), "");
  EXPECT_DEATH(run_block([] { shared_words[threadIdx.x] = 0; }, kWarp), "past its shared memory");
}

TEST_F(Emulator, CatchesACaptureThatWaits) {
  cudaStreamBeginCapture(context_.stream, cudaStreamCaptureModeGlobal);
  EXPECT_THROW(wait(), CudaError);
  cudaGraph_t graph = nullptr;
  EXPECT_EQ(cudaStreamEndCapture(context_.stream, &graph), cudaErrorStreamCaptureInvalidated);
  cudaGetLastError();
}

}  // namespace
}  // namespace foothill::testing
