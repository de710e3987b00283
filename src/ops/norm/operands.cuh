// The inputs of an RMS norm, as a GPU's threads read them.
#pragma once

#include "cuda/vec.cuh"
#include "ops/norm/lanes.h"
#include "ops/norm/rms.h"

namespace foothill::ops::norm {

using Floats = cuda::Vec<float, kVecSize>;

// Holds the inputs as dense arrays, since a row of the norm may span several axes.
struct Operands {
  Operands(const Rms& rms, cuda::Queue& queue)
      : width(rms.width), rounds_sum(rms.rounds_sum), unit_offset(rms.unit_offset) {
    const auto dense = [&](const Tensor* tensor) {
      return tensor != nullptr ? cuda::Rows(queue.read(*tensor)) : cuda::Rows();
    };
    x = dense(rms.x);
    residual = dense(rms.residual);
    gamma = dense(rms.gamma);
    beta = dense(rms.beta);
  }

  // Returns the values that are normalized, x + residual, from one column of a row on.
  template <class Extent>
  FOOTHILL_LANE Floats values(int64_t row, int64_t column, Extent extent) const {
    const Floats v = load(x, row * width + column, extent);
    if (!residual) return v;
    const Floats sum = plus(v, load(residual, row * width + column, extent));
    if (!rounds_sum || x.dtype == DType::kFloat32) return sum;
    return cuda::widen(cuda::narrow(sum, x.dtype), x.dtype);
  }

  template <class Extent>
  FOOTHILL_LANE Floats normalized(int64_t row, int64_t column, Extent extent, float rstd) const {
    const Floats v = values(row, column, extent);
    const Floats g = load(gamma, column, extent);
    const Floats y = cuda::make_vec<kVecSize>(
        [&](int i) { return cuda::rms_normalized(v[i], rstd, unit_offset ? 1.0f + g[i] : g[i]); });
    return beta ? plus(y, load(beta, column, extent)) : y;
  }

  template <class Extent>
  static FOOTHILL_LANE Floats load(const cuda::Rows& tensor, int64_t first, Extent extent) {
    return cuda::load_floats<kVecSize>(tensor.data, tensor.dtype, first, extent);
  }

  static FOOTHILL_LANE Floats plus(const Floats& a, const Floats& b) {
    return cuda::make_vec<kVecSize>([&](int i) { return a[i] + b[i]; });
  }

  int64_t width;
  bool rounds_sum;
  bool unit_offset;
  cuda::Rows x;
  cuda::Rows residual;
  cuda::Rows gamma;
  cuda::Rows beta;
};

// Queues the kernel that writes whichever of y, rstd and the sum the norm has.
void launch_norm(const Rms& rms, const Operands& operands, cuda::Queue& queue);

}  // namespace foothill::ops::norm
