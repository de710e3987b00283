#pragma once

#include <optional>

#include "cpu/stages.h"
#include "gemm/lanes.h"
#include "gemm/packing.h"
#include "gemm/product.h"

FOOTHILL_BEGIN_TARGET
namespace gemm {

using foothill::gemm::kBlockWidth;
using foothill::gemm::RowBlock;
using foothill::gemm::Scaling;

// Reads the float parameters of a Scaling. An absent one gives values that change nothing.
class ScalingReader {
 public:
  explicit ScalingReader(const Scaling& scaling) {
    if (scaling.pertoken_scale != nullptr) {
      pertoken_scale_.emplace(*scaling.pertoken_scale);
      tokens_ = scaling.pertoken_scale->size();
    }
    if (scaling.scale != nullptr) scale_.emplace(*scaling.scale);
    if (scaling.addend != nullptr) addend_.emplace(*scaling.addend);
  }

  Columns scales(int64_t begin, int64_t n) {
    return scale_ ? scale_->read(begin, n) : Columns{.value = 1};
  }
  Columns addends(int64_t begin, int64_t n) {
    return addend_ ? addend_->read(begin, n) : Columns{.value = kNoOffset};
  }
  float pertoken_scale(int64_t row) const {
    return pertoken_scale_ ? pertoken_scale_->at<float>(row % tokens_) : 1.0f;
  }

 private:
  // Reads one value, or one per column, as float32 from any float type or the low half of int64.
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

  int64_t tokens_ = 0;
  std::optional<Flat> pertoken_scale_;
  std::optional<Parameter> scale_;
  std::optional<Parameter> addend_;
};

// Scales tiles of int32 sums, and writes them to y [..., N] in its dtype.
class Epilogue : private ScalingReader {
 public:
  Epilogue(const Tensor& y, const Scaling& scaling)
      : ScalingReader(scaling),
        y_(y),
        columns_(y.shape()[-1]),
        integer_bias_(reader_of(scaling.integer_bias)) {}

  // Writes sums[block.rows][kBlockWidth] to the rows of a row block, from this column on. Sums past
  // the last column of y are not read.
  void write(const int32_t* sums, const RowBlock& block, int64_t column) {
    const int64_t begin = block.group * columns_ + column;
    const int64_t n = std::min(kBlockWidth, columns_ - column);
    const int32_t* bias = integer_bias_ ? integer_bias_->read<int32_t>(begin, n) : nullptr;
    const Columns scale = scales(begin, n);
    const Columns addend = addends(begin, n);
    const auto write_as = [&]<class T>(T) {
      for (int64_t row = 0; row < block.rows; ++row, sums += kBlockWidth) {
        const float of_token = pertoken_scale(block.x_row + row);
        y_.write<T>((block.y_row + row) * columns_ + column, n, [&](T* y) {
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
  Writer y_;
  int64_t columns_;
  std::optional<Reader> integer_bias_;
};

}  // namespace gemm
FOOTHILL_END_TARGET
