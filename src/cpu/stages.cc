#include "cpu/stages.h"

#include <numeric>

FOOTHILL_BEGIN_TARGET
namespace {

// codes = encoder(scaled(v)).
template <class T, class Scaled, class Encoder>
FOOTHILL_LOOP void encode_tile(const T* v, const Tile& tile, std::int8_t* codes, Scaled scaled,
                               Encoder encoder) {
  constexpr int64_t kStep = 4 * kLanes;
  const int64_t n = tile.size;
  const void* next = tile.next != nullptr ? tile.next : v;
  const auto code_of = [=](F32 x) { return encoder(scaled(x)); };
  int64_t i = 0;
  for (; i + kStep <= n; i += kStep) {
    prefetch_for_later(next, n + i);
    prefetch(codes + i);
    map_to_bytes(v + i, codes + i, code_of);
  }
  for_each_vector(n - i, [&](int64_t j, auto count) {
    store(codes + i + j, code_of(load(v + i + j, count)), count);
  });
}

// A hifloat8 code takes some forty operations, but depends only on the top bits of its value: ties
// go away from zero, so nothing below the half of the finest step counts. It is looked up instead.
class HiFloat8Table {
 public:
  static constexpr int kDropped = 19;

  HiFloat8Table() {
    std::array<int32_t, kSize> tops;
    std::iota(tops.begin(), tops.end(), -kSize / 2);
    for_each_vector(kSize, [&](int64_t i, auto count) {
      const F32 t = tame(as_float(load(&tops[i], count) << kDropped));
      store(&codes_[i], HiFloat8Encoder()(t), count);
    });
  }

  std::int8_t operator[](std::int16_t top) const { return codes_[kSize / 2 + top]; }

 private:
  static constexpr int kSize = 1 << (32 - kDropped);

  std::array<std::int8_t, kSize> codes_;
};

[[gnu::noinline]] const HiFloat8Table& hifloat8_table() {
  static const HiFloat8Table table;
  return table;
}

template <class T, class Scaled>
FOOTHILL_LOOP void encode_tile(const T* v, const Tile& tile, std::int8_t* codes, Scaled scaled,
                               HiFloat8Encoder /*encoder*/) {
  constexpr int64_t kStep = 256;
  const HiFloat8Table& table = hifloat8_table();
  const void* next = tile.next != nullptr ? tile.next : v;
  std::int16_t tops[kStep];
  for_each_tile(0, tile.size, kStep, [&, size = tile.size](int64_t begin, int64_t n) {
    for_each_vector(n, [=, to = &tops[0]](int64_t i, auto count) {
      prefetch_for_later(next, size + begin + i);
      store(to + i, as_int(scaled(load(v + begin + i, count))) >> HiFloat8Table::kDropped, count);
    });
#pragma GCC unroll 8
    for (int64_t i = 0; i < n; ++i) codes[begin + i] = table[tops[i]];
  });
}

template <class T>
FOOTHILL_LOOP int32_t largest_magnitude(const T* v, int64_t n, const void* next) {
  int64_t i = 0;
  I32 high = 0;
  if constexpr (sizeof(T) == 2) {
    I32 pairs = 0;
    I32 others = 0;  // a second chain, so that neither waits for the last comparison
    for (; i + 4 * kLanes <= n; i += 4 * kLanes) {
      prefetch_for_later(next, i);
      pairs = larger_halves(pairs, v + i);
      others = larger_halves(others, v + i + 2 * kLanes);
    }
    const I32 halves = max(max(pairs & 0xFFFF, others & 0xFFFF), max(pairs, others) >> 16);
    const auto largest = static_cast<T>(max_of_lanes(halves));
    high = magnitude_key(load(&largest, Partial{1}));
  }
  for_each_vector(n - i, [&](int64_t j, auto count) {
    high = max(high, magnitude_key(load(v + i + j, count)));
  });
  return max_of_lanes(high);
}

// Each pair of codes becomes one byte, the first in the low nibble.
void pack_nibbles(const std::int16_t* pairs, int64_t n, std::int8_t* bytes) {
  for_each_vector(n, [=](int64_t i, auto count) {
    const I32 pair = load(pairs + i, count);
    store(bytes + i, (((pair << 20) >> 24) & -16) | (pair & 15), count);
  });
}

}  // namespace

const float* widen(const Tile& tile, Buffer& buffer) {
  if (tile.dtype == DType::kFloat32) return static_cast<const float*>(tile.data);
  auto* wide = buffer.get<float>(tile.size);
  visit_floats(tile.data, tile.dtype, [&](const auto* v) {
    for_each_vector(tile.size,
                    [=](int64_t i, auto count) { store(wide + i, load(v + i, count), count); });
  });
  return wide;
}

Bounds bounds_of(const Tile& tile, bool symmetric) {
  return visit_floats(tile.data, tile.dtype, [&](const auto* v) {
    const void* next = tile.next != nullptr ? tile.next : v;
    if (symmetric) return Bounds{largest_magnitude(v, tile.size, next)};
    I32 high = kLowestKey;
    I32 low = kHighestKey;
    for_each_vector(tile.size, [&](int64_t i, auto count) {
      prefetch_for_later(next, i);
      const I32 key = key_of(load(v + i, count));
      high = max(high, first(count, key, kLowestKey));
      low = min(low, first(count, key, kHighestKey));
    });
    return Bounds{max_of_lanes(high), min_of_lanes(low)};
  });
}

void include_columns(const Tile& tile, int64_t width, bool symmetric, Keys keys) {
  visit_floats(tile.data, tile.dtype, [&](const auto* v) {
    for_each_in_laps(tile.size, width, [=, next = tile.next](int64_t i, int64_t j, auto count) {
      prefetch_for_later(next, 2 * i);
      const F32 value = load(v + i, count);
      const I32 key = symmetric ? magnitude_key(value) : key_of(value);
      store(keys.high + j, max(load(keys.high + j, count), key), count);
      if (!symmetric) store(keys.low + j, min(load(keys.low + j, count), key), count);
    });
  });
}

template <class Encode>
void Quantizer::emit(int64_t begin, int64_t n, const Encode& encode) {
  const int packing = encoding_.codes_per_element();
  if (packing == 1) return y_.write<std::int8_t>(begin, n, encode);
  auto* pairs = unpacked_.get<std::int16_t>(n / 2);
  encode(reinterpret_cast<std::int8_t*>(pairs));
  y_.write<std::int8_t>(begin / packing, n / packing,
                        [&](std::int8_t* bytes) { pack_nibbles(pairs, n / 2, bytes); });
}

void Quantizer::multiply(int64_t begin, const Tile& tile, float factor) {
  emit(begin, tile.size, [&](std::int8_t* codes) {
    const auto encode = [&](const auto* v, auto encoder) {
      encode_tile(
          v, tile, codes, [=](F32 x) { return x * factor; }, encoder);
    };
    if (tile.dtype == DType::kFloat32) {
      visit_encoder(encoding_,
                    [&](auto encoder) { encode(static_cast<const float*>(tile.data), encoder); });
    } else {
      visit_floats(tile.data, tile.dtype, [&](const auto* v) { encode(v, Int8Encoder()); });
    }
  });
}

void Quantizer::divide_fitted(int64_t begin, const Tile& tile, float scale, float offset) {
  if (!is_ordinary(scale)) return divide(begin, tile, {.value = scale}, {.value = offset});
  emit(begin, tile.size, [&](std::int8_t* codes) {
    visit_floats(tile.data, tile.dtype, [&](const auto* v) {
      visit_encoder(encoding_, [&](auto encoder) {
        const Divisor divisor(scale);
        encode_tile(
            v, tile, codes, [=](F32 x) { return divisor.divide(x) + offset; }, encoder);
      });
    });
  });
}

void Quantizer::divide(int64_t begin, const Tile& tile, Columns scale, Columns offset) {
  auto* t = rescaled_.get<float>(tile.size);
  visit_floats(tile.data, tile.dtype, [&](const auto* v) {
    for_each_vector(tile.size, [=](int64_t i, auto count) {
      store(t + i, rescale(load(v + i, count), scale.at(i, count), offset.at(i, count)), count);
    });
  });
  multiply(begin, {t, DType::kFloat32, tile.size, tile.next}, 1.0f);
}

void Quantizer::clear(int64_t begin, int64_t n) {
  y_.clear(begin / encoding_.codes_per_element(), n / encoding_.codes_per_element());
}

FOOTHILL_END_TARGET
