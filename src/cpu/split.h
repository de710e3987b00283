// Dividing work among threads.
#pragma once

#include <string>

#include "core/dims.h"
#include "core/float_environment.h"
#include "core/text.h"
#include "foothill/context.h"

namespace foothill {

// Divides consecutive items into tasks of nearly equal length.
struct Split {
  int64_t items = 0;
  int64_t tasks = 0;

  Split() = default;

  // `cost` is that of one item, in elements of a simple pass over memory.
  Split(int64_t count, int64_t cost, int64_t threads) : items(count) {
    constexpr int64_t kWorthAThread = 48 << 10;
    constexpr int64_t kTasksPerThread = 4;  // so that a late or slow thread holds nobody up
    if (items == 0 || cost == 0) return;
    const int64_t worthwhile = items / ceil_div(kWorthAThread, cost);
    tasks = threads <= 1 ? 1 : std::clamp<int64_t>(worthwhile, 1, kTasksPerThread * threads);
    if (tasks > threads && threads > 1) tasks -= tasks % threads;
  }

  int64_t begin(int64_t task) const { return items / tasks * task + std::min(task, items % tasks); }
};

inline std::string describe(const Split& split, std::string_view item) {
  return concat(counted(split.items, item), " in ", counted(split.tasks, "task"));
}

// Calls body(begin, end) for each task. A lone task stays on the calling thread.
template <class Body>
void parallel_for(Executor& executor, const Split& split, const Body& body) {
  if (split.tasks == 1) {
    body(int64_t{0}, split.items);
  } else if (split.tasks > 1) {
    executor.parallel_for(split.tasks, [&](int64_t task) {
      const StandardFloats standard_floats;
      body(split.begin(task), split.begin(task + 1));
    });
  }
}

}  // namespace foothill
