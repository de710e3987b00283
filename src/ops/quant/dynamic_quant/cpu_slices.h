// What DynamicQuant's traversals share: the values going in, and the scales coming out.
#pragma once

#include <optional>

#include "cpu/bundles.h"
#include "ops/quant/dynamic_quant/lanes.h"

FOOTHILL_BEGIN_TARGET
namespace dynamic_quant {

using namespace ops::dynamic_quant;

void quantize_columns(const Plan& plan, const Call& call);

// The values to quantize, x * smooth_scales. Rows must be asked for in ascending order.
class Values {
 public:
  Values(const Problem& problem, const Call& call)
      : problem_(problem), x_(call.input(kX)), groups_(experts_of(call)) {
    if (problem.smoothed) smooth_.emplace(call.input(kSmoothScales));
  }

  // `ahead` is the distance, in elements, to the tile that is worth fetching meanwhile.
  Tile get(const Patch& patch, int64_t ahead) {
    const int64_t begin = patch.begin(problem_.width);
    const Tile x{x_.read(begin, patch.size()), x_.dtype(), patch.size(), x_.address(begin + ahead)};
    if (!smooth_) return x;
    return problem_.granularity == Granularity::kPerChannel ? smooth_rows(x, patch)
                                                            : smooth_columns(x, patch);
  }

  // Of the tile that `get` gave last.
  Bounds bounds(const Tile& tile) const {
    return smooth_ && problem_.symmetric ? Bounds{high_} : bounds_of(tile, problem_.symmetric);
  }

 private:
  Tile smooth_rows(const Tile& x, const Patch& patch);
  Tile smooth_columns(const Tile& x, const Patch& patch);

  const Problem& problem_;
  Reader x_;
  std::optional<Reader> smooth_;
  GroupCursor groups_;
  Buffer buffer_;
  Buffer factors_;
  int32_t high_ = 0;
};

// How one slice is encoded.
struct Fitted {
  float scale;
  float offset;
  float factor;  // if not 0, multiplying by it gives the same codes

  void encode(Quantizer& y, int64_t begin, const Tile& tile) const {
    factor != 0 ? y.multiply(begin, tile, factor) : y.divide_fitted(begin, tile, scale, offset);
  }
};

// The same for many slices, with a value for each.
struct Fits {
  const float* scale;
  const float* reciprocal;
  const float* offset;
  bool ordinary;  // all of them

  // Calls visit(function), where function(v, pick) is ready to encode if pick(values) is that of
  // v's slice.
  template <class Visitor>
  auto with_rescaling(const Visitor& visit) const {
    if (!ordinary) {
      return visit([*this](F32 v, auto pick) { return rescale(v, pick(scale), pick(offset)); });
    }
    return visit([*this](F32 v, auto pick) {
      return Divisor(pick(scale), pick(reciprocal)).divide(v) + pick(offset);
    });
  }
};

// The scale and offset outputs.
class Scales {
 public:
  Scales(const Plan& plan, const Call& call)
      : target_(plan.target),
        has_factors_(target_.symmetric && target_.encoding.dtype == DType::kInt8 &&
                     !plan.problem.smoothed),
        scale_(call.output(kScale)) {
    if (!target_.symmetric) offset_.emplace(call.output(kOffset));
  }

  Fitted fit_slice(int64_t slice, Bounds bounds) {
    const Scaling scaling = fit(bounds.high, bounds.low, target_);
    Fitted fitted{first_lane(scaling.scale), first_lane(scaling.offset), 0};
    if (has_factors_ && is_ordinary(fitted.scale)) {
      fitted.factor = exact_int8_factor(std::bit_cast<float>(bounds.high), fitted.scale);
    }
    scale_.at<float>(slice) = fitted.scale;
    if (offset_) offset_->at<float>(slice) = fitted.offset;
    return fitted;
  }

  // The result lasts until the next call.
  Fits fit_slices(Keys keys, int64_t n);

  void record(int64_t first_slice, int64_t n, const Fits& fits) {
    scale_.scatter(first_slice, n, fits.scale);
    if (offset_) offset_->scatter(first_slice, n, fits.offset);
  }

 private:
  const Target& target_;
  bool has_factors_;
  Flat scale_;
  std::optional<Flat> offset_;
  Buffer buffer_;
};

}  // namespace dynamic_quant
FOOTHILL_END_TARGET
