#include "cuda/vec.cuh"
#include "ops/layout/la_preprocess/cuda_plan.h"

namespace foothill::ops::la_preprocess {
namespace {

using namespace cuda;

constexpr int kVecSize = CudaPlan::kVecSize;

// A tensor of dense heads, with its other strides in elements.
struct Heads {
  Heads(const Tensor& tensor, int token_axis, int head_axis)
      : data(tensor.data<std::byte>()),
        batch_stride(tensor.stride(0)),
        token_stride(tensor.stride(token_axis)),
        head_stride(tensor.stride(head_axis)) {}

  FOOTHILL_LANE int64_t offset(int64_t batch, int64_t token, int64_t head) const {
    return batch * batch_stride + token * token_stride + head * head_stride;
  }

  std::byte* data;
  int64_t batch_stride;
  int64_t token_stride;
  int64_t head_stride;
};

struct Part {
  Part(const Call& call, int input, Queue& queue)
      : sizes(transpose_of(call, input)),
        vec_of_head(ceil_div(sizes.depth, kVecSize)),
        head_of(sizes.heads),
        token_of(sizes.padded),
        in(queue.read(call.input(input), Regularity::kRuns), 1, 2),
        out(queue.write(call.output(input), Regularity::kRuns), 2, 1) {}

  Transpose sizes;
  Radix vec_of_head;
  Radix head_of;
  Radix token_of;
  Heads in;
  Heads out;
};

template <class Extent>
struct Kernel {
  CudaPlan plan;
  std::array<Part, 3> parts;
  DType dtype;

  __device__ void operator()() const {
    const int64_t block = blockIdx.x;
    const int which = (block >= plan.first_block[kKey]) + (block >= plan.first_block[kValue]);
    const Part& part = parts[which];
    const int64_t first =
        (block - plan.first_block[which]) * CudaPlan::kVecsPerBlock + thread_in_block();

    // A thread with padding, or with nothing to move, still loads from a valid address, so that no
    // load has to wait behind a branch.
    struct Move {
      Vec<Half, kVecSize> bits;
      bool padding;
      int64_t to;
      Extent extent;
    };
    const auto moves = make_vec<kVecsPerThread>([&](int k) {
      int64_t batch = std::min(first + k * kUsualBlock, plan.vecs[which] - 1);
      const int64_t d = part.vec_of_head.take(batch) * kVecSize;
      const int64_t head = part.head_of.take(batch);
      const int64_t token = part.token_of.take(batch);
      const bool padding = token >= part.sizes.tokens;
      const Extent extent(part.sizes.depth - d);
      const int64_t from = part.in.offset(batch, padding ? 0 : token, head) + d;
      return Move{load<Half, kVecSize>(part.in.data, from, extent), padding,
                  part.out.offset(batch, token, head) + d, extent};
    });
    unrolled<kVecsPerThread>([&](int k) {
      auto [bits, padding, to, extent] = moves[k];
      if (dtype == DType::kBFloat16) bits = narrow(widen(bits, dtype), DType::kFloat16);
      if (padding) bits = {};
      if (first + k * kUsualBlock < plan.vecs[which]) store(part.out.data, to, bits, extent);
    });
  }
};

}  // namespace

void run_on_cuda(const Call& call, cuda::Queue& queue) {
  const CudaPlan plan(call);
  const std::array parts{Part(call, kQuery, queue), Part(call, kKey, queue),
                         Part(call, kValue, queue)};
  visit_extent(plan.aligned, [&]<class Extent>(Extent) {
    launch(queue, plan.grid, Kernel<Extent>{plan, parts, call.dtype(kQuery)});
  });
}

}  // namespace foothill::ops::la_preprocess
