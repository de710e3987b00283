// Gathering patches only moves bytes, and so is the same for every instruction set.
#pragma once

#include "cpu/flat.h"
#include "ops/conv/window.h"

namespace foothill::ops::conv {

// Gives one thread the patches under the places of a kernel, each [kernel_h][kernel_w][C].
class Patches {
 public:
  // `rows` is how many places the kernel has down an image.
  Patches(const Tensor& x, const Window& window, int64_t rows)
      : window_(window), rows_(rows), channels_(x.shape()[3]), x_(x) {}

  // Writes the patches of `count` places from `first` on, in a row that is counted through all the
  // images.
  void gather(int64_t row, int64_t first, int64_t count, std::int8_t* patches);

 private:
  void spread(const std::int8_t* line, int64_t first, int64_t count, std::int8_t* to) const;

  Window window_;
  int64_t rows_;
  int64_t channels_;
  cpu::Reader x_;
};

}  // namespace foothill::ops::conv
