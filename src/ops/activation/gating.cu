// A thread activates a vector of gates, and writes whichever results the operator has.
#include "cuda/vec.cuh"
#include "ops/activation/gating.h"
#include "ops/activation/lanes.h"

namespace foothill::ops::activation {
namespace {

using namespace cuda;
using cuda::activation::Activated;

// Every tensor is dense. With partners, x and dx are [rows, 2, width].
template <class Extent>
struct Gate {
  using Floats = Vec<float, kVecSize>;

  VecGrid vecs;
  GateActivation function;
  bool has_partners;
  bool gate_first;
  DType dtype;
  const std::byte* x;
  const std::byte* grad;
  std::byte* activated;
  std::byte* product;
  std::byte* dx;

  __device__ void operator()() const {
    const auto [row, column] = vecs.place_of(thread_in_grid());
    if (row >= vecs.rows) return;
    const Extent extent(vecs.width - column);
    const int64_t place = row * vecs.width + column;
    const int64_t left = has_partners ? place + row * vecs.width : place;
    const int64_t of_gate = gate_first ? left : left + vecs.width;
    const int64_t of_partner = gate_first ? left + vecs.width : left;
    const auto get = [&](const std::byte* from, int64_t first) {
      return load_floats<kVecSize>(from, dtype, first, extent);
    };
    const auto put = [&](std::byte* to, int64_t first, const auto& element) {
      if (to != nullptr) store_floats(to, dtype, first, make_vec<kVecSize>(element), extent);
    };

    const Floats a = get(x, of_gate);
    const Floats b =
        has_partners ? get(x, of_partner) : make_vec<kVecSize>([](int) { return 1.0f; });
    const Vec<Activated, kVecSize> f =
        cuda::activation::visit_function(function, [&](auto each) { return map(a, each); });
    put(activated, place, [&](int i) { return f[i].value; });
    put(product, place, [&](int i) { return f[i].value * b[i]; });
    if (grad == nullptr) return;
    const Floats g = get(grad, place);
    put(dx, of_gate, [&](int i) { return f[i].slope * b[i] * g[i]; });
    if (has_partners) put(dx, of_partner, [&](int i) { return f[i].value * g[i]; });
  }
};

}  // namespace

void gate_on_cuda(const Gating& gating, Queue& queue) {
  const auto read = [&](const Tensor* tensor) {
    return tensor != nullptr ? queue.read(*tensor).data<std::byte>() : nullptr;
  };
  const auto write = [&](const Tensor* tensor) {
    return tensor != nullptr ? queue.write(*tensor).data<std::byte>() : nullptr;
  };
  const VecGrid vecs = vecs_of(gating);
  visit_extent(vecs.aligned, [&]<class Extent>(Extent) {
    launch(queue, vecs.grid,
           Gate<Extent>{vecs, gating.function, gating.axis.has_value(), gating.gate_first,
                        gating.x->dtype(), read(gating.x), read(gating.grad),
                        write(gating.activated), write(gating.product), write(gating.dx)});
  });
}

}  // namespace foothill::ops::activation
