#include <utility>

#include "cpu/flat.h"
#include "cpu/vectors.h"
#include "ops/channelwise/operators.h"
#include "ops/channelwise/plan.h"

FOOTHILL_BEGIN_TARGET
namespace channelwise {
namespace {

using namespace ops::channelwise;

// One task's share of a pass. kSource counts the tensors that are read, and kWord a channel's
// words.
template <class Formula, class X, class Y, class Sources, class WordIndices>
class Walk;

template <class Formula, class X, class Y, std::size_t... kSource, std::size_t... kWord>
class Walk<Formula, X, Y, std::index_sequence<kSource...>, std::index_sequence<kWord...>> {
 public:
  Walk(const Plan& plan, const Formula& formula, const Pass<X, Y, sizeof...(kSource)>& pass)
      : plan_(plan), formula_(formula), x_{cpu::Reader(pass.x[kSource])...}, y_(pass.y) {}

  void run(int64_t first, int64_t last) {
    if constexpr (sizeof...(kWord) > 0) {
      if (plan_.tabulated) return run_tabulated(first, last);
    }
    run_plain(first, last);
  }

 private:
  // Tiles in the order of memory.
  void run_plain(int64_t first, int64_t last) {
    const int64_t tiles_per_row = ceil_div(plan_.width, plan_.tile);
    for (int64_t index = first; index < last; ++index) {
      const int64_t row = index / tiles_per_row;
      map_tile(row, index % tiles_per_row * plan_.tile,
               [words = formula_.words(row % plan_.channels.count)](
                   std::size_t word, int64_t, auto) { return I32(words[word]); });
    }
  }

  // Tiles down one column after another, so that a table serves many.
  void run_tabulated(int64_t first, int64_t last) {
    const int64_t rows = ceil_div(plan_.channels.size, plan_.width);
    cpu::Buffer buffer;
    auto* table = buffer.get<int32_t>(sizeof...(kWord) * plan_.tile);
    for (int64_t index = first; index < last; ++index) {
      const int64_t column = index / rows * plan_.tile;
      if (index == first || index % rows == 0) tabulate(column, table);
      map_tile(index % rows, column, [=, tile = plan_.tile](int64_t word, int64_t i, auto count) {
        return load(table + word * tile + i, count);
      });
    }
  }

  void tabulate(int64_t column, int32_t* table) const {
    const auto [size, count, run] = plan_.channels;
    const Formula formula = formula_;  // which the table cannot alias
    const int64_t tile = plan_.tile;
    int64_t channel = column / run % count;
    for (int64_t i = 0, n = run - column % run; i < tile; i += n, n = run) {
      const auto words = formula.words(channel);
      if (run == 1) {
        ((table[kWord * tile + i] = words[kWord]), ...);
      } else {
        (std::fill_n(table + kWord * tile + i, std::min(n, tile - i), words[kWord]), ...);
      }
      if (++channel == count) channel = 0;
    }
  }

  template <class WordAt>
  void map_tile(int64_t row, int64_t column, const WordAt& word_at) {
    const int64_t begin = row * plan_.width + column;
    const int64_t n = std::min({plan_.tile, plan_.width - column, plan_.channels.size - begin});
    if (n <= 0) return;  // the last row may be short
    const std::array x{x_[kSource].template read<X>(begin, n)...};
    y_.write<Y>(begin, n, [&](Y* y) {
      for_each_vector(n, [=, formula = formula_](int64_t i, auto count) {
        prefetch(x[0] + i);
        prefetch(y + i);
        store(y + i, formula(load(x[kSource] + i, count)..., word_at(kWord, i, count)...), count);
      });
    });
  }

  const Plan& plan_;
  const Formula& formula_;
  std::array<cpu::Reader, sizeof...(kSource)> x_;
  cpu::Writer y_;
};

struct Map {
  const Call& call;

  template <class Formula, class X, class Y, std::size_t kSources>
  void operator()(const Formula& formula, const Pass<X, Y, kSources>& pass) const {
    constexpr std::size_t kWords = std::tuple_size_v<decltype(formula.words(0))>;
    using Task =
        Walk<Formula, X, Y, std::make_index_sequence<kSources>, std::make_index_sequence<kWords>>;
    const Plan plan(call);
    parallel_for(*call.executor, plan.split,
                 [&](int64_t first, int64_t last) { Task(plan, formula, pass).run(first, last); });
  }
};

}  // namespace

#define FOOTHILL_DEFINE(name) \
  void run_##name(const Call& call) { name::apply(call, Map{call}); }
FOOTHILL_FOR_EACH_CHANNELWISE_OPERATOR(FOOTHILL_DEFINE)

}  // namespace channelwise
FOOTHILL_END_TARGET
