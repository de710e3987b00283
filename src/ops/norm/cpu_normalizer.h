// The passes of an RMS norm on a CPU. The first brings a row into the cache, and the others sum its
// squares and scale it there.
#pragma once

#include <utility>

#include "cpu/float_tiles.h"
#include "cpu/sum.h"
#include "ops/norm/lanes.h"
#include "ops/norm/rms.h"

FOOTHILL_BEGIN_TARGET
namespace norm {

using ops::norm::Rms;

// Normalizes rows, one at a time, for one thread. V is the type of the values that are normalized:
// the element type of x, or float for a sum that is not rounded.
template <class V>
class Normalizer {
 public:
  explicit Normalizer(const Rms& rms)
      : rms_(rms),
        x_(*rms.x),
        residual_(reader_of(rms.residual)),
        gamma_(*rms.gamma),
        beta_(float_reader_of(rms.beta)) {
    if (rms.sum != nullptr) sum_.emplace(*rms.sum);
  }

  // Starts on a row: writes its x + residual, and returns its rstd.
  float measure(int64_t row) {
    begin_ = row * rms_.width;
    float squares = 0;
    for_each_tile(0, rms_.width, kSumChunk, [&](int64_t column, int64_t n) {
      load_chunk(column, n);
      squares += sum_of_squares(values_, n);
    });
    return rstd_ = first_lane(inverse_rms(squares, rms_.width, rms_.epsilon));
  }

  // Calls consume(y), where y(i, count) gives the vectors of one chunk of the normalized row. The
  // chunk starts at a multiple of kSumChunk, and is as long as it can be.
  template <class Consume>
  FOOTHILL_LANE void normalize(int64_t column, int64_t n, Consume consume) {
    if (n < rms_.width) load_chunk(column, n);  // a long row does not stay in the cache
    const std::byte* next_row = x_.address(begin_ + rms_.width + column);
    const auto y = [=, values = values_, rstd = rstd_, gamma = gamma_of(column, n),
                    item_size = x_.item_size()](int64_t i, auto count) {
      prefetch_for_later(next_row, i * item_size);
      return rms_normalized(load(values + i, count), rstd, load(gamma + i, count));
    };
    if (!beta_) return consume(y);
    consume([=, beta = beta_->read(column, n)](int64_t i, auto count) {
      return y(i, count) + load(beta + i, count);
    });
  }

 private:
  // Points values_ at n values of the row, from `column` on.
  void load_chunk(int64_t column, int64_t n) {
    if (!residual_) {
      values_ = x_.read<V>(begin_ + column, n);
    } else if constexpr (std::is_same_v<V, float>) {
      visit_float(x_.dtype(), [&]<class T>(T) { add<T>(begin_ + column, n); });
    } else {
      add<V>(begin_ + column, n);
    }
  }

  template <class T>
  void add(int64_t begin, int64_t n) {
    const T* x = x_.read<T>(begin, n);
    const T* residual = residual_->template read<T>(begin, n);
    sum_->template write<T>(begin, n, [&](T* sum) {
      V* const values = std::is_same_v<T, V> ? reinterpret_cast<V*>(sum) : exact_.get<V>(n);
      values_ = values;
      store_each(sum, n, [=](int64_t i, auto count) {
        prefetch(residual + i);
        const F32 v = load(x + i, count) + load(residual + i, count);
        if constexpr (!std::is_same_v<T, V>) store(values + i, v, count);
        return v;
      });
    });
  }

  // Returns the factors of a chunk: gamma itself, or 1 + gamma, which is kept for the next row.
  const float* gamma_of(int64_t column, int64_t n) {
    const float* gamma = gamma_.read(column, n);
    if (!rms_.unit_offset) return gamma;
    auto* factors = offset_gamma_.get<float>(n);
    if (std::exchange(offset_column_, column) != column) {
      store_each(factors, n, [=](int64_t i, auto count) { return 1.0f + load(gamma + i, count); });
    }
    return factors;
  }

  const Rms& rms_;
  Reader x_;
  std::optional<Reader> residual_;
  FloatReader gamma_;
  std::optional<FloatReader> beta_;
  std::optional<Writer> sum_;
  Buffer exact_;  // holds a sum that is not rounded
  Buffer offset_gamma_;
  int64_t offset_column_ = -1;  // where the chunk in offset_gamma_ begins
  const V* values_ = nullptr;
  int64_t begin_ = 0;  // the position in x of the row's first value
  float rstd_ = 0;
};

}  // namespace norm
FOOTHILL_END_TARGET
