#include "gpu.h"

#include "cuda/queue.h"
#include "fence.h"

namespace foothill::testing {
namespace {

constexpr std::uint8_t kFiller = 0x7B;

int64_t bytes_of(const Tensor& tensor) { return tensor.size() * tensor.item_size(); }

std::vector<int64_t> strides_of(const Tensor& tensor, Layout layout) {
  using enum Layout;
  const int rank = tensor.rank();
  const int64_t vector = cuda::kWidestAccess / tensor.item_size();
  std::vector<int64_t> strides(rank);
  int64_t step = layout == kTransposed ? 2 : 1;
  for (int i = 0; i < rank; ++i) {
    const int axis = layout == kTransposed ? i : rank - 1 - i;
    strides[axis] = layout == kReversed && i > 0 ? -step : step;
    step *= std::max<int64_t>(tensor.shape()[axis], 1);
    if (layout == kRagged && i == 0) ++step;
    if (layout == kSliced || layout == kReversed || (layout == kPitched && i == 0)) {
      step = round_up(step + 1, vector);
    }
  }
  return strides;
}

// Calls visit(place in the buffer, place in a contiguous tensor), both in bytes, for each element.
template <class Visitor>
void for_each_element(const Placed& placed, const Visitor& visit) {
  int64_t here = 0;
  for_each_address(placed.view, [&](const char* element) {
    visit(element - placed.buffer.data<char>(), here);
    here += placed.view.item_size();
  });
}

Tensor filler(int64_t bytes) {
  return tensor_of(kUInt8, {bytes}, std::vector<std::uint8_t>(bytes, kFiller));
}

// The view's elements, taken out of an image of its buffer.
Tensor gather(const Placed& placed, const Tensor& image) {
  Tensor values = Tensor::empty(placed.view.dtype(), placed.view.shape());
  for_each_element(placed, [&](int64_t there, int64_t here) {
    std::memcpy(values.data<char>() + here, image.data<char>() + there, values.item_size());
    std::memset(image.data<char>() + there, kFiller, values.item_size());
  });
  EXPECT_EQ(std::ranges::count(values_of<std::uint8_t>(image), kFiller), image.size())
      << "memory around a tensor was written";
  return values;
}

}  // namespace

void Gpu::SetUp() {
  int devices = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&devices); status != cudaSuccess) {
    ASSERT_EQ(std::getenv("FOOTHILL_REQUIRE_GPU"), nullptr) << cudaGetErrorString(status);
    GTEST_SKIP() << cudaGetErrorString(status);
  }
  // The last, so that where there are several it is not the current one.
  device_ = Device::cuda(devices - 1);
  const cuda::DeviceGuard guard(device_);
  ASSERT_EQ(cudaStreamCreateWithFlags(&context_.stream, cudaStreamNonBlocking), cudaSuccess);
}

void Gpu::TearDown() {
  if (context_.stream == nullptr) return;
  wait();
  cudaStreamDestroy(context_.stream);
}

void Gpu::wait() const {
  cuda::check(cudaStreamSynchronize(context_.stream), "finish");
  in_flight_.clear();
}

void Gpu::copy(const Tensor& from, const Tensor& to) const {
  if (from.size() == 0) return;
  const cuda::DeviceGuard guard(device_);
  cuda::check(
      cudaMemcpyAsync(to.data(), from.data(), bytes_of(from), cudaMemcpyDefault, context_.stream),
      "copy");
  in_flight_.push_back(from.device().is_cuda() ? to : from);
}

Tensor Gpu::download(const Tensor& dense) const {
  Tensor values = Tensor::empty(dense.dtype(), dense.shape());
  copy(dense, values);
  return values;
}

Placed Gpu::reserve(const Tensor& like, Layout layout) const {
  const std::vector<int64_t> strides = strides_of(like, layout);
  int64_t before = 0;
  int64_t after = like.item_size();
  for (int axis = 0; axis < like.rank() && like.size() > 0; ++axis) {
    (strides[axis] < 0 ? before : after) +=
        std::abs(strides[axis]) * (like.shape()[axis] - 1) * like.item_size();
  }
  if (layout == Layout::kShifted) {  // if it can, up against the end of the allocation
    before = std::max(round_up(after, cuda::kWidestAccess) - after, like.item_size());
  }
  const Tensor buffer =
      Tensor::empty(kUInt8, {round_up(before + after, cuda::kWidestAccess)}, device_, context_);
  return {buffer, {buffer.data<char>() + before, like.dtype(), like.shape(), strides, device_}};
}

Placed Gpu::place(const Tensor& values, Layout layout) const {
  Placed placed = reserve(values, layout);
  overwrite(placed, values);
  return placed;
}

void Gpu::overwrite(const Placed& placed, const Tensor& values) const {
  const Tensor image = filler(placed.buffer.size());
  for_each_element(placed, [&](int64_t there, int64_t here) {
    std::memcpy(image.data<char>() + there, values.data<char>() + here, values.item_size());
  });
  copy(image, placed.buffer);
}

Tensor Gpu::fetch(const Tensor& dense) const {
  Tensor values = download(dense);
  wait();
  return values;
}

Tensor Gpu::fetch(const Placed& placed) const { return gather(placed, fetch(placed.buffer)); }

Job Gpu::job_of(const Sample& sample, const std::function<Layout()>& layout) const {
  Job job{sample.call};
  std::vector<Placed> mutated;
  for (std::size_t i = 0; i < job.call.inputs.size(); ++i) {
    for (Tensor& tensor : job.call.inputs[i]) {
      tensor = job.inputs.emplace_back(place(tensor, layout())).view;
      if (job.call.op.inputs[i].mutated) mutated.push_back(job.inputs.back());
    }
  }
  sample.apply_weight(job.call, context_);
  job.call.set_context(context_);
  prepare(job.call);
  Outputs out = job.call.outputs;
  for (Operand& output : out) {
    for (Tensor& tensor : output) {
      const Placed& placed = job.results.emplace_back(reserve(tensor, layout()));
      copy(filler(placed.buffer.size()), placed.buffer);
      tensor = placed.view;
    }
  }
  bind_out(job.call, out);
  job.results.insert(job.results.end(), mutated.begin(), mutated.end());
  return job;
}

std::vector<Tensor> Gpu::results_of(const Job& job) const {
  std::vector<Tensor> results;
  results.reserve(job.results.size());
  for (const Placed& output : job.results) results.push_back(download(output.buffer));
  wait();
  std::ranges::transform(job.results, results, results.begin(), gather);
  return results;
}

}  // namespace foothill::testing
