#include "ops/matmul/experts.h"

#include "cpu/flat.h"

namespace foothill::ops::matmul {

int64_t Experts::count(const Call& call) const {
  const Operand& weights = call.inputs[weight];
  const Shape& first = call.shape(weight);
  if (weights.size() == 1 && first.rank() != 2) return first[0];
  for (const Tensor& each : weights) {
    call.require(agree(each.shape(), {first[-2], first[-1]}), call.name(weight),
                 "must be one [E, K, N] or a list of [K, N] that are all alike, got ", first,
                 " and ", each.shape());
  }
  return std::ssize(weights);
}

void Experts::check_table_shape(const Call& call, int64_t experts) const {
  call.require(experts != 0, call.name(weight), "must have at least one expert");
  const bool pairs = call.attr<GroupListType>(group_list_type) == GroupListType::kPairs;
  call.require_shape(group_list, {pairs ? Shape{experts, 2} : Shape{experts}}, " for ",
                     call.chosen(group_list_type));
}

void Experts::check_table_values(const Call& call, int axis_of_x) const {
  if (!call.has(group_list)) return;
  const GroupTable groups = table(call);
  const int64_t rows = call.shape(x)[axis_of_x];
  if (groups.form == GroupTable::Form::kTotals) {
    const int64_t end = check_totals(call, group_list, groups);
    return call.require(end <= rows, call.name(group_list), "must end within the ", rows,
                        axis_of_x == 0 ? " rows" : " columns", " of x, got ", end);
  }
  for (int64_t entry = 0; entry < groups.size; ++entry) {
    call.require(groups.value(entry) >= 0, call.name(group_list),
                 "must hold no negative count, got ", groups.value(entry));
  }
  check_counts(call, group_list, groups, rows);
}

GroupTable Experts::table(const Call& call) const {
  if (!call.has(group_list)) return {};
  return {call.input(group_list), GroupTable::form_of(call.attr<GroupListType>(group_list_type))};
}

std::vector<gemm::RowBlock> Experts::row_blocks(const Call& call, const Tensor& y,
                                                int64_t height) const {
  const Operand& weights = call.inputs[weight];
  const bool stacked = weights.front().rank() == 3;
  const int64_t rows = y.shape()[0];
  const int64_t columns = y.shape()[1];
  std::vector<gemm::RowBlock> blocks;
  GroupCursor cursor(table(call));
  for (int64_t row = 0, end = 0; row < rows && columns > 0; row = end) {
    const int64_t expert = cursor.group_of(row);
    end = std::min(cursor.end_of(row), rows);
    if (expert == kNoGroup) {
      cpu::Flat(y).clear(row * columns, (end - row) * columns);
      continue;
    }
    cpu::for_each_tile(row, end, height, [&](int64_t first, int64_t n) {
      blocks.push_back(
          {first, first, n, &weights[stacked ? 0 : expert], stacked ? expert : 0, expert});
    });
  }
  return blocks;
}

ChipResult Experts::chip_result(const Call& call, const Tensor& y) const {
  if (!call.has(group_list)) return {};
  return {.written = rows_in_groups(table(call)) * y.shape()[-1]};
}

}  // namespace foothill::ops::matmul
