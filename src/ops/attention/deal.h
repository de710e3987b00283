// Dealing out pieces of work whose costs differ widely, as those of sequences do.
#pragma once

#include <atomic>

#include "cpu/split.h"

namespace foothill::ops::attention {

// Estimates the cost of some rows against some keys, in Split's unit. Reading a key costs about as
// much as eight rows.
inline double cost_of(int64_t rows, int64_t keys, int64_t width) {
  return (static_cast<double>(rows) + 8) * static_cast<double>(keys + 1) *
         static_cast<double>(width) / 8;
}

// Has as many threads as `cost` is worth each make a worker, and call it on the next of `count`
// items until none is left.
template <class MakeWorker>
void deal(Executor& executor, int64_t count, double cost, const MakeWorker& make_worker) {
  if (count == 0) return;
  const auto each = static_cast<int64_t>(std::clamp(cost / static_cast<double>(count), 1.0, 1e9));
  std::atomic<int64_t> next = 0;
  parallel_for(executor, Split(count, each, executor.num_threads()), [&](int64_t, int64_t) {
    auto worker = make_worker();
    for (int64_t item = next++; item < count; item = next++) worker(item);
  });
}

}  // namespace foothill::ops::attention
