// Finding the two columns of each pair in a head, on a CPU.
#pragma once

#include "cpu/pairs.h"
#include "ops/rotary/lanes.h"
#include "ops/rotary/rotation.h"

FOOTHILL_BEGIN_TARGET
namespace rotary {

// Each of these moves the pairs of a head from pair i on.
struct Halves {
  int64_t pairs;

  template <class T>
  FOOTHILL_LANE Pair get(const T* head, int64_t i, auto count) const {
    return {load(head + i, count), load(head + pairs + i, count)};
  }
  template <class T>
  FOOTHILL_LANE void put(T* head, int64_t i, Pair v, auto count) const {
    store_both(head + i, v.a, head + pairs + i, v.b, count);
  }
};

struct Interleaved {
  template <class T>
  FOOTHILL_LANE Pair get(const T* head, int64_t i, auto count) const {
    const Neighbours v = load_pairs(head + 2 * i, count);
    return {v.even, v.odd};
  }
  template <class T>
  FOOTHILL_LANE void put(T* head, int64_t i, Pair v, auto count) const {
    store_pairs(head + 2 * i, Neighbours{v.a, v.b}, count);
  }
};

template <class Visitor>
FOOTHILL_LANE void visit_pairing(RotaryMode mode, int64_t pairs, const Visitor& visit) {
  mode == RotaryMode::kHalf ? visit(Halves{pairs}) : visit(Interleaved());
}

}  // namespace rotary
FOOTHILL_END_TARGET
