#include "ops/matmul/grouped_matmul/plan.h"

#include "cpu/flat.h"

namespace foothill::ops::grouped_matmul {
namespace {

int64_t height_of(const Call& call) {
  return gemm::row_block_height(call.shape(kX)[0], call.shape(kX)[1]);
}

}  // namespace

GroupTable groups_of(const Call& call) {
  return {call.input(kGroupList), GroupTable::form_of(call.attr<GroupListType>(kGroupListType))};
}

gemm::Scaling scaling_of(const Call& call) {
  return matmul::scaling_of(call, kScale, kPertokenScale, kBias);
}

Notes explain_plan(const Call& call) {
  return {{"weight", matmul::describe_weight(call.input(kWeight))},
          {"tile", concat("up to ", matmul::describe_tile(height_of(call)))}};
}

void run_on_cpu(const Call& call) {
  const Tensor& y = call.output(kY);
  const Operand& weights = call.inputs[kWeight];
  const int64_t rows = y.shape()[0];
  const int64_t columns = y.shape()[1];
  const int64_t height = height_of(call);
  if (y.size() == 0) return;

  std::vector<gemm::RowBlock> row_blocks;
  GroupCursor cursor(groups_of(call));
  for (int64_t row = 0, end = 0; row < rows; row = end) {
    const int64_t expert = cursor.group_of(row);
    end = std::min(cursor.end_of(row), rows);
    if (expert == kNoGroup) {
      cpu::Flat(y).clear(row * columns, (end - row) * columns);
      continue;
    }
    const bool stacked = weights.front().rank() == 3;
    cpu::for_each_tile(row, end, height, [&](int64_t first, int64_t count) {
      row_blocks.push_back(
          {first, first, count, &weights[stacked ? 0 : expert], stacked ? expert : 0, expert});
    });
  }
  if (row_blocks.empty()) return;

  const auto count = std::ssize(row_blocks);
  const int64_t usual_height = std::min(rows / count, height);
  const Split tiles = gemm::split_tiles(count, usual_height, call.shape(kX)[1], columns,
                                        call.executor->num_threads());
  const auto row_block = [&](int64_t index) { return row_blocks[index]; };
  gemm::multiply({call.input(kX), y, DType::kInt8, scaling_of(call), height, row_block}, tiles,
                 *call.executor);
}

}  // namespace foothill::ops::grouped_matmul
