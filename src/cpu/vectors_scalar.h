// The loads and stores of vectors.h on one lane, where no vector is ever partial.
#pragma once

FOOTHILL_BEGIN_TARGET

inline F32 load(const float* from, auto /*count*/) { return *from; }
inline F32 load(const Float16* from, auto /*count*/) {
  return widen_float16(static_cast<I32>(*from));
}
inline F32 load(const BFloat16* from, auto /*count*/) {
  return widen_bfloat16(static_cast<I32>(*from));
}
template <std::integral T>
I32 load(const T* from, auto /*count*/) {
  return *from;
}
inline I32 load_words(const void* from, Partial bytes = {sizeof(I32)}) {
  I32 word = 0;
  std::memcpy(&word, from, bytes.n);
  return word;
}

inline void store(float* to, F32 v, auto /*count*/) { *to = v; }
inline void store(Float16* to, F32 v, auto /*count*/) {
  *to = static_cast<Float16>(narrow_to_float16(v));
}
inline void store(BFloat16* to, F32 v, auto /*count*/) {
  *to = static_cast<BFloat16>(narrow_to_bfloat16(v));
}
template <std::integral T>
void store(T* to, I32 v, auto /*count*/) {
  *to = static_cast<T>(clamp(v, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
}

inline void store_words(void* to, I32 v, auto /*count*/) { std::memcpy(to, &v, sizeof v); }

template <class Function>
I32 to_bytes(const Function& lanes) {
  std::int8_t bytes[4];
  for (int i = 0; i < 4; ++i) store(bytes + i, lanes(i), Full());
  return load_words(bytes);
}

template <class T, class Function>
I32 map_to_bytes(const T* from, const Function& function) {
  return to_bytes([&](int64_t i) { return function(load(from + i, Full())); });
}

inline I32 max_halves(I32 a, I32 b) {
  return max(a >> 16, b >> 16) << 16 | (max(a << 16, b << 16) >> 16 & 0xFFFF);
}

template <class T>
std::array<T, 2> deinterleave(const T* pairs) {
  return {pairs[0], pairs[1]};
}

inline I32 permute(I32 v, I32 /*source*/) { return v; }

inline void interleave_bytes(const std::uint8_t* rows, int64_t pitch, I32* columns) {
  for (int i = 0; i < 4; ++i, ++rows) {
    columns[i] = rows[0] | rows[pitch] << 8 | rows[2 * pitch] << 16 | rows[3 * pitch] << 24;
  }
}

inline I32 first(auto /*count*/, I32 v, I32 /*rest*/) { return v; }
inline float first_lane(F32 v) { return v; }
inline int32_t max_of_lanes(I32 v) { return v; }
inline int32_t min_of_lanes(I32 v) { return v; }
inline int32_t sum_of_lanes(I32 v) { return v; }

FOOTHILL_END_TARGET
