#include "cuda/packs.cuh"
#include "ops/channelwise/operators.h"
#include "ops/channelwise/plan.h"

namespace foothill::ops {
namespace channelwise {
namespace {

using namespace cuda;

constexpr int kPack = CudaPlan::kPack;

template <class T, class Extent>
FOOTHILL_LANE auto load_lanes(const std::byte* base, int64_t first, Extent extent) {
  if constexpr (std::is_same_v<T, Float16>) {
    return load_floats<kPack>(base, DType::kFloat16, first, extent);
  } else {
    return load<T, kPack>(base, first, extent);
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

template <class Formula, class X, class Y, std::size_t kSources>
struct Kernel {
  CudaPlan plan;
  Radix within_run;
  Radix channel_of;
  Formula formula;
  std::array<const std::byte*, kSources> x;
  std::byte* y;

  __device__ void operator()() const {
    const int64_t first = thread_in_grid() * kPack;
    const int64_t left = plan.channels.size - first;
    if (plan.aligned && left >= kPack) return map_pack(first, Whole());
    if (left > 0) map_pack(first, Partial(left));
  }

  template <class Extent>
  FOOTHILL_LANE void map_pack(int64_t first, Extent extent) const {
    const auto packs = pack_of<kSources>([&](int i) { return load_lanes<X>(x[i], first, extent); });
    int64_t index = first;
    int64_t left_in_run = plan.channels.run - within_run.take(index);
    int64_t channel = channel_of.take(index);
    auto words = formula.words(channel);
    const auto element = [&](int i) {
      return evaluate(packs, i, words, std::make_index_sequence<kSources>(),
                      std::make_index_sequence<std::tuple_size_v<decltype(words)>>());
    };
    if (left_in_run >= kPack) return store_lanes<Y>(y, first, pack_of<kPack>(element), extent);

    const auto next_element = [&](int i) {
      if (left_in_run-- == 0) {
        left_in_run = plan.channels.run - 1;
        if (++channel == plan.channels.count) channel = 0;
        words = formula.words(channel);
      }
      return element(i);
    };
    store_lanes<Y>(y, first, pack_of<kPack>(next_element), extent);
  }

  template <class Packs, std::size_t... kSource, std::size_t... kWord>
  FOOTHILL_LANE auto evaluate(const Packs& packs, int i, const Words<sizeof...(kWord)>& words,
                              std::index_sequence<kSource...> /*sources*/,
                              std::index_sequence<kWord...> /*words*/) const {
    return formula(packs[kSource][i]..., words[kWord]...);
  }
};

struct Map {
  const Call& call;
  Queue& queue;

  template <class Formula, class X, class Y, std::size_t kSources>
  void operator()(const Formula& formula, const Pass<X, Y, kSources>& pass) const {
    const CudaPlan plan(call);
    std::array<const std::byte*, kSources> x{};
    for (std::size_t i = 0; i < kSources; ++i) {
      x[i] = queue.read(pass.x[i]).template data<std::byte>();
    }
    launch(queue, plan.grid,
           Kernel<Formula, X, Y, kSources>{plan, Radix(plan.channels.run),
                                           Radix(plan.channels.count), formula, x,
                                           queue.write(pass.y).template data<std::byte>()});
  }
};

}  // namespace
}  // namespace channelwise

#define FOOTHILL_DEFINE(name)                                    \
  void name::run_on_cuda(const Call& call, cuda::Queue& queue) { \
    cuda::name::apply(call, channelwise::Map{call, queue});      \
  }
FOOTHILL_FOR_EACH_CHANNELWISE_OPERATOR(FOOTHILL_DEFINE)

}  // namespace foothill::ops
