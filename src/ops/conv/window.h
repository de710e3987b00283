// How a convolution's kernel moves over int8 images of [N, H, W, C].
#pragma once

#include "core/call.h"

namespace foothill::ops::conv {

// Holds the geometry of the height or the width.
struct Axis {
  static constexpr int64_t kLimit = 65535;  // of the kernel, the stride, the dilation and each pad

  constexpr int64_t extent() const { return (kernel - 1) * dilation + 1; }
  constexpr int64_t source(int64_t place, int64_t tap) const {
    return place * stride + tap * dilation - before;
  }
  constexpr bool has(int64_t index) const { return index >= 0 && index < size; }

  int64_t size;
  int64_t kernel;
  int64_t stride;
  int64_t dilation;
  int64_t before;
  int64_t after;
};

// The images are a call's first input. Its last nine attributes are the strides, the dilations, the
// four pads and the value of the padding, each for the height before the width.
struct Window {
  Window(const Call& call, int64_t kernel_h, int64_t kernel_w);

  // Refuses an attribute that is out of range, those before the last nine included.
  static void check_attributes(const Call& call);

  // Returns the shape of a result that has `depth` values at each place of the kernel.
  Shape result(Call& call, int64_t depth) const;

  Axis h;
  Axis w;
  std::int8_t padding;
};

}  // namespace foothill::ops::conv
