// Moving vectors, a thread's few consecutive elements, between memory and registers.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstring>

#include "cuda/launch.cuh"
#include "numerics/encoders.h"

namespace foothill::cuda {

template <class T, int N>
using Vec = std::array<T, N>;

// An extent says how much of a vector exists, given how many elements are left in its row. A Whole
// vector is aligned and moves in the widest accesses, and a Partial one an element at a time.
struct Whole {
  constexpr explicit Whole(int64_t /*left*/ = 0) {}
  constexpr bool has(int /*i*/) const { return true; }
};
struct Partial {
  constexpr explicit Partial(int64_t left = 0) : n(static_cast<int>(left < 64 ? left : 64)) {}
  constexpr bool has(int i) const { return i < n; }
  int n;
};

// Calls visit(Whole()) if `aligned`, and otherwise visit(Partial()), to choose a kernel's Extent.
template <class Visitor>
void visit_extent(bool aligned, const Visitor& visit) {
  aligned ? visit(Whole()) : visit(Partial());
}

template <std::size_t kBytes>
using Access =
    std::conditional_t<kBytes >= 16, uint4, std::conditional_t<kBytes == 8, uint2, unsigned>>;

// Loads N elements of type T. `first` counts elements from `base`.
template <class T, int N>
FOOTHILL_LANE Vec<T, N> load(const std::byte* base, int64_t first, Whole /*extent*/) {
  using Word = Access<N * sizeof(T)>;
  constexpr int kWords = N * sizeof(T) / sizeof(Word);
  const auto* from = reinterpret_cast<const Word*>(base + first * sizeof(T));
  Vec<Word, kWords> words;
  unrolled<kWords>([&](int i) { words[i] = from[i]; });
  Vec<T, N> vec;
  memcpy(&vec, &words, sizeof vec);
  return vec;
}

// Elements past the end repeat the first, which leaves any range as it is.
template <class T, int N>
FOOTHILL_LANE Vec<T, N> load(const std::byte* base, int64_t first, Partial extent) {
  const T* from = reinterpret_cast<const T*>(base) + first;
  Vec<T, N> vec;
  unrolled<N>([&](int i) { vec[i] = i == 0 || extent.has(i) ? from[i] : vec[0]; });
  return vec;
}

template <class T, std::size_t N>
FOOTHILL_LANE void store(std::byte* base, int64_t first, const Vec<T, N>& vec, Whole /*extent*/) {
  using Word = Access<sizeof vec>;
  constexpr int kWords = sizeof vec / sizeof(Word);
  Vec<Word, kWords> words;
  memcpy(&words, &vec, sizeof vec);
  auto* to = reinterpret_cast<Word*>(base + first * sizeof(T));
  unrolled<kWords>([&](int i) { to[i] = words[i]; });
}

template <class T, std::size_t N>
FOOTHILL_LANE void store(std::byte* base, int64_t first, const Vec<T, N>& vec, Partial extent) {
  T* to = reinterpret_cast<T*>(base) + first;
  unrolled<N>([&](int i) {
    if (extent.has(i)) to[i] = vec[i];
  });
}

// Returns the vector of element(0) ... element(N - 1).
template <int N, class Function>
FOOTHILL_LANE auto make_vec(const Function& element) {
  Vec<decltype(element(0)), N> vec;
  unrolled<N>([&](int i) { vec[i] = element(i); });
  return vec;
}

template <class T, std::size_t N, class Function>
FOOTHILL_LANE auto map(const Vec<T, N>& vec, const Function& function) {
  return make_vec<N>([&](int i) { return function(vec[i]); });
}

template <class T>
FOOTHILL_LANE T saturate(I32 x) {
  return static_cast<T>(clamp(x, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
}

// Saturates a vector to int8. A GPU does that, and packs the bytes, two at a time.
template <std::size_t N>
FOOTHILL_LANE Vec<std::int8_t, N> saturate_to_bytes(const Vec<I32, N>& x) {
#if __CUDA_ARCH__ >= 750
  static_assert(N % 4 == 0);
  const auto pack = [](I32 low, I32 high, unsigned above) {
    unsigned word = 0;
    asm("cvt.pack.sat.s8.s32.b32 %0, %1, %2, %3;" : "=r"(word) : "r"(high), "r"(low), "r"(above));
    return word;
  };
  const auto words = make_vec<N / 4>(
      [&](int i) { return pack(x[4 * i], x[4 * i + 1], pack(x[4 * i + 2], x[4 * i + 3], 0)); });
  Vec<std::int8_t, N> bytes;
  memcpy(&bytes, &words, sizeof bytes);
  return bytes;
#else
  return map(x, [](I32 v) { return saturate<std::int8_t>(v); });
#endif
}

// Holds the bits of a float16 or a bfloat16. The hardware converts as numerics/half.h does.
using Half = std::uint16_t;

template <std::size_t N>
FOOTHILL_LANE Vec<float, N> widen(const Vec<Half, N>& vec, DType dtype) {
  if (dtype == DType::kBFloat16) return map(vec, [](Half bits) { return widen_bfloat16(bits); });
  return map(vec, [](Half bits) { return __half2float(__ushort_as_half(bits)); });
}

template <std::size_t N>
FOOTHILL_LANE Vec<Half, N> narrow(const Vec<float, N>& vec, DType dtype) {
  if (dtype == DType::kBFloat16) {
    return map(vec, [](float v) { return __bfloat16_as_ushort(__float2bfloat16_rn(v)); });
  }
  return map(vec, [](float v) { return __half_as_ushort(__float2half_rn(v)); });
}

// Loads N elements of any float dtype as float32. `first` counts elements from `base`.
template <int N, class Extent>
FOOTHILL_LANE Vec<float, N> load_floats(const std::byte* base, DType dtype, int64_t first,
                                        Extent extent) {
  if (dtype == DType::kFloat32) return load<float, N>(base, first, extent);
  return widen(load<Half, N>(base, first, extent), dtype);
}

FOOTHILL_LANE float load_float(const std::byte* base, DType dtype, int64_t index) {
  return load_floats<1>(base, dtype, index, Partial(1))[0];
}

template <std::size_t N, class Extent>
FOOTHILL_LANE void store_floats(std::byte* base, DType dtype, int64_t first,
                                const Vec<float, N>& vec, Extent extent) {
  if (dtype == DType::kFloat32) return store(base, first, vec, extent);
  store(base, first, narrow(vec, dtype), extent);
}

// Reads a dense parameter of any float dtype. Each of its rows has a value per column, or a
// `single` one for all. If there is no tensor, every value is `absent`.
struct Columns {
  Rows rows;
  bool single = false;

  template <int N, class Extent>
  FOOTHILL_LANE Vec<float, N> at(int64_t row, int64_t column, Extent extent, float absent) const {
    if (rows && !single) return load_floats<N>(rows[row], rows.dtype, column, extent);
    const float value = rows ? load_float(rows.data, rows.dtype, row) : absent;
    return make_vec<N>([=](int) { return value; });
  }
};

// Encodes sanitized values as the codes of a row from `column` on, where `left` columns remain.
template <class Extent, std::size_t N>
FOOTHILL_LANE void store_codes(std::byte* row, int64_t column, int64_t left, const Vec<float, N>& t,
                               Encoding encoding) {
  visit_encoder(encoding, [&](auto encoder) {
    const Vec<I32, N> codes = map(t, encoder);
    if constexpr (decltype(encoder)::kBits == 8) {
      store(row, column, saturate_to_bytes(codes), Extent(left));
    } else {
      const auto pairs = make_vec<N / 2>([&](int i) {
        return static_cast<std::uint8_t>((codes[2 * i] & 15) | (codes[2 * i + 1] & 15) << 4);
      });
      store(row, column / 2, pairs, Extent(left / 2));
    }
  });
}

}  // namespace foothill::cuda
