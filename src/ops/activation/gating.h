// What the GELUs and the gradients of activations share on the host: their tensors by role, their
// checks and their plans.
#pragma once

#include <optional>

#include "core/call.h"
#include "cpu/tile_grid.h"
#include "cuda/grid.h"
#include "cuda/kernel.h"
#include "foothill/gate_activation.h"
#include "foothill/gelu_approximation.h"

namespace foothill::ops::activation {

// Describes a function f of the gates a, perhaps times their partners b, or the gradient of that. A
// tensor that the operator does not have is null.
struct Gating {
  GateActivation function;
  const Tensor* x;
  std::optional<int> axis{};  // if there is one, a and b are its halves; otherwise a is all of x
  bool gate_first = true;
  const Tensor* grad = nullptr;

  const Tensor* activated = nullptr;  // f(a)
  const Tensor* product = nullptr;    // f(a) * b
  const Tensor* dx = nullptr;  // grad * b * f'(a) in the place of a, and grad * f(a) in that of b

  // These view the places of a and of b in a tensor that is shaped like x.
  Tensor gates_of(const Tensor& whole) const;
  Tensor partners_of(const Tensor& whole) const;
};

GateActivation function_of(GeluApproximation approximation);

// Refuses an x that is odd along the axis that `dim` names, and returns the shape of a half.
Shape half_shape(Call& call, int x, int dim);

// The plans see the gates as [rows, width], where a row is all that follows from the axis on.
TileGrid tiles_of(const Gating& gating);
inline constexpr int kVecSize = 8;
cuda::VecGrid vecs_of(const Gating& gating);

void gate_on_cpu(const Gating& gating, Executor& executor);
void gate_on_cuda(const Gating& gating, cuda::Queue& queue);

// Returns all of an operator's implementation that follows from the Gating of its calls.
template <Gating (*kGatingOf)(const Call&)>
Implementation gating_operator(const std::vector<DTypeRow>& rows, void (*infer)(Call&)) {
  return {
      .rows = rows,
      .profiles = {{kAscend910s | Soc::kAscend950}},
      .other_chips_unknown = true,
      .infer = infer,
      .explain_cpu = [](const Call& call) -> Notes {
        return {{"work", describe(tiles_of(kGatingOf(call)).split(*call.executor), "tile")}};
      },
      .run_on_cpu = [](const Call& call) { gate_on_cpu(kGatingOf(call), *call.executor); },
      .explain_cuda = [](const Call& call) { return describe(vecs_of(kGatingOf(call))); },
  };
}

}  // namespace foothill::ops::activation
