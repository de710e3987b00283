// The loads and stores of vectors.h on Highway vectors.
#pragma once

FOOTHILL_BEGIN_TARGET

// Highway's tag for kLanes elements of a narrower type.
template <class T>
using Narrow = hn::Rebind<T, hn::ScalableTag<float>>;

template <class D>
FOOTHILL_LANE hn::Vec<D> load_as(D d, const void* from, Full /*count*/) {
  return hn::LoadU(d, static_cast<const hn::TFromD<D>*>(from));
}
template <class D>
FOOTHILL_LANE hn::Vec<D> load_as(D d, const void* from, Partial count) {
  return hn::LoadN(d, static_cast<const hn::TFromD<D>*>(from), count.n);
}
template <class D>
FOOTHILL_LANE void store_as(D d, void* to, hn::Vec<D> v, Full /*count*/) {
  hn::StoreU(v, d, static_cast<hn::TFromD<D>*>(to));
}
template <class D>
FOOTHILL_LANE void store_as(D d, void* to, hn::Vec<D> v, Streamed /*count*/) {
  // Highway would stream all of the 16-byte register that holds a shorter vector.
  if constexpr (sizeof(hn::TFromD<D>) * hn::MaxLanes(d) < 16) {
    store_as(d, to, v, Full());
  } else {
    hn::Stream(v, d, static_cast<hn::TFromD<D>*>(to));
  }
}
template <class D>
FOOTHILL_LANE void store_as(D d, void* to, hn::Vec<D> v, Partial count) {
  hn::StoreN(v, d, static_cast<hn::TFromD<D>*>(to), count.n);
}

// Lanes past the count are zero.
FOOTHILL_LANE F32 load(const float* from, auto count) { return load_as(df, from, count); }
FOOTHILL_LANE I32 load(const int32_t* from, auto count) { return load_as(di, from, count); }
template <std::integral T>
FOOTHILL_LANE I32 load(const T* from, auto count) {
  return hn::PromoteTo(di, load_as(Narrow<T>(), from, count));
}
FOOTHILL_LANE F32 load(const Float16* from, auto count) {
  const auto bits = load_as(Narrow<std::uint16_t>(), from, count);
  return hn::PromoteTo(df, hn::BitCast(Narrow<hwy::float16_t>(), bits));
}
FOOTHILL_LANE F32 load(const BFloat16* from, auto count) {
  return widen_bfloat16(load(reinterpret_cast<const std::uint16_t*>(from), count));
}

// These move 4 * kLanes bytes as they are, whatever their element type, or only the first `bytes`.
FOOTHILL_LANE I32 load_words(const void* from) {
  return hn::BitCast(di, load_as(hn::ScalableTag<std::uint8_t>(), from, Full()));
}
FOOTHILL_LANE I32 load_words(const void* from, Partial bytes) {
  return hn::BitCast(di, load_as(hn::ScalableTag<std::uint8_t>(), from, bytes));
}
FOOTHILL_LANE void store_words(void* to, I32 v, auto count) { store_as(di, to, v.v, count); }

FOOTHILL_LANE void store(float* to, F32 v, auto count) { store_as(df, to, v.v, count); }
FOOTHILL_LANE void store(int32_t* to, I32 v, auto count) { store_as(di, to, v.v, count); }
template <std::integral T>
FOOTHILL_LANE void store(T* to, I32 v, auto count) {
  store_as(Narrow<T>(), to, hn::DemoteTo(Narrow<T>(), v.v), count);
}
FOOTHILL_LANE void store(Float16* to, F32 v, auto count) {
  const Narrow<std::uint16_t> d;
  store_as(d, to, hn::BitCast(d, hn::DemoteTo(Narrow<hwy::float16_t>(), v.v)), count);
}
FOOTHILL_LANE void store(BFloat16* to, F32 v, auto count) {
  store(reinterpret_cast<std::uint16_t*>(to), narrow_to_bfloat16(v), count);
}

// Lane i of the result is lane source[i] of v.
FOOTHILL_LANE I32 permute(I32 v, I32 source) {
  return hn::TableLookupLanes(v.v, hn::IndicesFromVec(di, source.v));
}

// Narrows the four vectors lanes(0), lanes(kLanes), ... to one of int8, with saturation. Narrowing
// works within 128-bit blocks, so the values travel in whatever order leaves a single permutation
// for the end.
template <class Function>
FOOTHILL_LANE I32 to_bytes(const Function& lanes) {
  const hn::ScalableTag<std::int16_t> d16;
  const hn::ScalableTag<std::int8_t> d8;
  const auto half = [&](int64_t i) {
    return hn::ReorderDemote2To(d16, lanes(i).v, lanes(i + kLanes).v);
  };
  // Block b now holds the b-th four bytes of each of the four vectors.
  const auto words = hn::BitCast(di, hn::ReorderDemote2To(d8, half(0), half(2 * kLanes)));
  constexpr int kBlocks = kLanes / 4;
  const I32 word = hn::Iota(di, 0);
  const I32 source = ((word & (kBlocks - 1)) << 2) | (word >> std::countr_zero(0u + kBlocks));
  return permute(words, source);
}

// Does what to_bytes does, for `function` of the 4 * kLanes values at `from`. bfloat16 widens in
// one step, if its lanes may change places.
template <class T, class Function>
FOOTHILL_LANE I32 map_to_bytes(const T* from, const Function& function) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    const hn::ScalableTag<std::int16_t> d16;
    const hn::ScalableTag<std::int8_t> d8;
    const auto half = [&](int64_t i) {
      const auto bits = load_as(d16, from + i, Full());
      const F32 lower = hn::BitCast(df, hn::InterleaveLower(d16, hn::Zero(d16), bits));
      const F32 upper = hn::BitCast(df, hn::InterleaveUpper(d16, hn::Zero(d16), bits));
      return hn::ReorderDemote2To(d16, function(lower).v, function(upper).v);
    };
    return hn::BitCast(di, hn::OrderedDemote2To(d8, half(0), half(2 * kLanes)));
  } else {
    return to_bytes([&](int64_t i) { return function(load(from + i, Full())); });
  }
}

// Returns the maxima of int16 values that lie two to a lane.
FOOTHILL_LANE I32 max_halves(I32 a, I32 b) {
  const hn::ScalableTag<std::int16_t> d16;
  return hn::BitCast(di, hn::Max(hn::BitCast(d16, a.v), hn::BitCast(d16, b.v)));
}

// Loads 2 * kLanes elements, and returns the even ones and the odd ones.
template <class T>
FOOTHILL_LANE std::array<Lanes<T>, 2> deinterleave(const T* pairs) {
  const hn::ScalableTag<T> d;
  const auto low = hn::LoadU(d, pairs);
  const auto high = hn::LoadU(d, pairs + kLanes);
  return {hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low)};
}

// Reads 4 * kLanes bytes from each of four rows, `pitch` bytes apart, and makes each column's four
// bytes a lane. Interleaving works within 128-bit blocks, so the 32-bit words are first dealt out
// among those.
FOOTHILL_LANE void interleave_bytes(const std::uint8_t* rows, int64_t pitch, I32* columns) {
  const hn::ScalableTag<std::uint8_t> d8;
  const hn::ScalableTag<std::uint16_t> d16;
  const I32 word = hn::Iota(di, 0);
  const I32 source = ((word & 3) << std::countr_zero(unsigned{kLanes / 4})) | (word >> 2);
  const auto row = [&](int k) {
    const auto words = hn::BitCast(di, hn::LoadU(d8, rows + k * pitch));
    return hn::BitCast(d8, permute(words, source).v);
  };
  const auto join = [&](auto pairs, auto next_pairs, I32* to) {
    const auto a = hn::BitCast(d16, pairs);
    const auto b = hn::BitCast(d16, next_pairs);
    to[0] = hn::BitCast(di, hn::InterleaveLower(d16, a, b));
    to[1] = hn::BitCast(di, hn::InterleaveUpper(d16, a, b));
  };
  const auto a = row(0), b = row(1), c = row(2), d = row(3);
  join(hn::InterleaveLower(d8, a, b), hn::InterleaveLower(d8, c, d), columns);
  join(hn::InterleaveUpper(d8, a, b), hn::InterleaveUpper(d8, c, d), columns + 2);
}

// Returns v in the lanes that `count` covers, and `rest` in the others.
FOOTHILL_LANE I32 first(Full /*count*/, I32 v, I32 /*rest*/) { return v; }
FOOTHILL_LANE I32 first(Partial count, I32 v, I32 rest) {
  return select({hn::FirstN(df, count.n)}, v, rest);
}

FOOTHILL_LANE float first_lane(F32 v) { return hn::GetLane(v.v); }
FOOTHILL_LANE int32_t max_of_lanes(I32 v) { return hn::ReduceMax(di, v.v); }
FOOTHILL_LANE int32_t min_of_lanes(I32 v) { return hn::ReduceMin(di, v.v); }
FOOTHILL_LANE int32_t sum_of_lanes(I32 v) { return hn::ReduceSum(di, v.v); }

FOOTHILL_END_TARGET
