#pragma once

#include <optional>

#include "cpu/stages.h"
#include "ops/matmul/lanes.h"
#include "ops/matmul/packing.h"
#include "ops/matmul/product.h"

FOOTHILL_BEGIN_TARGET
namespace matmul {

using ops::matmul::Band;
using ops::matmul::kStripWidth;

// From sums to y.
class Epilogue {
 public:
  Epilogue(const Tensor& y, const ops::matmul::Scaling& scaling) : y_(y), columns_(y.shape()[-1]) {
    if (scaling.pertoken_scale != nullptr) {
      pertoken_scale_.emplace(*scaling.pertoken_scale);
      tokens_ = scaling.pertoken_scale->size();
    }
    if (scaling.scale != nullptr) scale_.emplace(*scaling.scale);
    if (scaling.integer_bias != nullptr) integer_bias_.emplace(*scaling.integer_bias);
    if (scaling.addend != nullptr) addend_.emplace(*scaling.addend);
  }

  // sums[band.rows][kStripWidth], from this column on.
  void write(const int32_t* sums, const Band& band, int64_t column) {
    const int64_t begin = band.group * columns_ + column;
    const int64_t n = std::min(kStripWidth, columns_ - column);
    const int32_t* bias = integer_bias_ ? integer_bias_->read<int32_t>(begin, n) : nullptr;
    const Columns scale = scale_ ? scale_->read(begin, n) : Columns();
    const Columns addend = addend_ ? addend_->read(begin, n) : Columns{.value = kNoOffset};
    const auto write_as = [&]<class T>(T) {
      for (int64_t row = 0; row < band.rows; ++row, sums += kStripWidth) {
        const float of_token =
            pertoken_scale_ ? pertoken_scale_->at<float>((band.x_row + row) % tokens_) : 1.0f;
        y_.write<T>((band.y_row + row) * columns_ + column, n, [&](T* y) {
          for_each_vector(n, [=](int64_t i, auto count) {
            I32 sum = load(sums + i, count);
            if (bias != nullptr) sum = wrapping_add(sum, load(bias + i, count));
            if constexpr (std::is_same_v<T, int32_t>) {
              store(y + i, sum, count);
            } else {
              const F32 v = scale_sum(sum, scale.at(i, count), of_token, addend.at(i, count));
              if constexpr (std::is_same_v<T, std::int8_t>) {
                store(y + i, Int8Encoder()(sanitize(v)), count);
              } else {
                store(y + i, v, count);
              }
            }
          });
        });
      }
    };
    if (y_.dtype() == DType::kInt32) return write_as(int32_t());
    if (y_.dtype() == DType::kInt8) return write_as(std::int8_t());
    visit_float(y_.dtype(), write_as);
  }

 private:
  // One value or one per column, of any float type or as the low words of int64.
  class Parameter {
   public:
    explicit Parameter(const Tensor& tensor) : reader_(tensor), single_(tensor.size() == 1) {}

    Columns read(int64_t begin, int64_t n) {
      if (single_) return {.value = *floats(0, 1)};
      return {floats(begin, n)};
    }

   private:
    const float* floats(int64_t begin, int64_t n) {
      if (reader_.dtype() != DType::kInt64) {
        return widen({reader_.read(begin, n), reader_.dtype(), n}, buffer_);
      }
      auto* values = buffer_.get<float>(n);
      for (int64_t i = 0; i < n; ++i) {
        values[i] = std::bit_cast<float>(static_cast<int32_t>(reader_.at<int64_t>(begin + i)));
      }
      return values;
    }

    Reader reader_;
    bool single_;
    Buffer buffer_;
  };

  Writer y_;
  int64_t columns_;
  int64_t tokens_ = 0;
  std::optional<Flat> pertoken_scale_;
  std::optional<Reader> integer_bias_;
  std::optional<Parameter> scale_;
  std::optional<Parameter> addend_;
};

}  // namespace matmul
FOOTHILL_END_TARGET
