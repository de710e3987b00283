#include "cpu/row_quantizer.h"

FOOTHILL_BEGIN_TARGET

Fits RowQuantizer::fit_slices(Keys keys, int64_t n) {
  const int64_t room = n + kLanes;
  float* const scale = fits_.get<float>(3 * room);
  float* const reciprocal = scale + room;
  float* const offset = reciprocal + room;
  bool ordinary = true;
  for_each_vector(n, [&, rule = rule_, method = method_](int64_t i, auto count) {
    const Scaling scaling =
        fit(load(keys.high + i, count), load(keys.low + i, count), rule, method);
    ordinary &= all(count, is_ordinary(scaling.scale));
    store(scale + i, scaling.scale, Full());
    store(reciprocal + i, 1.0f / scaling.scale, Full());
    store(offset + i, scaling.offset, Full());
  });
  return {scale, reciprocal, offset, ordinary};
}

void RowQuantizer::quantize_batch(int64_t first_row, const Tile& tile) {
  if (!batch_) batch_.emplace(width_);
  const int64_t rows = tile.size / width_;
  const Fits fits = fit_slices(batch_->measure(tile, rule_.symmetric), rows);
  record(first_row, rows, fits);

  const auto encode_as = [&](auto scaled) { batch_->encode(y_, first_row * width_, tile, scaled); };
  if (method_ == ScaleMethod::kDivide) return fits.with_rescaling(encode_as);
  const auto multiplied = [=](F32 v, auto of_row) { return v * of_row(fits.reciprocal); };
  if (fits.ordinary) return encode_as(multiplied);
  encode_as([=](F32 v, auto of_row) {
    const F32 scale = of_row(fits.scale);
    return select(is_ordinary(scale), multiplied(v, of_row), rescale(v, scale, kNoOffset));
  });
}

FOOTHILL_END_TARGET
