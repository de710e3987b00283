// Finding a place in the sorted order of some keys, in linear time and without sorting them.
#pragma once

#include <numeric>
#include <span>
#include <vector>

#include "cpu/stages.h"

FOOTHILL_BEGIN_TARGET
namespace top_k_top_p {

using KeySpan = std::span<const int32_t>;

// A cut drops the keys below `key`, and the first `ties` of those that equal it.
struct Cut {
  int32_t key = kLowestKey;
  int64_t ties = 0;
};

FOOTHILL_LOOP Bounds range_of(KeySpan keys) {
  I32 high = kLowestKey;
  I32 low = kHighestKey;
  for_each_vector(std::ssize(keys), [&](int64_t i, auto count) {
    const I32 v = load(keys.data() + i, count);
    high = max(high, first(count, v, kLowestKey));
    low = min(low, first(count, v, kHighestKey));
  });
  return {max_of_lanes(high), min_of_lanes(low)};
}

// Copies the keys that lie in a range to `to`, which may be where they are, and returns them there.
FOOTHILL_LOOP KeySpan keep_within(Bounds range, KeySpan keys, int32_t* to) {
  const int32_t* from = keys.data();
  const int64_t n = std::ssize(keys);
  int64_t kept = 0;
  for_each_vector(n, [&](int64_t i, auto count) {
    const I32 v = load(from + i, count);
    if (!any(clamp(v, I32(range.low), I32(range.high)) == v)) return;
    for (int64_t j = i; j < std::min(i + kLanes, n); ++j) {
      const int32_t key = from[j];
      to[kept] = key;
      kept += (key >= range.low) & (key <= range.high);
    }
  });
  return KeySpan(to, kept);
}

// Selects by radix. It adds up the keys' masses in bins, finds the bin that holds the cut, and does
// the same again with the keys of that bin, until they are all equal.
class Selector {
 public:
  // Drops as many of the lowest keys as it can without their masses exceeding budget_of(total),
  // which must be less than the total. `mass` maps keys to floats, whose whole parts are taken.
  template <class Mass, class Budget>
  Cut cut(KeySpan keys, const Mass& mass, const Budget& budget_of) {
    int32_t* rest = rest_.get<int32_t>(std::ssize(keys));
    for (int64_t budget = -1;;) {
      const Bounds range = range_of(keys);
      const int shift = fill_bins(keys, range, mass);
      if (budget < 0) budget = budget_of(std::reduce(bins_.begin(), bins_.end()));
      if (range.low == range.high) return {range.low, budget / (bins_[0] / std::ssize(keys))};

      int64_t bin = 0;
      while (budget >= bins_[bin]) budget -= bins_[bin++];
      const int64_t low = range.low + (bin << shift);
      const int64_t high = std::min<int64_t>(low + (int64_t{1} << shift) - 1, range.high);
      keys = keep_within({static_cast<int32_t>(high), static_cast<int32_t>(low)}, keys, rest);
    }
  }

 private:
  // Sums the masses in bins of 2^shift keys from range.low on, and returns that shift. There are
  // about as many bins as keys, while they fit in the first-level cache.
  template <class Mass>
  int fill_bins(KeySpan keys, Bounds range, const Mass& mass) {
    constexpr int64_t kTile = 512;
    const auto distance = [=](int32_t key) { return static_cast<std::uint32_t>(key) - range.low; };
    const int bits = std::clamp<int>(std::bit_width(keys.size()), 4, 11);
    const int shift = std::max(static_cast<int>(std::bit_width(distance(range.high))) - bits, 0);
    bins_.assign((distance(range.high) >> shift) + 1, 0);
    alignas(kCacheLine) float storage[kTile];
    for_each_tile(0, std::ssize(keys), kTile, [&](int64_t begin, int64_t n) {
      const int32_t* tile = keys.data() + begin;
      float* masses = storage;
      int64_t* bins = bins_.data();
      for_each_vector(
          n, [=](int64_t i, auto count) { store(masses + i, mass(load(tile + i, count)), count); });
      for (int64_t i = 0; i < n; ++i) {
        bins[distance(tile[i]) >> shift] += static_cast<int64_t>(masses[i]);
      }
    });
    return shift;
  }

  std::vector<int64_t> bins_;
  Buffer rest_;
};

}  // namespace top_k_top_p
FOOTHILL_END_TARGET
