// Streams, graphs, allocators, devices and errors.
#include <limits>

#include "cuda/queue.h"
#include "gpu.h"

namespace foothill::testing {
namespace {

Sample grouped_swiglu(const Tensor& x, const Tensor& table) {
  const int64_t groups = table.shape()[0];
  return {"grouped", call_of(x, {.weight_scale = moderate(kFloat32, {groups, x.shape()[1]}, -8),
                                 .quant_scale = moderate(kFloat32, {groups, x.shape()[1] / 2}),
                                 .group_index = table,
                                 .quant_mode = QuantMode::kDynamic})};
}

Sample grouped_quant(const Tensor& x, const Tensor& table, Granularity granularity) {
  return {"grouped", call_of(x, {.smooth_scales = moderate(x.dtype(), {table.size(), x.shape()[1]}),
                                 .group_index = table,
                                 .quant_mode = granularity})};
}

Tensor totals(const std::vector<int32_t>& values) {
  return tensor_of(kInt32, {std::ssize(values)}, values);
}
Tensor counts(const std::vector<int64_t>& values) {
  return tensor_of(kInt64, {std::ssize(values)}, values);
}

TEST_F(Gpu, AGraphReplaysOnNewData) {
  const std::pair<Sample, Sample> cases[] = {
      {grouped_swiglu(moderate(kInt32, {9, 4096}, 12), counts({4, 0, 5})),
       grouped_swiglu(moderate(kInt32, {9, 4096}, 10), counts({1, 3, 2}))},
      {grouped_quant(moderate(kFloat16, {9, 64}), totals({4, 4, 9}), Granularity::kPerToken),
       grouped_quant(moderate(kFloat16, {9, 64}, 1), totals({1, 7, 9}), Granularity::kPerToken)},
      // The second range is the smaller, so the first must have been forgotten.
      {grouped_quant(moderate(kFloat16, {9, 64}), totals({4, 4, 9}), Granularity::kPerTensor),
       grouped_quant(moderate(kFloat16, {9, 64}, 1), totals({1, 7, 9}), Granularity::kPerTensor)}};
  for (const auto& [before, after] : cases) {
    SCOPED_TRACE(before);
    const Job job = job_of(before);
    const Graph graph(device_, context_.stream, [&] { run(job.call); });
    graph.replay();
    EXPECT_EQ(digest(results_of(job)), digest(before.run()));

    auto placed = job.inputs.begin();
    for (const Operand& input : after.call.inputs) {
      for (const Tensor& values : input) overwrite(*placed++, values);
    }
    graph.replay();
    EXPECT_EQ(digest(results_of(job)), digest(after.run()));
  }
}

TEST_F(Gpu, AnEarlierResultMayBeDroppedDuringACapture) {
  const Sample sample = grouped_swiglu(moderate(kInt32, {3, 64}, 12), counts({1, 2}));
  const Job job = job_of(sample);
  std::optional<Tensor> earlier = Tensor::empty(kUInt8, {64}, device_, context_);
  const Graph graph(device_, context_.stream, [&] {
    earlier.reset();
    run(job.call);
  });
  graph.replay();
  EXPECT_EQ(digest(results_of(job)), digest(sample.run()));
  // This allocation frees the earlier one.
  EXPECT_NO_THROW(Tensor::empty(kUInt8, {64}, device_, context_));
}

TEST_F(Gpu, AResultOfOneGraphMayBeDroppedDuringTheCaptureOfAnother) {
  std::optional<Tensor> result;
  const auto replace = [&] { result = Tensor::empty(kUInt8, {64}, device_, context_); };
  const Graph first(device_, context_.stream, replace);
  first.replay();
  const Graph second(device_, context_.stream, replace);
  second.replay();
  EXPECT_NO_THROW(replace());
  result.reset();
  wait();
}

TEST_F(Gpu, ACaptureEndsWithItsException) {
  const auto fail = [] { throw CudaError("a failure"); };
  EXPECT_THROW(Graph(device_, context_.stream, fail), CudaError);
  EXPECT_EQ(cudaStreamSynchronize(context_.stream), cudaSuccess);
}

TEST_F(Gpu, CountsPastTheRowsEndThere) {
  constexpr int64_t kHuge = std::numeric_limits<int64_t>::max();
  const Tensor x = moderate(kInt32, {3, 64}, 12);
  for (const auto& [bad, good] : {std::pair{counts({1, 3}), counts({1, 2})},
                                  {counts({kHuge, kHuge, kHuge}), counts({3, 0, 0})},
                                  {counts({-kHuge, 2, -1}), counts({0, 2, 0})}}) {
    const Job job = job_of(grouped_swiglu(x, bad));
    run(job.call);
    EXPECT_EQ(digest(results_of(job)), digest(grouped_swiglu(x, good).run()));
  }
}

// The emulator and compute-sanitizer see reads, and the filler around the outputs shows writes.
TEST_F(Gpu, NoTableLeadsOutOfBounds) {
  for (const int64_t groups : {1, 5, 70}) {
    for (const int top : {2, 7, 30}) {
      for (const Sample& sample :
           {grouped_swiglu(moderate(kInt32, {50, 64}), moderate(kInt64, {groups}, 2 * top)),
            grouped_swiglu(moderate(kInt32, {50, 64}), moderate(kInt64, {groups, 2}, top)),
            grouped_quant(moderate(kFloat16, {50, 64}), moderate(kInt32, {groups}, top),
                          Granularity::kPerToken)}) {
        const Job job = job_of(sample);
        run(job.call);
        for (const float scale : values_of<float>(results_of(job)[1])) {
          EXPECT_TRUE(scale >= 0 && scale < 1) << sample << ": " << scale;
        }
      }
    }
  }
}

TEST_F(Gpu, RowsMayLieGigabytesApart) {
  constexpr int64_t kPitch = (int64_t{1} << 31) + 16;
  const Tensor x = moderate(kFloat16, {2, 64});
  const Tensor buffer = Tensor::empty(kFloat16, {kPitch + 64}, device_, context_);
  const Tensor far(buffer.data(), kFloat16, x.shape(), {kPitch, 1}, device_);
  foreach_expm1({place(x).view}, {.out = std::vector{far}}, context_);
  const DynamicQuantResult result = dynamic_quant(far, {}, context_);
  EXPECT_EQ(digest({fetch(result.y)}), digest({dynamic_quant(foreach_expm1({x})[0]).y}));
}

TEST_F(Gpu, Expm1WorksInPlace) {
  for (const Layout layout : {Layout::kDense, Layout::kTransposed}) {
    const Tensor values = moderate(kFloat32, {70, 100});
    const Placed x = place(values, layout);
    foreach_expm1({x.view}, {.out = std::vector{x.view}}, context_);
    EXPECT_EQ(digest({fetch(x)}), digest(foreach_expm1({values})));
  }
}

// Hands out one buffer piece by piece.
struct Arena : Allocator {
  explicit Arena(Tensor memory) : buffer(std::move(memory)) {}

  std::shared_ptr<void> allocate(int64_t bytes, Device device, Stream stream) override {
    EXPECT_EQ(device, buffer.device());
    streams.push_back(stream);
    ++held;
    used += round_up(bytes, 16);
    return {buffer.data<char>() + used - round_up(bytes, 16), [this](void*) { --held; }};
  }

  Tensor buffer;
  int64_t used = 0;
  int held = 0;
  std::vector<Stream> streams;
};

TEST_F(Gpu, ResultsAndScratchComeFromTheAllocator) {
  Arena arena(Tensor::empty(kUInt8, {4096}, device_, context_));
  const Context context{.stream = context_.stream, .allocator = &arena};
  const Tensor values = moderate(kFloat16, {5, 48});
  const Placed x = place(values);
  const DynamicQuantOptions options{.quant_mode = Granularity::kPerChannel};

  const DynamicQuantResult result = dynamic_quant(x.view, options, context);
  EXPECT_EQ(result.y.data(), arena.buffer.data());
  EXPECT_EQ(result.y.device(), device_);
  EXPECT_EQ(arena.streams, std::vector(3, context.stream));  // y, scale and the ranges
  EXPECT_EQ(arena.held, 2);
  EXPECT_EQ(digest({fetch(result.y)}), digest({dynamic_quant(values, options).y}));

  ++arena.used;
  EXPECT_EQ(blame([&] { dynamic_quant(x.view, options, context); }), "allocator");
}

TEST_F(Gpu, DevicesDoNotMix) {
  const Tensor values = moderate(kFloat16, {2, 16});
  const Tensor factors = moderate(kFloat16, {16});
  const Placed x = place(values);
  const Tensor elsewhere(x.view.data(), kFloat16, {16}, Device::cuda(device_.index + 1));
  EXPECT_EQ(blame([&] { dynamic_quant(x.view, {.smooth_scales = factors}); }), "smooth_scales");
  EXPECT_EQ(blame([&] { dynamic_quant(x.view, {.smooth_scales = elsewhere}); }), "smooth_scales");
  EXPECT_EQ(blame([&] { foreach_expm1({values, x.view}); }), "x");
  EXPECT_EQ(blame([&] { foreach_expm1({x.view}, {.out = std::vector{values}}); }), "out");
  const Tensor packed = pack_weight(place(wild(kInt8, {4, 4})).view, context_);
  EXPECT_EQ(blame([&] { quant_matmul(wild(kInt8, {4, 4}), packed); }), "x2");
}

TEST_F(Gpu, CudaErrorsAreThrownAndForgotten) {
  const Placed x = place(moderate(kFloat16, {1, 16}));
  const Tensor nowhere(x.view.data(), kFloat16, {1, 16}, Device::cuda(1000));
  EXPECT_THROW(dynamic_quant(nowhere), CudaError);
  const Tensor vast(x.view.data(), kFloat16, {int64_t{1} << 40, 16}, {0, 1}, device_);
  EXPECT_THROW(dynamic_quant(vast, {}, context_), CudaError);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);

  dynamic_quant(x.view, {}, context_);
  int current = -1;
  cudaGetDevice(&current);
  EXPECT_EQ(current, 0);
}

}  // namespace
}  // namespace foothill::testing
