// Ways to add the dot products of quads to int32 sums, all exact. (pmaddubsw saturates for int8.)
//
// Each splits a quad into kParts operands, and sums accumulate(sum, weight(w, p), value(x, p)) over
// the parts p, for weights as panels hold them. x86 needs those unsigned, so there they are raised
// by 128. That adds to every sum of a row what a weight of zero would give; the caller takes it
// away.
#pragma once

#include "cpu/vectors.h"

FOOTHILL_BEGIN_TARGET
namespace gemm {

inline constexpr int32_t kQuadOf128 = -0x7F7F7F80;  // 0x80808080
#ifdef __x86_64__
inline constexpr int32_t kRaise = kQuadOf128;
#else
inline constexpr int32_t kRaise = 0;
#endif

// Returns quads of weights as panels hold them.
FOOTHILL_LANE I32 raised(I32 quads) { return quads ^ kRaise; }

#ifdef FOOTHILL_HIGHWAY

// Widens the even bytes, then the odd ones, and multiplies pairs of int16.
struct PairDot {
  static constexpr int kParts = 2;
  static constexpr hn::ScalableTag<std::int16_t> d16{};

  static FOOTHILL_LANE I32 value(I32 quads, int part) {
    const auto pairs = hn::BitCast(d16, quads.v);
    return hn::BitCast(di, hn::ShiftRight<8>(part == 0 ? hn::ShiftLeft<8>(pairs) : pairs));
  }
  static FOOTHILL_LANE I32 weight(I32 quads, int part) {
    if (kRaise == 0) return value(quads, part);
    if (part == 0) return quads & 0x00FF00FF;
    return hn::BitCast(di,
                       hn::ShiftRight<8>(hn::BitCast(hn::ScalableTag<std::uint16_t>(), quads.v)));
  }
  static FOOTHILL_LANE I32 accumulate(I32 sum, I32 w, I32 x) {
    sum = sum + hn::WidenMulPairwiseAdd(di, hn::BitCast(d16, w.v), hn::BitCast(d16, x.v));
#if HWY_ARCH_X86
    asm("" : "+v"(sum.v.raw));  // or GCC adds the parts to each other first, and spills sums
#endif
    return sum;
  }
};

// Takes one instruction per quad, which is spelled out because it is chosen at run time, apart from
// the target: Highway ties VNNI to extensions that Cascade Lake and Alder Lake lack.
struct QuadDot {
  static constexpr int kParts = 1;

  static FOOTHILL_LANE I32 value(I32 quads, int /*part*/) { return quads; }
  static FOOTHILL_LANE I32 weight(I32 quads, int /*part*/) { return quads; }
  static FOOTHILL_LANE I32 accumulate(I32 sum, I32 w, I32 x) {
    auto raw = sum.v.raw;
#if HWY_TARGET == HWY_AVX2
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(raw) : "x"(w.v.raw), "x"(x.v.raw));
#elif HWY_ARCH_X86
    asm("vpdpbusd %2, %1, %0" : "+v"(raw) : "v"(w.v.raw), "v"(x.v.raw));
#else
    asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b"
        : "+w"(raw)
        : "w"(w.v.raw), "w"(x.v.raw));
#endif
    return I32::Vector{raw};
  }
};

#else

// Does what VNNI's vpdpbusd does, so that its use of unsigned weights is tested on every machine.
struct QuadDot {
  static constexpr int kParts = 1;

  static I32 value(I32 quad, int /*part*/) { return quad; }
  static I32 weight(I32 quad, int /*part*/) { return quad ^ kRaise ^ kQuadOf128; }
  static I32 accumulate(I32 sum, I32 w, I32 x) {
    for (int bit = 0; bit < 32; bit += 8) {
      sum = wrapping_add(sum,
                         static_cast<std::uint8_t>(w >> bit) * static_cast<std::int8_t>(x >> bit));
    }
    return sum;
  }
};

using PairDot = QuadDot;

#endif

// Takes an unsigned weight from the low nibble of each byte.
struct NibbleDot : QuadDot {
  static FOOTHILL_LANE I32 weight(I32 quads, int /*part*/) { return quads & 0x0F0F0F0F; }
};

#ifdef FOOTHILL_HIGHWAY

// Does the same without a dot-product instruction. Products of nibbles are so small that a run of
// kRun quads can be summed in pairs of int16, which `widen` then adds up.
struct NarrowNibbleDot : NibbleDot {
  static constexpr int64_t kRun = 8;
  static constexpr hn::ScalableTag<std::int16_t> d16{};

  static FOOTHILL_LANE I32 accumulate(I32 sum, I32 w, I32 x) {
    const auto products =
        hn::SatWidenMulPairwiseAdd(d16, hn::BitCast(hn::ScalableTag<std::uint8_t>(), w.v),
                                   hn::BitCast(hn::ScalableTag<std::int8_t>(), x.v));
    return hn::BitCast(di, hn::Add(hn::BitCast(d16, sum.v), products));
  }
  static FOOTHILL_LANE I32 widen(I32 sum) {
    return hn::WidenMulPairwiseAdd(di, hn::BitCast(d16, sum.v), hn::Set(d16, 1));
  }
};

#else

using NarrowNibbleDot = NibbleDot;

#endif

template <class Dot>
concept NarrowDot = requires {
  Dot::kRun;
};

// Returns the dot products of one vector of quads.
template <class Dot>
FOOTHILL_LANE I32 dot_products(I32 w, I32 x) {
  static_assert(Dot::kParts == 1);
  const I32 sum = Dot::accumulate(0, Dot::weight(w, 0), x);
  if constexpr (NarrowDot<Dot>) return Dot::widen(sum);
  return sum;
}

}  // namespace gemm
FOOTHILL_END_TARGET
