// What the RMS norms share on the host: their tensors by role, their checks and their plans.
#pragma once

#include "core/call.h"
#include "cpu/split.h"
#include "cuda/grid.h"
#include "cuda/kernel.h"
#include "numerics/sum_order.h"

namespace foothill::ops::norm {

// Describes a norm of `rows` rows of `width` values. A tensor that the operator does not have is
// null.
struct Rms {
  const Tensor* x;
  const Tensor* residual = nullptr;  // added to x
  const Tensor* gamma;
  const Tensor* beta = nullptr;
  float epsilon;
  bool rounds_sum = false;   // whether x + residual is rounded to their dtype before the norm
  bool unit_offset = false;  // whether 1 is added to gamma

  const Tensor* y = nullptr;
  const Tensor* rstd = nullptr;
  const Tensor* sum = nullptr;  // x + residual

  int64_t width = gamma->size();
  int64_t rows = Shape(x->shape().dims().first(x->rank() - gamma->rank())).size();
};

// Refuses a gamma whose shape is not that of the last axes of x, and returns the shape of rstd.
Shape rstd_shape(const Call& call, int x, int gamma);
void check_epsilon(const Call& call, int epsilon);
// Refuses a residual of another shape than x, and an empty x on a chip.
void check_residual(const Call& call, int x, int residual);

// Divides the rows among threads.
Split split_rows(const Rms& rms, const Executor& executor);
Notes explain_cpu_plan(const Rms& rms, const Executor& executor);

// On a GPU a warp takes each row, and a thread kVecSize consecutive values at a time.
inline constexpr int kVecSize = kPartialSums / cuda::kWarp;
cuda::Grid warp_per_row(const Rms& rms);
// Says whether every row of every tensor can be moved as whole vectors.
bool rows_are_aligned(const Rms& rms);
Notes explain_cuda_plan(const Rms& rms);

// These write y, rstd and the sum.
void normalize_on_cpu(const Rms& rms, Executor& executor);
void normalize_on_cuda(const Rms& rms, cuda::Queue& queue);

}  // namespace foothill::ops::norm
