// The online softmax (Milakov and Gimelshein, 2018): a row keeps its largest score so far, m, and
// the sum z of exp(score - m). When a block raises m, all that was summed before is scaled down.
#pragma once

#include <numbers>

#include "ops/attention/cpu_scores.h"

FOOTHILL_BEGIN_TARGET
namespace attention {

// Returns log(z) for a finite z >= 1, within 1e-10. With z = 2^n * f and t = (f - 1) / (f + 1), it
// is n * log(2) + 2 * atanh(t), and atanh is its series.
inline double logarithm(float z) {
  const int32_t n = (std::bit_cast<int32_t>(z * std::numbers::sqrt2_v<float>) >> 23) - 127;
  const double f = std::bit_cast<float>(std::bit_cast<int32_t>(z) - (n << 23));
  const double t = (f - 1) / (f + 1);
  double series = 0;
  for (int power = 11; power > 0; power -= 2) series = series * (t * t) + 1.0 / power;
  return n * std::numbers::ln2 + 2 * t * series;
}

class OnlineSoftmax {
 public:
  struct Statistics {
    float max;
    float sum;

    // The sum is at least 1, unless there is no score or one is NaN.
    float lse() const { return sum >= 1 ? static_cast<float>(max + logarithm(sum)) : max + sum; }
  };

  // Starts a row with one score that has no value: a sink, or kHiddenScore for none.
  void start(int64_t row, float sink) {
    max_[row] = sink;
    std::fill_n(sums_[row], kSums, 0.0f);
    if (sink != kHiddenScore) sums_[row][0] = 1.0f + (sink - max_[row]);  // or NaN
  }

  // Turns a block's scores into weights, in place, and says whether any key is hidden.
  bool absorb(Range rows, Matrix scores) {
    const bool any_hidden = raise_maxima(rows, scores);
    for (int64_t i = 0; i < rows.size(); ++i) {
      const F32 reference = max_[rows.begin + i], keep = keep_[i];
      float* weights = scores.row(i);
      float* sums = sums_[rows.begin + i];
      for (int64_t lane = 0; lane < kSums; lane += kLanes) {
        F32 sum = 0.0f;
        for (int64_t j = lane; j < kKeyBlock; j += kSums) {
          const F32 weight = weight_of(load(weights + j, Full()), reference);
          store(weights + j, weight, Full());
          sum = sum + weight;
        }
        store(sums + lane, fma(load(sums + lane, Full()), keep, sum), Full());
      }
    }
    return any_hidden;
  }

  // Returns, for each row of the last block, the factor by which its earlier sums have shrunk.
  const float* keep() const { return keep_; }

  Statistics statistics(int64_t row) const {
    float sum = 0;
    for (const float partial : sums_[row]) sum += partial;
    return {max_[row], sum};
  }

 private:
  // Key j is added to partial sum j % kSums, however many lanes a vector has.
  static constexpr int64_t kSums = 16;

  static FOOTHILL_LANE float largest_lane(F32 v) {
#ifdef FOOTHILL_HIGHWAY
    return hn::ReduceMax(df, v.v);
#else
    return v;
#endif
  }

  // NaN is never the largest score. Its weight is NaN, and makes the row's results so.
  bool raise_maxima(Range rows, Matrix scores) {
    F32 least = 0.0f;
    for (int64_t i = 0; i < rows.size(); ++i) {
      F32 most = kHiddenScore, row_least = 0.0f;
      for (int64_t j = 0; j < kKeyBlock; j += kLanes) {
        const F32 score = load(scores.row(i) + j, Full());
        most = max(score, most);
        row_least = min(score, row_least);
      }
      least = min(row_least, least);
      keep_[i] = largest_lane(most);
    }
    for_each_vector(rows.size(), [&](int64_t i, auto count) {
      const F32 before = load(max_ + rows.begin + i, count);
      const F32 after = max(load(keep_ + i, count), before);
      store(max_ + rows.begin + i, after, count);
      store(keep_ + i, select(after == before, 1.0f, decay(before - after)), count);
    });
    return any(least == kHiddenScore);
  }

  alignas(kCacheLine) float sums_[kTileRows][kSums];
  float max_[kTileRows];
  float keep_[kTileRows];
};

}  // namespace attention
FOOTHILL_END_TARGET
