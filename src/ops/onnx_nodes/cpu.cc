#include <utility>

#include "cpu/flat.h"
#include "cpu/vectors.h"
#include "ops/onnx_nodes/members.h"
#include "ops/onnx_nodes/plan.h"

FOOTHILL_BEGIN_TARGET
namespace onnx_nodes {
namespace {

using namespace ops::onnx_nodes;

// Runs one task's part of a pass. kSource indexes the tensors that are read, and kParam a channel's
// parameters.
template <class Functor, class X, class Y, class Sources, class ParamIndices>
class Walk;

template <class Functor, class X, class Y, std::size_t... kSource, std::size_t... kParam>
class Walk<Functor, X, Y, std::index_sequence<kSource...>, std::index_sequence<kParam...>> {
 public:
  Walk(const Plan& plan, const Functor& functor, const Pass<X, Y, sizeof...(kSource)>& pass)
      : plan_(plan), functor_(functor), x_{cpu::Reader(pass.x[kSource])...}, y_(pass.y) {}

  void run(int64_t first, int64_t last) {
    if constexpr (sizeof...(kParam) > 0) {
      if (plan_.tabulated) return run_tabulated(first, last);
    }
    run_plain(first, last);
  }

 private:
  // Takes the tiles in the order of memory. Each lies within one channel.
  void run_plain(int64_t first, int64_t last) {
    const int64_t tiles_per_row = ceil_div(plan_.width, plan_.tile);
    for (int64_t index = first; index < last; ++index) {
      const int64_t row = index / tiles_per_row;
      map_tile(row, index % tiles_per_row * plan_.tile,
               [params = functor_.params(row % plan_.channels.count)](
                   std::size_t param, int64_t, auto) { return I32(params[param]); });
    }
  }

  // Takes the tiles down one column after another, so that a table of parameters serves many.
  void run_tabulated(int64_t first, int64_t last) {
    const int64_t rows = ceil_div(plan_.channels.size, plan_.width);
    cpu::Buffer buffer;
    auto* table = buffer.get<int32_t>(sizeof...(kParam) * plan_.tile);
    for (int64_t index = first; index < last; ++index) {
      const int64_t column = index / rows * plan_.tile;
      if (index == first || index % rows == 0) tabulate(column, table);
      map_tile(index % rows, column, [=, tile = plan_.tile](int64_t param, int64_t i, auto count) {
        return load(table + param * tile + i, count);
      });
    }
  }

  void tabulate(int64_t column, int32_t* table) const {
    const auto [size, count, run] = plan_.channels;
    const Functor functor = functor_;  // a local copy, which the table cannot alias
    const int64_t tile = plan_.tile;
    int64_t channel = column / run % count;
    if (run == 1) {  // the channels follow one another until they start again
      for (int64_t i = 0; i < tile; channel = 0) {
        for (const int64_t end = std::min(tile, i + count - channel); i < end; ++i, ++channel) {
          const auto params = functor.params(channel);
          ((table[kParam * tile + i] = params[kParam]), ...);
        }
      }
      return;
    }
    for (int64_t i = 0, n = run - column % run; i < tile; i += n, n = run) {
      const auto params = functor.params(channel);
      (std::fill_n(table + kParam * tile + i, std::min(n, tile - i), params[kParam]), ...);
      if (++channel == count) channel = 0;
    }
  }

  template <class ParamAt>
  void map_tile(int64_t row, int64_t column, const ParamAt& param_at) {
    const int64_t begin = row * plan_.width + column;
    const int64_t n = std::min({plan_.tile, plan_.width - column, plan_.channels.size - begin});
    if (n <= 0) return;  // the last row may be short
    const std::array x{x_[kSource].template read<X>(begin, n)...};
    y_.write<Y>(begin, n, [&](Y* y) {
      const bool streamed = y_.streams(y, n);
      for_each_vector(n, [=, functor = functor_](int64_t i, auto count) {
        prefetch(x[0] + i);
        const auto v = functor(load(x[kSource] + i, count)..., param_at(kParam, i, count)...);
        store_onward(y + i, v, count, streamed);
      });
    });
  }

  const Plan& plan_;
  const Functor& functor_;
  std::array<cpu::Reader, sizeof...(kSource)> x_;
  cpu::Writer y_;
};

struct Map {
  const Call& call;

  template <class Functor, class X, class Y, std::size_t kSources>
  void operator()(const Functor& functor, const Pass<X, Y, kSources>& pass) const {
    constexpr std::size_t kParams = std::tuple_size_v<decltype(functor.params(0))>;
    using Task =
        Walk<Functor, X, Y, std::make_index_sequence<kSources>, std::make_index_sequence<kParams>>;
    const Plan plan(call);
    parallel_for(*call.executor, plan.split,
                 [&](int64_t first, int64_t last) { Task(plan, functor, pass).run(first, last); });
  }
};

}  // namespace

#define FOOTHILL_DEFINE(name) \
  void run_##name(const Call& call) { name::apply(call, Map{call}); }
FOOTHILL_FOR_EACH_OF_ONNX_NODES(FOOTHILL_DEFINE)

}  // namespace onnx_nodes
FOOTHILL_END_TARGET
