#include "ops/matmul/grouped_matmul/cuda_plan.h"

#include "cuda/cublas.h"

namespace foothill::ops::grouped_matmul {

using namespace cuda;

CudaPlan::CudaPlan(const Call& call)
    : rows(call.shape(kX)[0]),
      depth(call.shape(kX)[1]),
      columns(call.shape(kWeight)[-1]),
      row_of(rows),
      grid{rows * ceil_div(columns, kStripWidth), kUsualBlock, kRows * kRows * kStripWidth} {}

Tensor CudaPlan::view_of(const Tensor& weight) {
  if (weight.layout() != Tensor::Layout::kPacked) return weight;
  const int64_t line = round_up(weight.shape()[-2], kDepthStep);
  const std::array<int64_t, 3> strides{line * round_up(weight.shape()[-1], kColumnStep), 1, line};
  return {weight.data(), weight.dtype(), weight.shape(), std::span(strides).last(weight.rank()),
          weight.device()};
}

CudaPlan::Words CudaPlan::words_of(const Call& call, const Tensor& view) {
  const bool whole = view.shape()[-2] % 4 == 0 && view.shape()[-1] % kVecSize == 0 &&
                     are_aligned(call, {kX, kScale, kBias}, kY);
  const int64_t bits =
      reinterpret_cast<std::intptr_t>(view.data()) | (view.rank() == 3 ? view.stride(0) : 0);
  if (whole && view.stride(-1) == 1 && (bits | view.stride(-2)) % 4 == 0) return Words::kAlongN;
  if (whole && view.stride(-2) == 1 && (bits | view.stride(-1)) % 4 == 0) return Words::kAlongK;
  return Words::kNone;
}

Notes explain_cuda_plan(const Call& call) {
  constexpr std::array kAccesses{"words along N", "words along K", "single elements"};
  const auto words = CudaPlan::words_of(call, CudaPlan::view_of(call.input(kWeight)));
  return {{"traversal", concat("a block per tile: ", CudaPlan::kRows, " rows by ",
                               CudaPlan::kStripWidth, " columns")},
          {"product", concat("dp4a: ", call.inputs[kWeight].size() > 1 ? "a launch per expert"
                                                                       : "one launch")},
          {"access", kAccesses[static_cast<int>(words)]},
          {"grid", text(CudaPlan(call).grid)}};
}

}  // namespace foothill::ops::grouped_matmul
