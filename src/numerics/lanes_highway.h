// The operations of lanes.h on Highway vectors. The wrappers let formulas mix vectors with
// constants, and keep out the operations whose results differ between instruction sets.
#pragma once

#include <hwy/highway.h>

#include <concepts>
#include <cstdint>

// Highway's pragmas come last, because from version 14 on GCC drops whatever follows a target
// pragma in the same macro.
#define FOOTHILL_BEGIN_TARGET           \
  namespace foothill::FOOTHILL_TARGET { \
  HWY_BEFORE_NAMESPACE();
#define FOOTHILL_END_TARGET \
  }                         \
  HWY_AFTER_NAMESPACE();
#define FOOTHILL_LANE HWY_INLINE

FOOTHILL_BEGIN_TARGET

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> df;
inline constexpr hn::ScalableTag<std::int32_t> di;
inline constexpr std::int64_t kLanes = hn::MaxLanes(df);

template <class T>
struct Lanes {
  using Vector = hn::Vec<hn::ScalableTag<T>>;

  Lanes() = default;
  FOOTHILL_LANE Lanes(Vector vector) : v(vector) {}
  template <std::same_as<T> Scalar>
  FOOTHILL_LANE Lanes(Scalar value) : v(hn::Set(hn::ScalableTag<T>(), value)) {}

  Vector v;
};

using F32 = Lanes<float>;
using I32 = Lanes<std::int32_t>;

struct Mask {
  hn::Mask<hn::ScalableTag<float>> m;
};

FOOTHILL_LANE Mask operator&&(Mask a, Mask b) { return {hn::And(a.m, b.m)}; }
FOOTHILL_LANE Mask operator||(Mask a, Mask b) { return {hn::Or(a.m, b.m)}; }
FOOTHILL_LANE Mask operator!(Mask mask) { return {hn::Not(mask.m)}; }
FOOTHILL_LANE bool any(Mask mask) { return !hn::AllFalse(df, mask.m); }
FOOTHILL_LANE F32 select(Mask mask, F32 yes, F32 no) { return hn::IfThenElse(mask.m, yes.v, no.v); }
FOOTHILL_LANE I32 select(Mask mask, I32 yes, I32 no) {
  return hn::IfThenElse(hn::RebindMask(di, mask.m), yes.v, no.v);
}

FOOTHILL_LANE F32 operator+(F32 a, F32 b) { return hn::Add(a.v, b.v); }
FOOTHILL_LANE F32 operator-(F32 a, F32 b) { return hn::Sub(a.v, b.v); }
FOOTHILL_LANE F32 operator*(F32 a, F32 b) { return hn::Mul(a.v, b.v); }
FOOTHILL_LANE F32 operator/(F32 a, F32 b) { return hn::Div(a.v, b.v); }
FOOTHILL_LANE F32 operator-(F32 x) { return hn::Neg(x.v); }
FOOTHILL_LANE F32 fma(F32 a, F32 b, F32 c) {
  static_assert(HWY_NATIVE_FMA);
  return hn::MulAdd(a.v, b.v, c.v);
}
FOOTHILL_LANE F32 fms(F32 a, F32 b, F32 c) {
  // NEON's MulSub negates c - a * b, which gives an exact zero the wrong sign.
  return HWY_ARCH_X86 ? hn::MulSub(a.v, b.v, c.v) : fma(a, b, -c).v;
}
FOOTHILL_LANE F32 abs(F32 x) { return hn::Abs(x.v); }
FOOTHILL_LANE F32 sqrt(F32 x) { return hn::Sqrt(x.v); }
FOOTHILL_LANE Mask operator<(F32 a, F32 b) { return {hn::Lt(a.v, b.v)}; }
FOOTHILL_LANE Mask operator<=(F32 a, F32 b) { return {hn::Le(a.v, b.v)}; }
FOOTHILL_LANE Mask operator>(F32 a, F32 b) { return b < a; }
FOOTHILL_LANE Mask operator>=(F32 a, F32 b) { return b <= a; }
FOOTHILL_LANE Mask operator==(F32 a, F32 b) { return {hn::Eq(a.v, b.v)}; }

// x86's min and max happen to treat NaN as lanes.h requires.
FOOTHILL_LANE F32 min(F32 a, F32 b) {
  return HWY_ARCH_X86 ? hn::Min(a.v, b.v) : select(a < b, a, b).v;
}
FOOTHILL_LANE F32 max(F32 a, F32 b) {
  return HWY_ARCH_X86 ? hn::Max(a.v, b.v) : select(a > b, a, b).v;
}

FOOTHILL_LANE I32 operator+(I32 a, I32 b) { return hn::Add(a.v, b.v); }
FOOTHILL_LANE I32 operator-(I32 a, I32 b) { return hn::Sub(a.v, b.v); }
FOOTHILL_LANE I32 operator*(I32 a, I32 b) { return hn::Mul(a.v, b.v); }
FOOTHILL_LANE I32 operator&(I32 a, I32 b) { return hn::And(a.v, b.v); }
FOOTHILL_LANE I32 operator|(I32 a, I32 b) { return hn::Or(a.v, b.v); }
FOOTHILL_LANE I32 operator^(I32 a, I32 b) { return hn::Xor(a.v, b.v); }
FOOTHILL_LANE I32 operator<<(I32 x, int bits) { return hn::ShiftLeftSame(x.v, bits); }
FOOTHILL_LANE I32 operator>>(I32 x, int bits) { return hn::ShiftRightSame(x.v, bits); }
FOOTHILL_LANE I32 operator<<(I32 x, I32 bits) { return hn::Shl(x.v, bits.v); }
FOOTHILL_LANE I32 operator>>(I32 x, I32 bits) { return hn::Shr(x.v, bits.v); }
FOOTHILL_LANE I32 wrapping_add(I32 a, I32 b) { return a + b; }
FOOTHILL_LANE I32 abs(I32 x) { return hn::Abs(x.v); }
FOOTHILL_LANE I32 min(I32 a, I32 b) { return hn::Min(a.v, b.v); }
FOOTHILL_LANE I32 max(I32 a, I32 b) { return hn::Max(a.v, b.v); }
FOOTHILL_LANE Mask operator<(I32 a, I32 b) { return {hn::RebindMask(df, hn::Lt(a.v, b.v))}; }
FOOTHILL_LANE Mask operator>(I32 a, I32 b) { return b < a; }
FOOTHILL_LANE Mask operator==(I32 a, I32 b) { return {hn::RebindMask(df, hn::Eq(a.v, b.v))}; }

FOOTHILL_LANE I32 as_int(F32 x) { return hn::BitCast(di, x.v); }
FOOTHILL_LANE F32 as_float(I32 bits) { return hn::BitCast(df, bits.v); }
FOOTHILL_LANE F32 to_float(I32 x) { return hn::ConvertTo(df, x.v); }
FOOTHILL_LANE I32 truncate_to_int(F32 x) { return hn::ConvertInRangeTo(di, x.v); }
FOOTHILL_LANE I32 nearest_int(F32 x) {
#if HWY_ARCH_X86
  return hn::NearestIntInRange(di, x.v);  // NearestInt would spend three more instructions
#else
  return hn::NearestInt(x.v);
#endif
}

FOOTHILL_END_TARGET
