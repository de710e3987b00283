// Each kernel is compiled once per instruction set, into a namespace of that name.
#pragma once

#include "foothill/context.h"

// A test build may leave out one target's kernels, and name another namespace in their place.
#ifndef FOOTHILL_AVX2_KERNELS
#define FOOTHILL_AVX2_KERNELS avx2
#endif
#ifndef FOOTHILL_AVX512_KERNELS
#define FOOTHILL_AVX512_KERNELS avx512
#endif

// Declares every compilation of a kernel, TARGET::OP::NAME, and cpu::OP::NAME(), which picks the
// one for the current instruction set. Use it in namespace foothill.
#if defined(__x86_64__)
#define FOOTHILL_CPU_KERNEL(op, name, ...)                                           \
  FOOTHILL_DECLARE_IN(portable::op, name, __VA_ARGS__)                               \
  FOOTHILL_DECLARE_IN(FOOTHILL_AVX2_KERNELS::op, name, __VA_ARGS__)                  \
  FOOTHILL_DECLARE_IN(FOOTHILL_AVX512_KERNELS::op, name, __VA_ARGS__)                \
  namespace cpu::op {                                                                \
  inline auto name() {                                                               \
    const Isa isa = get_isa();                                                       \
    if (isa == Isa::kAvx512) return FOOTHILL_AVX512_KERNELS::op::name;               \
    return isa == Isa::kAvx2 ? FOOTHILL_AVX2_KERNELS::op::name : portable::op::name; \
  }                                                                                  \
  }
#else
#define FOOTHILL_CPU_KERNEL(op, name, ...)                                                     \
  FOOTHILL_DECLARE_IN(portable::op, name, __VA_ARGS__)                                         \
  FOOTHILL_DECLARE_IN(neon::op, name, __VA_ARGS__)                                             \
  namespace cpu::op {                                                                          \
  inline auto name() { return get_isa() == Isa::kNeon ? neon::op::name : portable::op::name; } \
  }
#endif

#define FOOTHILL_DECLARE_IN(scope, name, ...) \
  namespace scope {                           \
  void name(__VA_ARGS__);                     \
  }

namespace foothill::cpu {

// Says whether this instruction set comes with a four-way int8 dot product here: VNNI, or NEON's
// SDOT.
bool has_dot_product(Isa isa);

}  // namespace foothill::cpu
