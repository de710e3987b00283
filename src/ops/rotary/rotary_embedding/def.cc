#include "cpu/flat.h"
#include "ops/rotary/rotary_embedding/plan.h"

namespace foothill::ops::rotary_embedding {
namespace {

constexpr int64_t kLargestHead = 65536;

void check_heads(const Call& call, const Side& side, int64_t head_size) {
  const Shape& x = call.shape(side.x);
  call.require(x.rank() == 3 ? agree(x[-1], head_size) : divisible(x[-1], head_size),
               call.name(side.x), "must hold heads of ", head_size, " columns, got shape ", x);
  call.require(agree(x[0], call.shape(kQuery)[0]), call.name(side.x),
               "must have as many tokens as query, whose shape is ", call.shape(kQuery), ", got ",
               x);
}

void check_cache(const Call& call, int64_t head_size) {
  const Shape& cache = call.shape(kCosSinCache);
  call.require(divisible(cache[1], 2) && cache[1] <= head_size, "cos_sin_cache",
               "must have an even number of columns, at most the ", head_size,
               " of a head, got shape ", cache);
  call.require(cache[0] != 0, "cos_sin_cache", "must have at least one row, got shape ", cache);
}

void check_sections(const Call& call) {
  const Ints& sizes = call.ints(kSections);
  const int64_t count = std::ssize(sizes);
  call.require(count >= 1 && count <= rotary::Sections::kMost, "sections",
               "must have from 1 to 4 entries, got ", count);
  call.require(count == 3 || !call.attr<bool>(kInterleaveSections), "sections",
               "must have 3 entries to be interleaved, got ", count);
  int64_t pairs = 0;
  for (const int64_t size : sizes) {
    call.require(size >= 0 && size <= kLargestHead, "sections", "must hold counts of pairs, got ",
                 size);
    pairs += size;
  }
  const int64_t columns = call.shape(kCosSinCache)[1];
  call.require(agree(columns, 2 * pairs), "sections", "must sum to the ", columns / 2,
               " pairs of the cache, got a sum of ", pairs);
}

void infer(Call& call) {
  const auto head_size = call.attr<int64_t>(kHeadSize);
  call.require(head_size >= 1 && head_size <= kLargestHead, "head_size", "must be from 1 to ",
               kLargestHead, ", got ", head_size);
  for (const Side& side : kSides) {
    check_heads(call, side, head_size);
    call.yield(side.y, call.shape(side.x));
  }
  check_cache(call, head_size);
  const int64_t tokens = call.shape(kQuery)[0];
  if (!call.has_attr(kSections)) {
    return call.require_shape(kPositions, {{tokens}}, ", a position per token");
  }
  check_sections(call);
  call.require_shape(kPositions, {{std::ssize(call.ints(kSections)), tokens}},
                     ", a position per section and token");
}

void check_values(const Call& call) {
  const cpu::Flat positions(call.input(kPositions));
  const int64_t rows = call.shape(kCosSinCache)[0];
  for (int64_t i = 0; i < call.input(kPositions).size(); ++i) {
    const int64_t position = positions.integer_at(i);
    call.require(position >= 0 && position < rows, "positions", "must name one of the ", rows,
                 " rows of the cache, got ", position, " at entry ", i);
  }
}

Notes explain_cpu_plan(const Call& call) {
  const auto work = [&](const Side& side) {
    return describe(tiles_of(rotation_of(call, side)).split(*call.executor), "tile");
  };
  return {{"queries", work(kSides[0])}, {"keys", work(kSides[1])}};
}

Notes explain_cuda_plan(const Call& call) {
  const auto access = [&](const Side& side) {
    return cuda::describe_access(vecs_of(rotation_of(call, side)).aligned);
  };
  return {{"queries", access(kSides[0])}, {"keys", access(kSides[1])}};
}

}  // namespace

Implementation implementation() {
  using enum DType;
  const TypeVar T(kFloatTypes);
  return {
      .rows = dtype_rows<Types>({{.query = T,
                                  .key = T,
                                  .positions = {kInt32, kInt64},
                                  .cos_sin_cache = T | kFloat32,
                                  .query_out = T,
                                  .key_out = T}}),
      .profiles = {{kAscend910s | Soc::kAscend950}},
      .other_chips_unknown = true,
      .infer = infer,
      .check_values = check_values,
      .explain_cpu = explain_cpu_plan,
      .run_on_cpu =
          [](const Call& call) {
            for (const Side& side : kSides) rotate_on_cpu(rotation_of(call, side), *call.executor);
          },
      .explain_cuda = explain_cuda_plan,
  };
}

}  // namespace foothill::ops::rotary_embedding
