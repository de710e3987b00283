// Moving dense arrays through lanes. Loads widen to F32 or I32; stores round floats and saturate
// integers. Neither touches memory past the count it is given.
#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <limits>

#include "core/dims.h"
#include "core/memory.h"
#include "foothill/context.h"
#include "foothill/dtype.h"
#include "numerics/half.h"

namespace foothill {

// A `count` says how many lanes a load or store covers. Full is all of them, known at compile time,
// and Partial is the first n, for a tail.
struct Full {};
// Streamed covers all lanes, and stores them at an aligned address, bypassing the cache. See
// Writer::streams.
struct Streamed : Full {};
struct Partial {
  int64_t n;
};

}  // namespace foothill

#ifdef FOOTHILL_HIGHWAY
#include "cpu/vectors_highway.h"
#else
#include "cpu/vectors_scalar.h"
#endif

// Marks a function whose lambdas make up a hot loop. Those are best taken by value: a vector store
// might change anything that is behind a reference, so the compiler would keep reloading it.
#define FOOTHILL_LOOP [[gnu::flatten]] inline

FOOTHILL_BEGIN_TARGET

inline constexpr Isa kIsa = Isa::FOOTHILL_TARGET_ISA;

// Calls body(i, count) for each vector of n elements.
template <class Body>
FOOTHILL_LOOP void for_each_vector(int64_t n, Body body) {
  int64_t i = 0;
  for (; i + kLanes <= n; i += kLanes) body(i, Full());
  if (i < n) body(i, Partial{n - i});
}

// Cuts n elements into periods of `period`, the last perhaps shorter, and calls body(i, j, count)
// for each vector. i is its position among all n, and j that in its period.
template <class Body>
FOOTHILL_LOOP void for_each_periodic(int64_t n, int64_t period, Body body) {
  for (int64_t start = 0; start < n; start += period) {
    for_each_vector(std::min(period, n - start),
                    [=](int64_t i, auto count) { body(start + i, i, count); });
  }
}

// Says whether the mask holds in every lane that `count` covers.
FOOTHILL_LANE bool all(auto count, Mask mask) {
  return !any(first(count, select(mask, I32(0), I32(1)), 0) > 0);
}

// Calls body(0) ... body(kCount - 1) as straight-line code, so that arrays can live in registers.
template <int kCount, class Body>
FOOTHILL_LOOP void unrolled(const Body& body) {
  if constexpr (kCount > 0) {
    unrolled<kCount - 1>(body);
    body(kCount - 1);
  }
}

// Calls write(i, count, late(early(read(i, count)))) for each vector, with each step working kLead
// vectors ahead of the next, as far as registers allow. One long chain of dependent operations
// clogs a CPU core's scheduler, and four short ones do not. The last vectors may be read again
// after they were written, to no effect.
template <int kLead, class Read, class Early, class Late, class Write>
FOOTHILL_LOOP void pipeline(int64_t n, Read read, Early early, Late late, Write write) {
  constexpr int64_t kStep = kLead * kLanes;
  const int64_t end = kLanes > 1 && n >= 8 * kStep ? n / kStep * kStep : 0;
  if (end > 0) {
    decltype(read(0, Full())) first[kLead];
    decltype(early(first[0])) second[kLead];
    decltype(late(second[0])) third[kLead];
    unrolled<kLead>([&](int k) {
      third[k] = late(early(read(k * kLanes, Full())));
      second[k] = early(read(kStep + k * kLanes, Full()));
      first[k] = read(2 * kStep + k * kLanes, Full());
    });
    for (int64_t i = 0; i < end; i += kStep) {
      const int64_t ahead = std::min(i + 3 * kStep, end - kStep);
      unrolled<kLead>([&](int k) {
        write(i + k * kLanes, Full(), third[k]);
        third[k] = late(second[k]);
        second[k] = early(first[k]);
        first[k] = read(ahead + k * kLanes, Full());
      });
    }
  }
  for_each_vector(n - end, [&](int64_t j, auto count) {
    write(end + j, count, late(early(read(end + j, count))));
  });
}

// A CPU core fetches from memory fastest when it asks about this many bytes ahead of its loads and
// stores.
inline constexpr int64_t kPrefetchDistance = 2048;

// Fetches the line that lies `bytes` past `base`, which need not exist, for use in a moment.
FOOTHILL_LANE void prefetch(const void* base, int64_t bytes = kPrefetchDistance) {
  __builtin_prefetch(static_cast<const char*>(base) + bytes, 0, 3);
}

// Fetches a line as `prefetch` does, without displacing what is in the first-level cache.
FOOTHILL_LANE void prefetch_for_later(const void* base, int64_t bytes = 0) {
  __builtin_prefetch(static_cast<const char*>(base) + bytes, 0, 2);
}

// Stores one vector of a long run: past the cache if `streamed`, and otherwise asking ahead for the
// lines that follow.
template <class T, class Count>
FOOTHILL_LANE void store_onward(T* to, auto v, Count count, bool streamed) {
  if constexpr (std::is_same_v<Count, Full>) {
    if (streamed) return store(to, v, Streamed());
    prefetch(to);
  }
  store(to, v, count);
}

// Calls visit(T()), with T the element type of a float dtype.
template <class Visitor>
FOOTHILL_LANE auto visit_float(DType dtype, const Visitor& visit) {
  if (dtype == DType::kBFloat16) return visit(BFloat16());
  if (dtype == DType::kFloat16) return visit(Float16());
  if (dtype != DType::kFloat32) unreachable_dtype();
  return visit(float());
}

// Calls visit(const T*) on `data`, with T the element type of a float dtype.
template <class Visitor>
FOOTHILL_LANE auto visit_floats(const void* data, DType dtype, const Visitor& visit) {
  return visit_float(dtype, [&]<class T>(T) { return visit(static_cast<const T*>(data)); });
}

FOOTHILL_END_TARGET
