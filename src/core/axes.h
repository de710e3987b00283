#pragma once

#include <array>

#include "core/dims.h"
#include "foothill/tensor.h"

namespace foothill {

// Lists a tensor's axes, innermost first. Neighbours are merged wherever one continues the other in
// memory, so a dense tensor has a single axis.
struct Axes {
  explicit Axes(const Tensor& tensor) : dims{1}, steps{tensor.item_size()} {
    for (int axis = tensor.rank() - 1; axis >= 0; --axis) {
      const int64_t dim = tensor.shape()[axis];
      const int64_t step = tensor.stride(axis) * tensor.item_size();
      if (dim <= 1) continue;
      if (dims[0] == 1) steps[0] = step;
      if (step == dims[rank - 1] * steps[rank - 1]) {
        dims[rank - 1] *= dim;
      } else {
        dims[rank] = dim;
        steps[rank++] = step;
      }
    }
  }

  std::array<int64_t, kMaxRank> dims;
  std::array<int64_t, kMaxRank> steps;  // in bytes
  int rank = 1;
};

}  // namespace foothill
