// What the grouped products share: x [T, K], a weight for each expert, and a table of their rows.
#pragma once

#include <vector>

#include "core/groups.h"
#include "ops/matmul/common.h"

namespace foothill::ops::matmul {

// Gives the positions of those three inputs, and of the attribute that names the table's form.
// Without a table, every row belongs to one expert.
struct Experts {
  int x;
  int weight;
  int group_list;
  int group_list_type;

  // Returns E, from one [E, K, N] weight or a list of [K, N]. Refuses a list whose members differ.
  int64_t count(const Call& call) const;

  // These refuse a table of the wrong shape for so many experts, and one with wrong values.
  void check_table_shape(const Call& call, int64_t experts) const;
  void check_table_values(const Call& call, int axis_of_x = 0) const;

  GroupTable table(const Call& call) const;

  // Cuts each expert's rows into blocks of at most `height`, and zeroes the rows of y that belong
  // to no expert.
  std::vector<gemm::RowBlock> row_blocks(const Call& call, const Tensor& y, int64_t height) const;

  // A chip leaves the rows past the last group as they were.
  ChipResult chip_result(const Call& call, const Tensor& y) const;
};

}  // namespace foothill::ops::matmul
