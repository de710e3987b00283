#include "cpu/dispatch.h"
#include "ops/attention/attention/plan.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(attention, run, const Call&)
}  // namespace foothill

namespace foothill::ops::attention {
namespace {

using enum DType;

void check_rope(const Call& call) {
  const bool has_query = call.has(kQueryRope), has_key = call.has(kKeyRope);
  call.require(has_query == has_key, has_query ? "key_rope" : "query_rope", "must be given with ",
               has_query ? "query_rope" : "key_rope");
  if (!has_query) return;
  call.require_shape(kQueryRope, {call.shape(kQuery).with(-1, kUnknown)},
                     ", that of query but for the head size");
  call.require_shape(kKeyRope, {any_head_size(call.shape(kKey))},
                     ", that of key but for the head size");
  const int64_t size = call.shape(kQueryRope)[-1], other = head_shape_of(call.shape(kKeyRope)).size;
  call.require(size != 0, "query_rope", "must have a positive head size, got shape ",
               call.shape(kQueryRope));
  call.require(agree(other, size), "key_rope", "must have query_rope's head size, ", size, ", got ",
               other);
}

void check_cache_scales(const Call& call) {
  for (const auto& [cache, scale] : {std::pair(kKey, kKeyScale), std::pair(kValue, kValueScale)}) {
    const bool quantized = call.dtype(cache) == kInt8;
    call.require(call.has(scale) == quantized, call.name(scale), quantized ? "must" : "must not",
                 " be given, as ", call.name(cache), " is ", call.dtype(cache));
    const auto [heads, size] = head_shape_of(call.shape(cache));
    call.require_shape(scale, {{heads, size}}, ", a scale per channel");
  }
}

void infer(Call& call) {
  check_shapes(call, kInputs);
  check_rope(call);
  check_cache_scales(call);
  call.require_shape(kSinks, {{call.shape(kQuery)[-2]}}, ", a score per head");
  const Shape& value = call.shape(kValue);
  const int64_t size =
      value.rank() == 5 ? call.derive(DimExpr::Kind::kProduct, value[3], value[4]) : value[-1];
  call.yield(kY, result_shape_of(call, size));
  call.yield(kLse, lse_shape_of(call));
}

Types row_of(TypeSpec query, TypeSpec cache, TypeSpec key_rope) {
  return {.query = query,
          .key = cache,
          .value = cache,
          .cu_seqlens_q = kTableTypes,
          .cu_seqlens_k = kTableTypes,
          .seqlens_q = kTableTypes,
          .seqlens_k = kTableTypes,
          .hide_mask = kMaskTypes,
          .bias = kFloatTypes,
          .block_table = kTableTypes,
          .sinks = kFloatTypes,
          .query_rope = query,
          .key_rope = key_rope,
          .key_scale = kFloatTypes,
          .value_scale = kFloatTypes,
          .y = query,
          .lse = kFloat32};
}

}  // namespace

Implementation implementation() {
  const TypeVar T(kFloatTypes), H(kHalfTypes);
  return {
      .rows = dtype_rows<Types>({row_of(T, T, T), row_of(kFloat32, H, H), row_of(T, kInt8, T)}),
      .profiles = {{kAscend910s | Soc::kAscend950}},
      .other_chips_unknown = true,
      .infer = infer,
      .check_values = [](const Call& call) { check_tables(call, kInputs); },
      .explain_cpu = [](const Call& call) { return explain_tiles(call, "a tile at a time"); },
      .run_on_cpu = [](const Call& call) { cpu::attention::run()(call); },
  };
}

}  // namespace foothill::ops::attention
