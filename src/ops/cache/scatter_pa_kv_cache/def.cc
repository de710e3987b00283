#include "cpu/flat.h"
#include "cuda/grid.h"
#include "ops/cache/scatter_pa_kv_cache/plan.h"

namespace foothill::ops::scatter_pa_kv_cache {
namespace {

using enum DType;

void check_cache(const Call& call, const Side& side) {
  const Shape& tokens = call.shape(side.tokens);
  const int64_t blocks = call.shape(kKeyCache)[0];
  const int64_t block_size = block_size_of(call);
  if (!is_nz(call)) {
    return call.require_shape(side.cache, {{blocks, block_size, tokens[1], tokens[2]}}, " for ",
                              call.name(side.tokens), " of shape ", tokens);
  }
  const int64_t run = bits_of(call.dtype(side.tokens)) == 8 ? 32 : 16;
  call.require(divisible(tokens[2], run), call.name(side.tokens),
               "must have a head size that is a multiple of ", run, " for an NZ cache, got shape ",
               tokens);
  const int64_t runs = is_known(tokens[2]) ? tokens[2] / run : kUnknown;
  const int64_t merged = is_known(runs) && is_known(tokens[1]) ? runs * tokens[1] : kUnknown;
  const Shape& cache = call.shape(side.cache);
  const bool fits = cache.rank() == 5 ? agree(cache[1], tokens[1]) && agree(cache[2], runs)
                                      : agree(cache[1], merged);
  call.require(
      fits && agree(cache[0], blocks) && agree(cache[-2], block_size) && agree(cache[-1], run),
      call.name(side.cache), "must be [blocks, heads, D / ", run, ", P, ", run,
      "] in the NZ layout, or that with axes 1 and 2 merged, for ", call.name(side.tokens),
      " of shape ", tokens, " and with the same blocks and P in both caches, got shape ", cache);
}

void infer(Call& call) {
  const Shape& key = call.shape(kKey);
  call.require_shape(kValue, {{key[0], key[1], kUnknown}}, ", the tokens and heads of key");
  for (const Side& side : kSides) check_cache(call, side);
  call.require_shape(kSlotMapping, {{key[0]}}, ", a slot per token");
}

void check_values(const Call& call) {
  const cpu::Flat mapping(call.input(kSlotMapping));
  const int64_t slots = Paging(call, kSides[0]).slots;
  for (int64_t token = 0; token < call.shape(kKey)[0]; ++token) {
    call.require(mapping.integer_at(token) < slots, "slot_mapping", "must stay below the ", slots,
                 " slots of the caches, got ", mapping.integer_at(token), " at entry ", token);
  }
}

Notes explain_cuda_plan(const Call& call) {
  return {{"keys", cuda::describe_access(moves_vectors(call, kSides[0]))},
          {"values", cuda::describe_access(moves_vectors(call, kSides[1]))}};
}

}  // namespace

Implementation implementation() {
  const TypeVar T(kFloatTypes | DTypes{kInt8, kUInt8, kInt16, kUInt16, kInt32, kUInt32,
                                       kFloat8E4M3FN, kFloat8E5M2});
  const TypeVar Half(kHalfTypes);
  const auto row = [](TypeSpec key, TypeSpec value) -> Types {
    return {.key = key,
            .value = value,
            .key_cache = key,
            .value_cache = value,
            .slot_mapping = {kInt32, kInt64}};
  };
  return {
      .rows = dtype_rows({row(T, T), row(kInt8, Half)}),
      .profiles = {{kAscend910s | Soc::kAscend950, dtype_rows({row(T, T)})}},
      .other_chips_unknown = true,
      .infer = infer,
      .check_values = check_values,
      .chip_result = always_exact,
      .explain_cpu = [](const Call& call) -> Notes {
        return {{"work", describe(split_of(call), "token")}};
      },
      .run_on_cpu = run_on_cpu,
      .explain_cuda = explain_cuda_plan,
  };
}

}  // namespace foothill::ops::scatter_pa_kv_cache
