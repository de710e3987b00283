// Moving two vectors of floats at a time: the even and the odd elements of an array, or any two
// that are stored together. Rounding to bfloat16 then takes far fewer instructions.
#pragma once

#include "cpu/vectors.h"

FOOTHILL_BEGIN_TARGET

// Holds kLanes pairs of neighbouring elements. A `count` of these counts pairs.
struct Neighbours {
  F32 even;
  F32 odd;
};

template <class T>
FOOTHILL_LANE void store_both(T* first, F32 a, T* second, F32 b, auto count) {
  store(first, a, count);
  store(second, b, count);
}

#ifdef FOOTHILL_HIGHWAY

inline constexpr hn::ScalableTag<std::uint16_t> du16;

// Rounds floats that are not NaN as narrow_to_bfloat16 does, given their upper and lower 16 bits.
FOOTHILL_LANE auto round_halves(hn::Vec<decltype(du16)> upper, hn::Vec<decltype(du16)> lower) {
  const auto one = hn::Set(du16, 1);
  const auto goes_up = hn::Gt(hn::OrAnd(lower, upper, one), hn::Set(du16, 0x8000));
  return hn::MaskedAddOr(upper, goes_up, upper, one);
}

FOOTHILL_LANE bool has_nan(F32 a, F32 b) { return any({hn::IsEitherNaN(a.v, b.v)}); }

FOOTHILL_LANE void store_both(BFloat16* first, F32 a, BFloat16* second, F32 b, Full count) {
  if (has_nan(a, b)) [[unlikely]] {
    return store_both<BFloat16>(first, a, second, b, count);
  }
  const auto low = hn::BitCast(du16, a.v);
  const auto high = hn::BitCast(du16, b.v);
  const auto both = round_halves(hn::ConcatOdd(du16, high, low), hn::ConcatEven(du16, high, low));
  const Narrow<std::uint16_t> d;
  store_as(d, first, hn::LowerHalf(d, both), count);
  store_as(d, second, hn::UpperHalf(d, both), count);
}

// Returns the counts of the two vectors that some pairs fill in memory.
FOOTHILL_LANE std::array<Full, 2> spread(Full /*pairs*/) { return {}; }
FOOTHILL_LANE std::array<Partial, 2> spread(Partial pairs) {
  const int64_t low = std::min(2 * pairs.n, kLanes);
  return {Partial{low}, Partial{2 * pairs.n - low}};
}

FOOTHILL_LANE int64_t lanes_in(Full /*count*/) { return kLanes; }
FOOTHILL_LANE int64_t lanes_in(Partial count) { return count.n; }

template <class T>
FOOTHILL_LANE Neighbours load_pairs(const T* from, auto count) {
  const auto counts = spread(count);
  const F32 low = load(from, counts[0]);
  const F32 high = load(from + lanes_in(counts[0]), counts[1]);
  return {hn::ConcatEven(df, high.v, low.v), hn::ConcatOdd(df, high.v, low.v)};
}

template <class T>
FOOTHILL_LANE void store_pairs(T* to, Neighbours v, auto count) {
  const auto counts = spread(count);
  store(to, F32(hn::InterleaveWholeLower(df, v.even.v, v.odd.v)), counts[0]);
  store(to + lanes_in(counts[0]), F32(hn::InterleaveWholeUpper(df, v.even.v, v.odd.v)), counts[1]);
}

// A pair of bfloat16 is one 32-bit word, so nothing need change lanes.
FOOTHILL_LANE Neighbours load_pairs(const BFloat16* from, Full /*count*/) {
  const I32 words = load_words(from);
  return {as_float(words << 16), as_float(words & ~0xFFFF)};
}

FOOTHILL_LANE void store_pairs(BFloat16* to, Neighbours v, Full count) {
  if (has_nan(v.even, v.odd)) [[unlikely]] {
    return store_pairs<BFloat16>(to, v, count);
  }
  const auto halves = [](I32 bits) { return hn::BitCast(du16, bits.v); };
  const I32 even = as_int(v.even);
  const I32 odd = as_int(v.odd);
  store_as(du16, to,
           round_halves(hn::OddEven(halves(odd), halves(even >> 16)),
                        hn::OddEven(halves(odd << 16), halves(even))),
           count);
}

#else

template <class T>
Neighbours load_pairs(const T* from, auto count) {
  return {load(from, count), load(from + 1, count)};
}

template <class T>
void store_pairs(T* to, Neighbours v, auto count) {
  store_both(to, v.even, to + 1, v.odd, count);
}

#endif

// Stores the vectors value_at(i, count) as n elements.
template <class T, class ValueAt>
FOOTHILL_LOOP void store_each(T* to, int64_t n, ValueAt value_at) {
  int64_t i = 0;
  if constexpr (kLanes > 1 && std::is_same_v<T, BFloat16>) {
    for (; i + 2 * kLanes <= n; i += 2 * kLanes) {
      prefetch(to + i);
      store_both(to + i, value_at(i, Full()), to + i + kLanes, value_at(i + kLanes, Full()),
                 Full());
    }
  }
  for_each_vector(n - i,
                  [=](int64_t j, auto count) { store(to + i + j, value_at(i + j, count), count); });
}

FOOTHILL_END_TARGET
