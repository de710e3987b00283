// Dynamic quantization on a CPU: measure a slice of values, fit a scale to its range, and encode
// it. An operator supplies the values, a dense tile at a time.
#pragma once

#include <optional>

#include "cpu/row_batch.h"
#include "numerics/fitting.h"

FOOTHILL_BEGIN_TARGET

// Holds the scale and offset of one slice: the values, usually a row, that share them.
struct Fitted {
  float scale;
  float offset;
  float factor;  // if it is not 0, the values are multiplied by it in place of the division
};

// Holds the scales of many slices, with an entry for each in every array.
struct Fits {
  const float* scale;
  const float* reciprocal;
  const float* offset;
  bool ordinary;  // whether is_ordinary holds for all the scales

  // Calls visit(function) for ScaleMethod::kDivide. function(v, pick) is ready to encode, if
  // pick(array) gives the entries of the slices that the lanes of v belong to.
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

// Lets one thread write quantized rows of `width` values, and a float32 scale for each slice.
class RowQuantizer {
 public:
  // `offset` is null for a symmetric rule.
  RowQuantizer(const ScaleRule& rule, ScaleMethod method, const Tensor& y, const Tensor& scale,
               const Tensor* offset, int64_t width)
      : rule_(rule), method_(method), width_(width), y_(y, rule.encoding), scale_(scale) {
    if (offset != nullptr) offset_.emplace(*offset);
  }

  // Quantizes one row by its own range. tile_of(column, n) gives n of its values, at most
  // `longest_tile`, and measure(tile) the Bounds of the tile that it gave last. A row of several
  // tiles is asked for twice.
  template <class TileOf, class Measure>
  void quantize_row(int64_t row, int64_t longest_tile, const TileOf& tile_of,
                    const Measure& measure) {
    Tile tile{};
    Bounds bounds;
    for_each_tile(0, width_, longest_tile, [&](int64_t column, int64_t n) {
      tile = tile_of(column, n);
      bounds.include(measure(tile));
    });
    const Fitted fitted = fit_slice(row, bounds, tile.dtype);
    for_each_tile(0, width_, longest_tile, [&](int64_t column, int64_t n) {
      if (n < width_) tile = tile_of(column, n);
      encode(row * width_ + column, tile, fitted);
    });
  }

  // Quantizes a tile of whole short rows, each by its own range.
  void quantize_batch(int64_t first_row, const Tile& tile);

  // The functions below are the steps of the two above, for slices that are not rows.

  // Fits and writes the scale of a slice whose tiles have this dtype.
  Fitted fit_slice(int64_t slice, Bounds bounds, DType dtype) {
    const Scaling scaling = fit(bounds.high, bounds.low, rule_, method_);
    Fitted fitted{first_lane(scaling.scale), first_lane(scaling.offset), 0};
    if (is_ordinary(fitted.scale)) {
      if (method_ == ScaleMethod::kMultiply) {
        fitted.factor = 1.0f / fitted.scale;
      } else if (dtype != DType::kFloat32 && rule_.symmetric &&
                 rule_.encoding.dtype == DType::kInt8) {
        fitted.factor = exact_int8_factor(std::bit_cast<float>(bounds.high), fitted.scale);
      }
    }
    scale_.at<float>(slice) = fitted.scale;
    if (offset_) offset_->at<float>(slice) = fitted.offset;
    return fitted;
  }

  // Writes a tile of a slice as the quantized values from position `begin` on.
  void encode(int64_t begin, const Tile& tile, const Fitted& fitted) {
    fitted.factor != 0 ? y_.multiply(begin, tile, fitted.factor)
                       : y_.divide_fitted(begin, tile, fitted.scale, fitted.offset);
  }

  // Fits the scales of n slices. The result is valid until the next call.
  Fits fit_slices(Keys keys, int64_t n);
  // Writes the first n scales and offsets of `fits` to the outputs, from `first_slice` on.
  void record(int64_t first_slice, int64_t n, const Fits& fits) {
    scale_.scatter(first_slice, n, fits.scale);
    if (offset_) offset_->scatter(first_slice, n, fits.offset);
  }

  // Gives the writer of y, for values whose scale does not come from their range.
  Quantizer& y() { return y_; }

 private:
  ScaleRule rule_;
  ScaleMethod method_;
  int64_t width_;
  Quantizer y_;
  Flat scale_;
  std::optional<Flat> offset_;
  std::optional<RowBatch> batch_;
  Buffer fits_;
};

FOOTHILL_END_TARGET
