// Dynamic quantization on a GPU: the threads that hold a slice of values find its range, fit a
// scale to it, and encode it. An operator's kernel supplies the values, a Fragment for each thread.
#pragma once

#include "cuda/teams.cuh"
#include "numerics/fitting.h"

namespace foothill::cuda {

// Writes quantized rows and their float32 scales. A kernel holds one as its member `quantizer`, and
// is started by `launch_quantizer`.
struct RowQuantizer {
  Teams teams;
  Rows y;
  float* scale;
  float* offset = nullptr;  // for an asymmetric rule
  BoundsReduction reduction{};

  // Writes the fragment's values as quantized ones, and the scale of their slice. Every thread of a
  // block must call it. The rule is an argument so that a kernel can make it a constant.
  template <ScaleMethod kMethod, class ThreadFragment, class Values>
  FOOTHILL_LANE void quantize(const ThreadFragment& fragment, Values& v,
                              const ScaleRule& rule) const {
    if (rescale_by_range<kMethod>(fragment, v, rule)) fragment.store(y, v, rule.encoding);
  }

  // Does what `quantize` does, but leaves the scaled values in v for the caller to store. Returns
  // false in a launch that only measures.
  template <ScaleMethod kMethod, class ThreadFragment, class Values>
  FOOTHILL_LANE bool rescale_by_range(const ThreadFragment& fragment, Values& v,
                                      const ScaleRule& rule) const {
    Bounds bounds;
    if (!reduction.agree(teams, fragment.row(), v, rule.symmetric, bounds)) return false;
    const Scaling fitted = fit(bounds.high, bounds.low, rule, kMethod);
    if (fragment.leads_row() && (!reduction.one_slice || fragment.row() == 0)) {
      scale[fragment.row()] = fitted.scale;
      if (!rule.symmetric) offset[fragment.row()] = fitted.offset;
    }
    if (!is_ordinary(fitted.scale)) {
      for_each_value(v, [&](float& x) { x = rescale(x, fitted.scale, fitted.offset); });
    } else if constexpr (kMethod == ScaleMethod::kMultiply) {
      for_each_value(v, [factor = 1.0f / fitted.scale](float& x) { x = x * factor; });
    } else {
      const Divisor divisor(fitted.scale);
      for_each_value(v, [&](float& x) { x = divisor.divide(x) + fitted.offset; });
    }
    return true;
  }
};

// Launches the kernel once, or `twice` if a slice spans several blocks: to measure, then to encode.
// With `one_slice` all the rows share a scale.
template <class Kernel>
void launch_quantizer(Queue& queue, Kernel kernel, bool twice, bool one_slice = false) {
  RowQuantizer& quantizer = kernel.quantizer;
  const Teams& teams = quantizer.teams;
  if (twice && teams.grid.blocks > 0) {
    quantizer.reduction = {BoundsReduction::Pass::kMeasure, one_slice,
                           GlobalBounds(queue, one_slice ? 1 : teams.rows)};
    launch(queue, teams.grid, kernel);
    quantizer.reduction.pass = BoundsReduction::Pass::kEncode;
  }
  launch(queue, teams.grid, kernel);
}

}  // namespace foothill::cuda
