// The two passes of an RMS norm on a CPU. The first leaves a row in the cache as float32 and sums
// its squares, and the second scales it.
#pragma once

#include "cpu/stages.h"
#include "cpu/sum.h"
#include "ops/norm/lanes.h"
#include "ops/norm/rms.h"

FOOTHILL_BEGIN_TARGET
namespace norm {

using ops::norm::Rms;

// Normalizes rows, one at a time, for one thread. T is the element type of x.
template <class T>
class Normalizer {
 public:
  explicit Normalizer(const Rms& rms)
      : rms_(rms),
        x_(*rms.x),
        residual_(reader_of(rms.residual)),
        gamma_(*rms.gamma),
        beta_(reader_of(rms.beta)),
        values_(buffer_.get<float>(std::min(rms.width, kSumChunk))) {
    if (rms.sum != nullptr) sum_.emplace(*rms.sum);
  }

  // Starts on a row: writes its x + residual, and returns its rstd.
  float measure(int64_t row) {
    begin_ = row * rms_.width;
    float squares = 0;
    for_each_tile(0, rms_.width, kSumChunk,
                  [&](int64_t column, int64_t n) { squares += load_chunk(column, n); });
    return rstd_ = first_lane(inverse_rms(squares, rms_.width, rms_.epsilon));
  }

  // Calls consume(i, count, y) for the vectors of one chunk of the normalized row. The chunk starts
  // at a multiple of kSumChunk, and is as long as it can be.
  template <class Consume>
  void normalize(int64_t column, int64_t n, Consume consume) {
    if (n < rms_.width) load_chunk(column, n);  // a long row does not stay in the cache
    const void* gamma = gamma_.read(column, n);
    const T* beta = beta_ ? beta_->template read<T>(column, n) : nullptr;
    if (gamma_.dtype() == x_.dtype()) return scale(static_cast<const T*>(gamma), beta, n, consume);
    scale(static_cast<const float*>(gamma), beta, n, consume);
  }

 private:
  // Fills values_ with n values of the row from `column` on, and returns the sum of their squares.
  float load_chunk(int64_t column, int64_t n) {
    const T* x = x_.read<T>(begin_ + column, n);
    if (!residual_) {
      return keep(n, [=](int64_t i, auto count) {
        prefetch(x + i);
        return load(x + i, count);
      });
    }
    const T* residual = residual_->template read<T>(begin_ + column, n);
    float squares = 0;
    sum_->template write<T>(begin_ + column, n, [&](T* sum) {
      squares = keep(n, [=, rounds = rms_.rounds_sum](int64_t i, auto count) {
        prefetch(x + i);
        prefetch(residual + i);
        const F32 exact = load(x + i, count) + load(residual + i, count);
        store(sum + i, exact, count);
        return rounds ? load(sum + i, count) : exact;
      });
    });
    return squares;
  }

  template <class ValueAt>
  FOOTHILL_LOOP float keep(int64_t n, ValueAt value_at) const {
    return sum_of_chunk(n, [=, values = values_](int64_t i, auto count, F32 sums) {
      const F32 v = value_at(i, count);
      store(values + i, v, count);
      return fma(v, v, sums);
    });
  }

  template <class Gamma, class Consume>
  FOOTHILL_LOOP void scale(const Gamma* gamma, const T* beta, int64_t n, Consume consume) const {
    for_each_vector(n, [=, values = values_, rstd = rstd_](int64_t i, auto count) {
      const F32 y = rms_normalized(load(values + i, count), rstd, load(gamma + i, count));
      consume(i, count, beta != nullptr ? y + load(beta + i, count) : y);
    });
  }

  const Rms& rms_;
  Reader x_;
  std::optional<Reader> residual_;
  Reader gamma_;
  std::optional<Reader> beta_;
  std::optional<Writer> sum_;
  Buffer buffer_;
  float* values_;
  int64_t begin_ = 0;  // the position in x of the row's first value
  float rstd_ = 0;
};

}  // namespace norm
FOOTHILL_END_TARGET
