#include "cuda/layout.h"

#include "core/axes.h"

namespace foothill::cuda {
namespace {

int64_t width_of(const Tensor& tensor) { return tensor.rank() > 0 ? tensor.shape()[-1] : 1; }

}  // namespace

Strided::Strided(const Tensor& tensor) : data_(tensor.data<std::byte>()) {
  const Axes axes(tensor);
  rank_ = axes.rank;
  for (int axis = 0; axis < rank_; ++axis) {
    dims_[axis] = Radix(axes.dims[axis]);
    steps_[axis] = axes.steps[axis];
  }
}

bool has(Regularity regularity, const Tensor& tensor) {
  const Axes axes(tensor);
  if (axes.steps[0] != tensor.item_size()) return false;
  if (axes.rank == 1 || regularity == Regularity::kRuns) return true;
  return regularity == Regularity::kRows && axes.rank == 2 && axes.dims[0] == width_of(tensor);
}

Rows::Rows(const Tensor& tensor) : data(tensor.data<std::byte>()), dtype(tensor.dtype()) {
  const Axes axes(tensor);
  pitch = axes.rank == 1 ? width_of(tensor) * tensor.item_size() : axes.steps[1];
}

bool is_aligned(const Tensor& tensor) {
  const Axes axes(tensor);
  if (axes.steps[0] != tensor.item_size()) return true;  // it will be staged
  auto bits = reinterpret_cast<std::intptr_t>(tensor.data());
  for (int axis = 1; axis < axes.rank; ++axis) bits |= axes.steps[axis];
  return bits % kWidestAccess == 0;
}

bool are_aligned(const Call& call, std::initializer_list<int> inputs, int output) {
  return is_aligned(call.output(output)) && std::ranges::all_of(inputs, [&](int input) {
           return !call.has(input) || is_aligned(call.input(input));
         });
}

}  // namespace foothill::cuda
