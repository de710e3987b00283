#include "ops/activation/gating.h"

#include "cpu/dispatch.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(activation, gate_tiles, const ops::activation::Gating&, int64_t, int64_t)
}  // namespace foothill

namespace foothill::ops::activation {
namespace {

Tensor half_of(const Tensor& whole, int axis, bool first) {
  const int64_t half = whole.shape()[axis] / 2;
  return slice_of(whole, axis, first ? 0 : half, half);
}

// Returns the rows and the width of the gates.
std::array<int64_t, 2> matrix_of(const Gating& gating) {
  if (!gating.axis) return {1, gating.x->size()};
  const Shape& x = gating.x->shape();
  const int axis = (*gating.axis + x.rank()) % x.rank();
  return {Shape(x.dims().first(axis)).size(), Shape(x.dims().subspan(axis)).size() / 2};
}

}  // namespace

Tensor Gating::gates_of(const Tensor& whole) const {
  return axis ? half_of(whole, *axis, gate_first) : whole;
}

Tensor Gating::partners_of(const Tensor& whole) const {
  return half_of(whole, axis.value_or(-1), !gate_first);
}

GateActivation function_of(GeluApproximation approximation) {
  if (approximation == GeluApproximation::kNone) return GateActivation::kGelu;
  return approximation == GeluApproximation::kTanh ? GateActivation::kGeluTanh
                                                   : GateActivation::kFastGelu;
}

Shape half_shape(Call& call, int x, int dim) {
  const Shape& whole = call.shape(x);
  const int axis = call.axis_attr(dim, whole);
  call.require(divisible(whole[axis], 2), call.name(x), "must be even along axis ", axis,
               ", got shape ", whole);
  return whole.with(axis, call.divided(whole[axis], 2));
}

TileGrid tiles_of(const Gating& gating) {
  const auto [rows, width] = matrix_of(gating);
  return {rows, width, /*cost=*/6};
}

cuda::VecGrid vecs_of(const Gating& gating) {
  const auto [rows, width] = matrix_of(gating);
  const std::array tensors{gating.x, gating.grad, gating.activated, gating.product, gating.dx};
  return {rows, width, kVecSize, std::ranges::all_of(tensors, [](const Tensor* tensor) {
            return tensor == nullptr || cuda::is_aligned(*tensor);
          })};
}

void gate_on_cpu(const Gating& gating, Executor& executor) {
  const auto kernel = cpu::activation::gate_tiles();
  parallel_for(executor, tiles_of(gating).split(executor),
               [&](int64_t first, int64_t last) { kernel(gating, first, last); });
}

}  // namespace foothill::ops::activation
