#include "ops/matmul/grouped_matmul/plan.h"

namespace foothill::ops::grouped_matmul {
namespace {

int64_t height_of(const Call& call) {
  return gemm::row_block_height(call.shape(kX)[0], call.shape(kX)[1]);
}

}  // namespace

gemm::Scaling scaling_of(const Call& call) {
  return matmul::scaling_of(call, kScale, kPertokenScale, kBias);
}

Notes explain_plan(const Call& call) {
  return {{"weight", matmul::describe_weight(call.input(kWeight))},
          {"tile", concat("up to ", matmul::describe_tile(height_of(call)))}};
}

void run_on_cpu(const Call& call) {
  const Tensor& y = call.output(kY);
  const int64_t rows = y.shape()[0];
  const int64_t columns = y.shape()[1];
  const int64_t height = height_of(call);
  const std::vector<gemm::RowBlock> row_blocks = kExperts.row_blocks(call, y, height);
  if (row_blocks.empty()) return;

  const auto count = std::ssize(row_blocks);
  const int64_t usual_height = std::min(rows / count, height);
  const Split tiles = gemm::split_tiles(count, usual_height, call.shape(kX)[1], columns,
                                        call.executor->num_threads());
  const auto row_block = [&](int64_t index) { return row_blocks[index]; };
  gemm::multiply({call.input(kX), y, scaling_of(call), height, row_block}, tiles, *call.executor);
}

}  // namespace foothill::ops::grouped_matmul
