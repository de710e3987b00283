#include "cuda/cublas.h"
#include "cuda/vec.cuh"
#include "gemm/cuda_packing.h"
#include "gemm/product.h"

namespace foothill::gemm {
namespace {

using namespace cuda;

// Copies any int8 [..., lines, depth] into a larger dense one, a vector of kDepthStep to a thread.
// Neighbouring threads go along whichever axis is the closer in memory.
struct Pad {
  Strided matrices;
  int64_t lines;
  int64_t depth;
  int64_t line_stride;
  int64_t depth_stride;
  bool lines_first;
  Radix line_of;
  Radix vec_of_line;
  int64_t vecs;
  int64_t padded_lines;
  Rows padded;

  __device__ void operator()() const {
    int64_t matrix = thread_in_grid();
    if (matrix >= vecs) return;
    int64_t line = lines_first ? line_of.take(matrix) : 0;
    const int64_t first = vec_of_line.take(matrix) * kDepthStep;
    if (!lines_first) line = line_of.take(matrix);
    const std::byte* from = matrices.address(matrix) + line * line_stride;
    const auto vec = make_vec<kDepthStep>([&](int i) {
      return line < lines && first + i < depth ? from[(first + i) * depth_stride] : std::byte{0};
    });
    store(padded[matrix * padded_lines + line], first, vec, Whole());
  }
};

Shape padded_shape(const Shape& shape, int64_t line_step) {
  return {batch_of(shape).size(), round_up(shape[-2], line_step), round_up(shape[-1], kDepthStep)};
}

Tensor pad(const Queue& queue, const Tensor& from, Tensor to) {
  const int64_t vecs = to.size() / kDepthStep;
  launch(
      queue, Grid::of_threads(vecs),
      Pad{Strided(first_column(first_column(from))), from.shape()[-2], from.shape()[-1],
          from.stride(-2), from.stride(-1), std::abs(from.stride(-2)) < std::abs(from.stride(-1)),
          Radix(to.shape()[1]), Radix(to.shape()[2] / kDepthStep), vecs, to.shape()[1], Rows(to)});
  return to;
}

}  // namespace

Tensor padded_copy(cuda::Queue& queue, const Tensor& lines, int64_t line_step) {
  return pad(queue, lines, queue.scratch(DType::kInt8, padded_shape(lines.shape(), line_step)));
}

Tensor pack_on_cuda(const Tensor& w, const Context& context) {
  const Queue queue(w.device(), context.stream, context.allocator);
  const Tensor lines = transposed(w);
  return pad(
      queue, lines,
      Tensor::empty(DType::kInt8, padded_shape(lines.shape(), kColumnStep), w.device(), context));
}

}  // namespace foothill::gemm
