#include "core/groups.h"

#include "core/call.h"

namespace foothill {

void check_counts(const Call& call, int input, const GroupTable& table, int64_t rows) {
  int64_t covered = 0;
  for (int64_t entry = 0; entry < table.size; ++entry) {
    const int64_t count = table.value(entry);
    if (count <= 0 && table.form == GroupTable::Form::kPairsUntilEmpty) break;
    if (count <= 0) continue;
    call.require(count <= rows - covered, call.name(input), "counts exceed the ", rows,
                 " rows of x at entry ", entry, "; they are counts, not cumulative sums");
    call.require(table.id(entry) >= 0 && table.id(entry) < table.size, call.name(input),
                 "must have ids from 0 to ", table.size - 1, ", got ", table.id(entry));
    covered += count;
  }
}

int64_t check_totals(const Call& call, int input, const GroupTable& table) {
  int64_t end = 0;
  for (int64_t entry = 0; entry < table.size; end = table.value(entry++)) {
    call.require(table.value(entry) >= end, call.name(input),
                 "must hold cumulative sums, but entry ", entry, " falls from ", end, " to ",
                 table.value(entry));
  }
  return end;
}

int64_t rows_in_groups(const GroupTable& table) {
  GroupCursor cursor(table);
  int64_t row = 0;
  while (cursor.group_of(row) != kNoGroup) row = cursor.end_of(row);
  return row;
}

}  // namespace foothill
