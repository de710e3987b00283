#include "cuda/vec.cuh"
#include "ops/onnx_nodes/members.h"
#include "ops/onnx_nodes/plan.h"

namespace foothill::ops {
namespace onnx_nodes {
namespace {

using namespace cuda;

constexpr int kVecSize = CudaPlan::kVecSize;

template <class T, class Extent>
FOOTHILL_LANE auto load_lanes(const std::byte* base, int64_t first, Extent extent) {
  if constexpr (std::is_same_v<T, Float16>) {
    return load_floats<kVecSize>(base, DType::kFloat16, first, extent);
  } else {
    return load<T, kVecSize>(base, first, extent);
  }
}

template <class T, class Lanes, class Extent>
FOOTHILL_LANE void store_lanes(std::byte* base, int64_t first, const Lanes& lanes, Extent extent) {
  if constexpr (std::is_integral_v<T>) {
    store(base, first, map(lanes, [](I32 v) { return saturate<T>(v); }), extent);
  } else {
    store_floats(base, sizeof(T) == 2 ? DType::kFloat16 : DType::kFloat32, first, lanes, extent);
  }
}

template <class Functor, class X, class Y, std::size_t kSources>
struct Kernel {
  CudaPlan plan;
  Radix within_run;
  Radix channel_of;
  Functor functor;
  std::array<const std::byte*, kSources> x;
  std::byte* y;

  __device__ void operator()() const {
    const int64_t first = thread_in_grid() * kVecSize;
    const int64_t left = plan.channels.size - first;
    if (plan.aligned && left >= kVecSize) return map_vec(first, Whole());
    if (left > 0) map_vec(first, Partial(left));
  }

  template <class Extent>
  FOOTHILL_LANE void map_vec(int64_t first, Extent extent) const {
    const auto vecs = make_vec<kSources>([&](int i) { return load_lanes<X>(x[i], first, extent); });
    int64_t index = first;
    int64_t left_in_run = plan.channels.run - within_run.take(index);
    int64_t channel = channel_of.take(index);
    auto params = functor.params(channel);
    const auto element = [&](int i) {
      return evaluate(vecs, i, params, std::make_index_sequence<kSources>(),
                      std::make_index_sequence<std::tuple_size_v<decltype(params)>>());
    };
    if (left_in_run >= kVecSize)
      return store_lanes<Y>(y, first, make_vec<kVecSize>(element), extent);

    const auto next_element = [&](int i) {
      if (left_in_run-- == 0) {
        left_in_run = plan.channels.run - 1;
        if (++channel == plan.channels.count) channel = 0;
        params = functor.params(channel);
      }
      return element(i);
    };
    store_lanes<Y>(y, first, make_vec<kVecSize>(next_element), extent);
  }

  template <class Vecs, std::size_t... kSource, std::size_t... kParam>
  FOOTHILL_LANE auto evaluate(const Vecs& vecs, int i, const Params<sizeof...(kParam)>& params,
                              std::index_sequence<kSource...> /*sources*/,
                              std::index_sequence<kParam...> /*params*/) const {
    return functor(vecs[kSource][i]..., params[kParam]...);
  }
};

struct Map {
  const Call& call;
  Queue& queue;

  template <class Functor, class X, class Y, std::size_t kSources>
  void operator()(const Functor& functor, const Pass<X, Y, kSources>& pass) const {
    const CudaPlan plan(call);
    std::array<const std::byte*, kSources> x{};
    for (std::size_t i = 0; i < kSources; ++i) {
      x[i] = queue.read(pass.x[i]).template data<std::byte>();
    }
    launch(queue, plan.grid,
           Kernel<Functor, X, Y, kSources>{plan, Radix(plan.channels.run),
                                           Radix(plan.channels.count), functor, x,
                                           queue.write(pass.y).template data<std::byte>()});
  }
};

}  // namespace
}  // namespace onnx_nodes

#define FOOTHILL_DEFINE(name)                                    \
  void name::run_on_cuda(const Call& call, cuda::Queue& queue) { \
    cuda::name::apply(call, onnx_nodes::Map{call, queue});       \
  }
FOOTHILL_FOR_EACH_OF_ONNX_NODES(FOOTHILL_DEFINE)

}  // namespace foothill::ops
