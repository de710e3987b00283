#pragma once

#include "cpu/flat.h"
#include "cpu/tile_grid.h"
#include "cpu/vectors.h"
#include "ops/foreach/unary.h"

FOOTHILL_BEGIN_TARGET

// Computes y = f(x) on the elements [first, last) of one tensor, in float32. Function gives f in
// the three steps of an elementary function: reduce, approximate and reconstruct.
template <class T, class Function>
void map_tensor(const Tensor& input, const Tensor& output, int64_t first, int64_t last) {
  cpu::Reader in(input, {first, last});  // in place, other tasks are writing the rest
  cpu::Writer out(output);
  constexpr int64_t kLongTile = 4 * kTile;  // each fills and drains the pipeline
  cpu::for_each_tile(first, last, kLongTile, [&](int64_t begin, int64_t n) {
    const T* x = in.read<T>(begin, n);
    out.write<T>(begin, n, [&](T* y) {
      const bool streamed = y != x && out.streams(y, n);  // In place, the lines are in the cache.
      pipeline<1>(
          n, [=](int64_t i, auto count) { return Function::reduce(load(x + i, count)); },
          [](auto reduced) { return Function::approximate(reduced); },
          [](auto approximated) { return Function::reconstruct(approximated); },
          [=](int64_t i, auto count, F32 result) {
            prefetch(x + i);
            store_onward(y + i, result, count, streamed);
          });
    });
  });
}

template <class Function>
void map_list(const ops::foreach::Plan& plan, const Call& call) {
  const Operand& x = call.inputs[ops::foreach::kX];
  const Operand& y = call.outputs[ops::foreach::kY];
  parallel_for(*call.executor, plan.split, [&](int64_t first, int64_t last) {
    visit_float(x.front().dtype(), [&]<class T>(T) {
      // `first` and `last` count from the start of the current member.
      for (std::size_t i = 0; last > 0; first -= x[i].size(), last -= x[i].size(), ++i) {
        if (first >= x[i].size()) continue;
        map_tensor<T, Function>(x[i], y[i], std::max<int64_t>(first, 0),
                                std::min(last, x[i].size()));
      }
    });
  });
}

FOOTHILL_END_TARGET
