// Tables that cut rows into consecutive runs, one per expert.
#pragma once

#include "core/dims.h"
#include "foothill/group_list.h"
#include "foothill/tensor.h"

namespace foothill {

struct Call;

inline constexpr int64_t kNoGroup = -1;

// Views an int32 or int64 table, [G] or [G, 2], without copying it.
struct GroupTable {
  enum class Form {
    kNone,    // every row is in group 0
    kTotals,  // the row at which each group ends
    kCounts,
    kPairs,            // id and count
    kPairsUntilEmpty,  // pairs, up to the first count that is not positive
  };

  static Form form_of(GroupListType type) {
    return std::array{Form::kTotals, Form::kCounts, Form::kPairs}[static_cast<int>(type)];
  }

  GroupTable() = default;
  GroupTable(const Tensor& table, Form table_form)
      : form(table_form),
        size(table.shape()[0]),
        narrow(table.dtype() == DType::kInt32 ? table.data<int32_t>() : nullptr),
        wide(table.dtype() == DType::kInt64 ? table.data<int64_t>() : nullptr),
        stride(table.stride(0)),
        value_offset(table.rank() == 2 ? table.stride(1) : 0) {}

  // Returns the group that an entry names, or kNoGroup if there is no such group.
  constexpr int64_t group(int64_t entry) const {
    return id(entry) >= 0 && id(entry) < size ? id(entry) : kNoGroup;
  }
  constexpr int64_t id(int64_t entry) const {
    return form >= Form::kPairs ? at(entry * stride) : entry;
  }
  constexpr int64_t value(int64_t entry) const { return at(entry * stride + value_offset); }
  constexpr int64_t at(int64_t offset) const {
    return wide != nullptr ? wide[offset] : narrow[offset];
  }

  Form form = Form::kNone;
  int64_t size = 0;
  const int32_t* narrow = nullptr;
  const int64_t* wide = nullptr;
  int64_t stride = 0;
  int64_t value_offset = 0;
};

// These validate a table in host memory, and blame the input that it was made from. check_totals
// returns the last total.
void check_counts(const Call& call, int input, const GroupTable& table, int64_t rows);
int64_t check_totals(const Call& call, int input, const GroupTable& table);

// Counts the leading rows that belong to a group, by a table that has been checked.
int64_t rows_in_groups(const GroupTable& table);

// Follows a table down the rows. Whatever the table holds, the answer is a valid id or kNoGroup.
class GroupCursor {
 public:
  explicit GroupCursor(const GroupTable& table) : table_(table) {}

  // Returns the group of a row. Rows must be asked for in ascending order.
  int64_t group_of(int64_t row) {
    using enum GroupTable::Form;
    if (table_.form == kNone) return 0;
    for (; row >= end_ && entry_ < table_.size; ++entry_) {
      const int64_t value = table_.value(entry_);
      if (value <= 0 && table_.form == kPairsUntilEmpty) break;
      end_ = table_.form == kTotals ? value : end_ + std::clamp<int64_t>(value, 0, kEndless);
      id_ = table_.group(entry_);
    }
    return row < end_ ? id_ : kNoGroup;
  }

  // Returns the row after the run that holds `row`, which must be the last one given to group_of.
  int64_t end_of(int64_t row) const { return row < end_ ? end_ : kEndless; }

 private:
  static constexpr int64_t kEndless = int64_t{1} << 60;  // more rows than any tensor has

  GroupTable table_;
  int64_t entry_ = 0;
  int64_t end_ = 0;
  int64_t id_ = kNoGroup;
};

}  // namespace foothill
