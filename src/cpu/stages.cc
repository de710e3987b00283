#include "cpu/stages.h"

#include <numeric>

FOOTHILL_BEGIN_TARGET
namespace {

struct Codes {
  std::int8_t* data;
  bool streamed;
};

// Writes encoder(scaled(v)) for each value of the tile, one code to a byte.
template <class T, class Scaled, class Encoder>
FOOTHILL_LOOP void encode_tile(const T* v, const Tile& tile, Codes codes, Scaled scaled,
                               Encoder encoder) {
  constexpr int64_t kStep = 4 * kLanes;
  const int64_t n = tile.size;
  const void* next = tile.to_fetch();
  const auto code_of = [=](F32 x) { return encoder(scaled(x)); };
  // Streamed stores must fill whole cache lines. The codes before `first` and after `last` get
  // plain stores.
  const auto unaligned =
      static_cast<int64_t>(-reinterpret_cast<std::uintptr_t>(codes.data) % kCacheLine);
  const int64_t first = codes.streamed ? std::min(unaligned, n) : 0;
  const int64_t last = n - (n - first) % (codes.streamed ? kCacheLine : kStep);
  for (int64_t i = first; i < last; i += kStep) {
    unrolled<ceil_div(2 * kStep, kCacheLine)>(
        [=](int k) { prefetch(next, 2 * i + k * kCacheLine); });
    const I32 bytes = map_to_bytes(v + i, code_of);
    codes.streamed ? store_words(codes.data + i, bytes, Streamed())
                   : store_words(codes.data + i, bytes, Full());
  }
  for (const auto& [begin, end] : {std::pair<int64_t, int64_t>(0, first), {last, n}}) {
    for_each_vector(end - begin,
                    [=, from = v + begin, to = codes.data + begin](int64_t i, auto count) {
                      store(to + i, code_of(load(from + i, count)), count);
                    });
  }
}

// The compiler moves only some of a 4-bit float's options out of the loop. So DequantSwigluQuant's
// default and vllm-ascend's choice for MX are made constants, each in a loop of its own.
template <class Scaled, int kMantissa>
FOOTHILL_LOOP void encode_tile(const float* v, const Tile& tile, Codes codes, Scaled scaled,
                               Float4Encoder<kMantissa> encoder) {
  using Encoder = Float4Encoder<kMantissa>;
  const auto encode_by = [&](auto code_of) { encode_tile(v, tile, codes, scaled, code_of); };
  if (encoder.mode == RoundMode::kRint && encoder.via_bfloat16) {
    return encode_by([](F32 t) { return Encoder{RoundMode::kRint, true}(t); });
  }
  if (encoder.mode == RoundMode::kRound && !encoder.via_bfloat16) {
    return encode_by([](F32 t) { return Encoder{RoundMode::kRound, false}(t); });
  }
  encode_by([=](F32 t) { return encoder(t); });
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
      const F32 t = sanitize(as_float(load(&tops[i], count) << kDropped));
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
FOOTHILL_LOOP void encode_tile(const T* v, const Tile& tile, Codes codes, Scaled scaled,
                               HiFloat8Encoder /*encoder*/) {
  constexpr int64_t kStep = 256;
  const HiFloat8Table& table = hifloat8_table();
  const void* next = tile.to_fetch();
  std::int16_t tops[kStep];
  for_each_tile(0, tile.size, kStep, [&](int64_t begin, int64_t n) {
    for_each_vector(n, [=, to = &tops[0]](int64_t i, auto count) {
      prefetch(next, 2 * (begin + i));
      store(to + i, as_int(scaled(load(v + begin + i, count))) >> HiFloat8Table::kDropped, count);
    });
#pragma GCC unroll 8
    for (int64_t i = 0; i < n; ++i) codes.data[begin + i] = table[tops[i]];
  });
}

// 16-bit floats are compared as their bits, without widening. Returns the largest int16 among
// (bits & kept) ^ flipped, as the float that it came from. n is a multiple of 4 * kLanes. Half
// the lines of `next` are fetched meanwhile, or memory would idle until the tile is encoded.
template <int kKept, int kFlipped, class T>
FOOTHILL_LOOP F32 extreme_of_halves(const T* v, int64_t n, const void* next) {
  constexpr auto kBoth = [](int half) { return half << 16 | half; };
  const auto key = [=](int64_t i) { return (load_words(v + i) & kBoth(kKept)) ^ kBoth(kFlipped); };
  I32 pairs = key(0);
  I32 others = pairs;  // a second chain, so that neither waits for the last comparison
  for (int64_t i = 0; i < n; i += 4 * kLanes) {
    prefetch(next, 2 * i & -2 * kCacheLine);
    pairs = max_halves(pairs, key(i));
    others = max_halves(others, key(i + 2 * kLanes));
  }
  pairs = max_halves(pairs, others);
  const auto extreme =
      static_cast<T>((max_of_lanes(max(pairs, pairs << 16)) >> 16 ^ kFlipped) & 0xFFFF);
  return first_lane(load(&extreme, Partial{1}));
}

template <class T>
FOOTHILL_LOOP int32_t largest_magnitude(const T* v, int64_t n, const void* next) {
  int64_t i = 0;
  I32 high = 0;
  if constexpr (sizeof(T) == 2) {
    i = n - n % (4 * kLanes);
    if (i > 0) high = magnitude_key(extreme_of_halves<0x7FFF, 0>(v, i, next));
  }
  for_each_vector(n - i, [&](int64_t j, auto count) {
    high = max(high, magnitude_key(load(v + i + j, count)));
  });
  return max_of_lanes(high);
}

template <class T>
FOOTHILL_LOOP Bounds extremes(const T* v, int64_t n, const void* next) {
  int64_t i = 0;
  I32 high = kLowestKey;
  I32 low = kHighestKey;
  const auto include = [&](F32 values, auto count) {
    high = max(high, first(count, key_of(values), kLowestKey));
    low = min(low, first(count, key_of(values), kHighestKey));
  };
  if constexpr (sizeof(T) == 2) {
    i = n - n % (4 * kLanes);
    if (i > 0) {
      // The largest positive value and the most negative, unless all have one sign. Then the two
      // are the same, and the smallest magnitude is the other end.
      const F32 most = extreme_of_halves<0xFFFF, 0>(v, i, next);
      const F32 most_negative = extreme_of_halves<0xFFFF, 0x8000>(v, i, next);
      include(most, Full());
      include(most_negative, Full());
      if (any(as_int(most) == as_int(most_negative))) {
        include(extreme_of_halves<0xFFFF, 0xFFFF>(v, i, next), Full());
      }
    }
  }
  for_each_vector(n - i, [&](int64_t j, auto count) { include(load(v + i + j, count), count); });
  return {max_of_lanes(high), min_of_lanes(low)};
}

// Joins n pairs of 4-bit codes into n bytes, the first of each pair in the low nibble.
void join_nibbles(const std::int16_t* pairs, int64_t n, std::int8_t* bytes) {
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
    const void* next = tile.to_fetch();
    return symmetric ? Bounds{largest_magnitude(v, tile.size, next)} : extremes(v, tile.size, next);
  });
}

void include_columns(const Tile& tile, int64_t width, bool symmetric, Keys keys) {
  visit_floats(tile.data, tile.dtype, [&](const auto* v) {
    for_each_periodic(tile.size, width, [=, next = tile.next](int64_t i, int64_t j, auto count) {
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
  const int per_element = encoding_.codes_per_element();
  if (per_element == 1) {
    return y_.write<std::int8_t>(begin, n, [&](std::int8_t* codes) {
      encode(Codes{codes, y_.streams(n)});
    });
  }
  auto* pairs = nibbles_.get<std::int16_t>(n / 2);
  encode(Codes{reinterpret_cast<std::int8_t*>(pairs), false});
  y_.write<std::int8_t>(begin / per_element, n / per_element,
                        [&](std::int8_t* bytes) { join_nibbles(pairs, n / 2, bytes); });
}

void Quantizer::multiply(int64_t begin, const Tile& tile, float factor) {
  emit(begin, tile.size, [&](Codes codes) {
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
  emit(begin, tile.size, [&](Codes codes) {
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
  map(begin, tile, tile.size, [=](F32 v, int64_t i, auto count) {
    return rescale(v, scale.at(i, count), offset.at(i, count));
  });
}

void Quantizer::clear(int64_t begin, int64_t n) {
  y_.clear(begin / encoding_.codes_per_element(), n / encoding_.codes_per_element());
}

FOOTHILL_END_TARGET
