#include "ops/quant/dynamic_quant/cpu_values.h"

FOOTHILL_BEGIN_TARGET
namespace dynamic_quant {
namespace {

// Writes n values of v = product(x, factors), and returns the key of the largest magnitude.
template <class T, class Product>
FOOTHILL_LOOP int32_t multiply(const T* x, const T* factors, int64_t n, float* v, Product product) {
  I32 high = 0;
  for_each_vector(n, [&](int64_t i, auto count) {
    prefetch(factors + i);
    const F32 value = product(load(x + i, count), load(factors + i, count));
    high = max(high, magnitude_key(value));
    store(v + i, value, count);
  });
  return max_of_lanes(high);
}

// Does what `multiply` does with `smoothed`. Overflow is rare, so it is looked for afterwards.
template <class T>
int32_t smooth(const T* x, const T* factors, int64_t n, float* v) {
  const int32_t high = multiply(x, factors, n, v, [](F32 a, F32 b) { return a * b; });
  if (std::bit_cast<float>(high) < kInfinity) return high;
  return multiply(x, factors, n, v, [](F32 a, F32 b) { return smoothed(a, b); });
}

}  // namespace

Tile Values::smooth_rows(const Tile& x, const TileRegion& region) {
  float* const factors = RowBatch::per_row(factors_, region.rows);
  const void* of_rows = smooth_->read(region.row % problem_.height, region.rows);
  visit_floats(of_rows, x.dtype, [&](const auto* from) {
    for_each_vector(region.rows, [=](int64_t i, auto count) {
      store(factors + i, load(from + i, count), Full());
    });
  });
  return RowBatch(region.columns).map(x, buffer_, [=](F32 v, auto of_row) {
    return smoothed(v, of_row(factors));
  });
}

Tile Values::smooth_columns(const Tile& x, const TileRegion& region) {
  auto* v = buffer_.get<float>(x.size);
  high_ = 0;
  visit_floats(x.data, x.dtype, [&]<class T>(const T* values) {
    for (int64_t done = 0; done < region.rows;) {  // an expert at a time
      const int64_t row = region.row + done;
      const int64_t expert = std::max<int64_t>(groups_.group_of(row), 0);
      const int64_t rows = std::min(groups_.end_of(row) - row, region.rows - done);
      const T* factors =
          smooth_->read<T>(expert * problem_.width + region.column, region.columns, rows);
      const int64_t i = done * region.columns;
      high_ = std::max(high_, smooth(values + i, factors, rows * region.columns, v + i));
      done += rows;
    }
  });
  return {v, DType::kFloat32, x.size, x.next};
}

}  // namespace dynamic_quant
FOOTHILL_END_TARGET
