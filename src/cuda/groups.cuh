// Group tables, read on the device.
#pragma once

#include "core/groups.h"
#include "cuda/launch.cuh"

namespace foothill::cuda {

// Finds any row's group. Whatever the table holds, the answer is a valid id or kNoGroup.
class Groups {
 public:
  // A table of counts takes a small launch, which sums them.
  Groups(Queue& queue, const GroupTable& table, int64_t rows);

  FOOTHILL_LANE int64_t group_of(int64_t row) const {
    return table_.form == GroupTable::Form::kNone ? 0 : run_of(row).group;
  }

  // Holds the consecutive rows [begin, end) of one group. `end` may lie past the last row.
  struct Run {
    int64_t group;
    int64_t begin;
    int64_t end;
  };

  // Returns the run that holds `row`: all the rows that take its path through the binary search. So
  // runs cover every row once, even if the totals are out of order.
  FOOTHILL_LANE Run run_of(int64_t row) const {
    Run run{kNoGroup, 0, std::numeric_limits<int64_t>::max()};
    int64_t entry = 0;
    for (int64_t last = table_.size; entry < last;) {
      const int64_t middle = (entry + last) / 2;
      if (const int64_t total = ends_.value(middle); total > row) {
        last = middle;
        run.end = std::min(run.end, total);
      } else {
        entry = middle + 1;
        run.begin = std::max(run.begin, total);
      }
    }
    if (entry < table_.size) run.group = table_.group(entry);
    return run;
  }

 private:
  GroupTable table_;
  GroupTable ends_;
};

}  // namespace foothill::cuda
