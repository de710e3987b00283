#pragma once

#include "ops/matmul/product.h"
#include "ops/matmul/quant_matmul/signature.h"

namespace foothill::ops::quant_matmul {

using matmul::batch_of;

// `batch` products of [rows, depth] by [depth, columns]. With one weight for all, there is one
// product, of all the rows.
struct Problem {
  int64_t batch;
  int64_t rows;
  int64_t depth;
  int64_t columns;
};

Problem problem_of(const Call& call);

// Which of an operand's matrices the product with this index takes.
int64_t matrix_of(const Shape& operand, const Shape& y, int64_t product);

matmul::Scaling scaling_of(const Call& call);

Notes explain_plan(const Call& call);
void run_on_cpu(const Call& call);

}  // namespace foothill::ops::quant_matmul
