#pragma once

#include "cuda/vec.cuh"
#include "ops/matmul/lanes.h"
#include "ops/matmul/product.h"

namespace foothill::cuda {

// From sums to y.
class Epilogue {
 public:
  Epilogue(Queue& queue, const Tensor& y, const ops::matmul::Scaling& scaling)
      : integer_bias_(columns_of(queue, scaling.integer_bias).rows),
        scale_(columns_of(queue, scaling.scale)),
        addend_(columns_of(queue, scaling.addend)),
        y_(queue.write(y, Regularity::kRows)) {
    if (scaling.pertoken_scale == nullptr) return;
    pertoken_scale_.emplace(broadcast(*scaling.pertoken_scale, y.shape().without(-1)));
  }

  template <std::size_t N, class Extent>
  FOOTHILL_LANE void write(Vec<int32_t, N> sum, int64_t group, int64_t row, int64_t column,
                           Extent extent) const {
    if (integer_bias_) {
      const auto bias = load<int32_t, N>(integer_bias_[group], column, extent);
      unrolled<N>([&](int i) { sum[i] = wrapping_add(sum[i], bias[i]); });
    }
    if (y_.dtype == DType::kInt32) return store(y_[row], column, sum, extent);

    const auto of_columns = scale_.at<N>(group, column, extent, 1.0f);
    const float of_token =
        pertoken_scale_ ? load_float(pertoken_scale_->address(row), DType::kFloat32, 0) : 1.0f;
    const auto added = addend_.at<N>(group, column, extent, kNoOffset);
    const auto v =
        make_vec<N>([&](int i) { return scale_sum(sum[i], of_columns[i], of_token, added[i]); });
    if (y_.dtype != DType::kInt8) return store(y_[row], column, narrow(v, y_.dtype), extent);
    const auto code_of = [](float t) { return saturate<std::int8_t>(Int8Encoder()(sanitize(t))); };
    store(y_[row], column, map(v, code_of), extent);
  }

  template <int N, class Extent>
  FOOTHILL_LANE void clear(int64_t row, int64_t column, Extent extent) const {
    if (y_.dtype == DType::kInt32) return store(y_[row], column, Vec<int32_t, N>{}, extent);
    if (y_.dtype == DType::kInt8) return store(y_[row], column, Vec<std::int8_t, N>{}, extent);
    store(y_[row], column, Vec<Half, N>{}, extent);
  }

 private:
  static Columns columns_of(Queue& queue, const Tensor* parameter) {
    if (parameter == nullptr) return {};
    const Tensor values = parameter->dtype() == DType::kInt64 ? low_words(*parameter) : *parameter;
    return {Rows(queue.read(values)), values.size() == 1};
  }

  Rows integer_bias_;
  Columns scale_;
  Columns addend_;
  std::optional<Strided> pertoken_scale_;
  Rows y_;
};

}  // namespace foothill::cuda
