// What the matrix products share as operators. The product itself is in src/gemm.
#pragma once

#include "core/call.h"
#include "gemm/product.h"

namespace foothill::ops::matmul {

// Refuses inputs x [..., K] and weight [..., K, N] whose K differ, or that are past the limits of
// the chip or of an integer sum.
void check_depth(const Call& call, int x, int weight, const Shape& weight_shape);

// Collects the epilogue's parameters from the inputs at these positions. An int32 result takes no
// scale, and a float bias takes the place of the offset.
gemm::Scaling scaling_of(const Call& call, int scale, int pertoken_scale, int bias,
                         const Tensor* offset = nullptr);

// These tell `explain` how a weight is read on the CPU, and the size of a tile of `height` rows.
std::string describe_weight(const Tensor& weight);
std::string describe_tile(int64_t height);

}  // namespace foothill::ops::matmul
