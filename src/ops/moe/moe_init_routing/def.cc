#include "cpu/dispatch.h"
#include "cpu/flat.h"
#include "ops/moe/moe_init_routing/cuda_plan.h"
#include "ops/quant/checks.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(moe_init_routing, run, const Call&)
}  // namespace foothill

namespace foothill::ops::moe_init_routing {
namespace {

using enum DType;

constexpr int64_t kMostExperts = 10240;
constexpr int64_t kMostPairs = std::numeric_limits<int32_t>::max();

void check_experts(const Call& call, bool pairs) {
  const auto experts = call.attr<int64_t>(kExpertNum);
  const auto start = call.attr<int64_t>(kExpertStart);
  const auto end = call.attr<int64_t>(kExpertEnd);
  const int64_t most = pairs && call.on_chip() ? kMostExperts / 2 : kMostExperts;
  call.require(experts != -1, "expert_num", "is required: give the number of experts");
  call.require(experts >= 1 && experts <= most, "expert_num", "must be from 1 to ", most, ", got ",
               experts);
  call.require(start >= 0 && start < experts, "expert_start", "must be from 0 to ", experts - 1,
               ", got ", start);
  call.require(end == -1 || (end > start && end <= experts), "expert_end", "must be -1, or from ",
               start + 1, " to ", experts, ", got ", end);
}

bool carries_mx_scales(const Call& call) {
  return call.has(kScale) && call.dtype(kScale) == kUInt8;
}

// Returns the shape of the MX scales of some rows. An x of plain bytes holds float4.
Shape mx_scales_of(Call& call, int64_t rows) {
  const int64_t pair = call.dtype(kX) == kUInt8 || call.dtype(kX) == kInt8 ? 32 : 64;
  const int64_t padded = call.derive(DimExpr::Kind::kRoundedUp, call.shape(kX)[1], pair);
  return call.checked_shape("expert_idx",
                            std::array<int64_t, 3>{rows, call.divided(padded, pair), 2});
}

void check_chip(const Call& call, RoutingQuantMode mode) {
  if (!call.on_chip() || format_of(mode) == kInt8) return;
  const std::string_view name = call.chosen(kQuantMode);
  call.require(call.on(Soc::kAscend950), "quant_mode", "must be none, static or dynamic on ",
               call.soc, ", got ", name);
  if (mode != RoutingQuantMode::kInt4) return;
  if (call.dtype(kX) == kFloat16) {
    call.refuse_type("x", "must be float32 or bfloat16 for int4 on ", call.soc, ", got float16");
  }
  call.require_shape(kScale, {{1, call.shape(kX)[1]}}, " for int4 on ", call.soc);
}

void check_quantization(Call& call, RoutingQuantMode mode) {
  using RoutingQuantMode::kNone, RoutingQuantMode::kStatic;
  const Shape& x = call.shape(kX);
  const std::string_view name = call.chosen(kQuantMode);
  call.require(mode == kStatic || !call.has(kOffset), "offset", "must be absent in quant_mode ",
               name);
  if (mode == kNone) {
    const Shape carried = carries_mx_scales(call) ? mx_scales_of(call, x[0]) : Shape{x[0]};
    return call.require_shape(kScale, {carried}, " in quant_mode none");
  }
  if (bits_of(call.dtype(kX)) == 8) {
    call.refuse_type("x", "must be float32, float16 or bfloat16 to be quantized, got ",
                     call.dtype(kX));
  }
  if (is_mx(mode)) {
    return call.require(!call.has(kScale), "scale", "must be absent in quant_mode ", name);
  }
  if (is_dynamic(mode)) {
    return call.require_shape(kScale, {{1, x[1]}, {Bins(call).active, x[1]}}, " in quant_mode ",
                              name);
  }
  for (const int input : {kScale, kOffset}) {
    call.require(call.has(input), call.name(input), "is required in quant_mode static");
    call.require_shape(input, {{1}}, " in quant_mode static");
  }
}

void infer(Call& call) {
  const Shape& x = call.shape(kX);
  const Shape& ids = call.shape(kExpertIdx);
  const auto mode = call.attr<RoutingQuantMode>(kQuantMode);
  const auto active = call.attr<int64_t>(kActiveNum);
  const bool as_pairs = call.attr<GroupListType>(kGroupListType) == GroupListType::kPairs;
  check_experts(call, as_pairs);
  call.require(active >= -1, "active_num", "must be -1 or more, got ", active);
  call.require_shape(kExpertIdx, {{x[0], kUnknown}}, ", a row per token");
  call.require(ids.size() <= kMostPairs, "expert_idx", "must have at most ", kMostPairs,
               " elements, got shape ", ids);
  call.require(x[1] != 0, "x", "must have at least one column, got shape ", x);
  check_chip(call, mode);
  // Without tokens the parameters are not used, and the chip does not look at them.
  if (x[0] != 0) check_quantization(call, mode);

  const int64_t pairs = call.derive(DimExpr::Kind::kProduct, ids[0], ids[1]);
  const int64_t rows = active > 0 ? call.derive(DimExpr::Kind::kLesser, pairs, active) : pairs;
  const bool copies = mode == RoutingQuantMode::kNone;
  const bool has_mx_scales = copies ? carries_mx_scales(call) : is_mx(mode);
  const DType format = copies ? call.dtype(kX) : format_of(mode);
  const int64_t width = quant::shape_of_codes(call, x, format)[1];
  call.output_dtypes[kExpandedX] = format;
  call.output_dtypes[kExpandedScale] = has_mx_scales ? kUInt8 : kFloat32;
  call.yield(kExpandedX, call.checked_shape("expert_idx", std::array{rows, width}));
  call.yield(kRowIdx, {pairs});
  call.yield(kGroupList,
             as_pairs ? Shape{call.attr<int64_t>(kExpertNum), 2} : Shape{Bins(call).active});
  call.yield(kExpandedScale, has_mx_scales ? mx_scales_of(call, rows) : Shape{rows});
}

void check_values(const Call& call) {
  const cpu::Flat ids(call.input(kExpertIdx));
  const auto experts = call.attr<int64_t>(kExpertNum);
  for (int64_t pair = 0; pair < call.input(kExpertIdx).size(); ++pair) {
    const int32_t id = ids.at<int32_t>(pair);
    call.require(id >= -1 && id < experts, "expert_idx", "must hold -1 or ids from 0 to ",
                 experts - 1, ", got ", id);
  }
}

Notes explain_plan(const Call& call) {
  return {{"sort", concat("by counting, into ", Bins(call).count, " bins")},
          {"work", describe(split_of(Problem(call), call), "row")}};
}

// expanded_x is a copy of x, or has one of `formats`. Only rows of bytes come with MX scales.
std::vector<DTypeRow> rows(DTypes bytes, DTypes formats, DTypes scales) {
  const TypeVar Float(kFloatTypes);
  const TypeVar Byte(bytes);
  const auto row = [=](TypeSpec x, DTypes scale, TypeSpec expanded_x) -> Types {
    return {.x = x,
            .expert_idx = kInt32,
            .scale = scale,
            .offset = kFloat32,
            .expanded_x = expanded_x,
            .row_idx = kInt32,
            .group_list = kInt64,
            .expanded_scale = scales};
  };
  return dtype_rows({row(Float, kFloat32, Float | formats), row(Byte, scales, Byte)});
}

// A chip writes only the rows of pairs that go to an active expert, and their scales only where a
// scale is carried along or found.
ChipResult chip_result(const Call& call, int result) {
  const Problem problem(call);
  const bool copies = problem.mode == RoutingQuantMode::kNone;
  if (result == kGroupList || (result == kRowIdx && !problem.scatters)) return {.exact = copies};
  const bool has_scales = copies ? call.has(kScale) : problem.mode != RoutingQuantMode::kStatic;
  if (result == kExpandedScale && !has_scales) return {.written = 0, .exact = copies};
  const cpu::Flat ids(call.input(kExpertIdx));
  int64_t routed = 0;
  for (int64_t pair = 0; pair < problem.pairs; ++pair) {
    routed += problem.bins.of(ids.at<int32_t>(pair)) < problem.bins.active;
  }
  if (result == kExpandedX) routed *= problem.y_width;
  if (result == kExpandedScale) routed *= problem.scale_width;
  return {.written = routed, .exact = copies};
}

}  // namespace

Implementation implementation() {
  return {
      .rows = rows({kInt8, kUInt8, kFloat8E4M3FN, kFloat8E5M2},
                   {kInt8, kInt4, kFloat8E4M3FN, kFloat8E5M2, kFloat4E2M1}, {kFloat32, kUInt8}),
      .profiles = {{kAscend910s, rows(kInt8, kInt8, kFloat32)}, {Soc::kAscend950}},
      .other_chips_unknown = true,
      .infer = infer,
      .check_values = check_values,
      .chip_result = chip_result,
      .explain_cpu = explain_plan,
      .run_on_cpu = [](const Call& call) { cpu::moe_init_routing::run()(call); },
      .explain_cuda = explain_cuda_plan,
  };
}

}  // namespace foothill::ops::moe_init_routing
