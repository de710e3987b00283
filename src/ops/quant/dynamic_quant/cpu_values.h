// What DynamicQuant's traversals share: the values going in.
#pragma once

#include <optional>

#include "cpu/row_quantizer.h"
#include "ops/quant/dynamic_quant/plan.h"

FOOTHILL_BEGIN_TARGET
namespace dynamic_quant {

using namespace ops::dynamic_quant;

void quantize_columns(const Plan& plan, const Call& call);

// Supplies the values to quantize, x * smooth_scales. Rows must be asked for in ascending order.
class Values {
 public:
  Values(const Problem& problem, const Call& call)
      : problem_(problem), x_(call.input(kX)), groups_(experts_of(call)) {
    if (problem.smoothed) smooth_.emplace(call.input(kSmoothScales));
  }

  // Returns the values of a region. `ahead` is the distance, in elements, to the tile that is worth
  // fetching meanwhile.
  Tile get(const TileRegion& region, int64_t ahead) {
    const int64_t begin = region.begin(problem_.width);
    const Tile x{x_.read(begin, region.size()), x_.dtype(), region.size(),
                 x_.address(begin + ahead)};
    if (!smooth_) return x;
    return problem_.granularity == Granularity::kPerChannel ? smooth_rows(x, region)
                                                            : smooth_columns(x, region);
  }

  // Returns the bounds of `tile`, which must be the one that `get` gave last.
  Bounds bounds(const Tile& tile) const {
    return smooth_ && problem_.symmetric ? Bounds{high_} : bounds_of(tile, problem_.symmetric);
  }

 private:
  Tile smooth_rows(const Tile& x, const TileRegion& region);
  Tile smooth_columns(const Tile& x, const TileRegion& region);

  const Problem& problem_;
  Reader x_;
  std::optional<Reader> smooth_;
  GroupCursor groups_;
  Buffer buffer_;
  Buffer factors_;
  int32_t high_ = 0;
};

// Returns the quantizer that writes the call's outputs.
inline RowQuantizer quantizer_of(const Plan& plan, const Call& call) {
  return {plan.rule,
          ScaleMethod::kDivide,
          call.output(kY),
          call.output(kScale),
          plan.rule.symmetric ? nullptr : &call.output(kOffset),
          plan.problem.width};
}

}  // namespace dynamic_quant
FOOTHILL_END_TARGET
