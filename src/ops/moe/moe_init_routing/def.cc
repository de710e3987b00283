#include "cpu/dispatch.h"
#include "cpu/flat.h"
#include "ops/moe/moe_init_routing/cuda_plan.h"
#include "ops/registry.h"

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

void check_quantization(const Call& call, RoutingQuantMode mode) {
  using enum RoutingQuantMode;
  const Shape& x = call.shape(kX);
  const std::string_view name = call.chosen(kQuantMode);
  call.require(mode == kStatic || !call.has(kOffset), "offset", "must be absent in quant_mode ",
               name);
  if (mode == kNone) return call.require_shape(kScale, {{x[0]}}, " in quant_mode none");
  if (bits_of(call.dtype(kX)) == 8) {
    call.refuse_type("x", "must be float32, float16 or bfloat16 to be quantized, got ",
                     call.dtype(kX));
  }
  if (mode == kDynamic) {
    return call.require_shape(kScale, {{1, x[1]}, {Bins(call).active, x[1]}},
                              " in quant_mode dynamic");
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
  // No token means no use for the parameters, and the chip does not look at them.
  if (x[0] != 0) check_quantization(call, mode);

  const int64_t pairs = call.derive(Formula::Kind::kProduct, ids[0], ids[1]);
  const int64_t rows = active > 0 ? call.derive(Formula::Kind::kLesser, pairs, active) : pairs;
  call.output_dtypes[kExpandedX] = mode == RoutingQuantMode::kNone ? call.dtype(kX) : kInt8;
  call.yield(kExpandedX, call.checked_shape("expert_idx", std::array{rows, x[1]}));
  call.yield(kRowIdx, {pairs});
  call.yield(kGroupList,
             as_pairs ? Shape{call.attr<int64_t>(kExpertNum), 2} : Shape{Bins(call).active});
  call.yield(kExpandedScale, {rows});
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

// expanded_x is a copy of x, or int8.
std::vector<DTypeRow> rows(DTypes floats, DTypes bytes) {
  std::vector<DTypeRow> rows;
  for (const DType x : (floats | bytes).members()) {
    rows.push_back({x, kInt32, kFloat32, kFloat32, floats.contains(x) ? DTypes{x, kInt8} : x,
                    kInt32, kInt64, kFloat32});
  }
  return rows;
}

OpDef define() {
  const DTypes floats = {kFloat32, kFloat16, kBFloat16};
  return {
      .name = "moe_init_routing",
      .cann_name = "MoeInitRoutingV3",
      .summary = "Sorts the tokens' rows by expert, and may quantize them",
      .inputs = {{"x", Arity::kRequired, 2, 2},
                 {"expert_idx", Arity::kRequired, 2, 2},
                 {"scale", Arity::kOptional},
                 {"offset", Arity::kOptional}},
      .outputs = {{"expanded_x"}, {"row_idx"}, {"group_list"}, {"expanded_scale"}},
      .attrs = {{"expert_num", int64_t{-1}},
                {"expert_start", int64_t{0}},
                {"expert_end", int64_t{-1}},
                {"active_num", int64_t{-1}},
                {"quant_mode", Choice(RoutingQuantMode::kNone), {"none", "static", "dynamic"}},
                {"group_list_type", Choice(GroupListType::kTotals), {"totals", "counts", "pairs"}},
                {"row_idx_type", Choice(RowIdxType::kGather), {"gather", "scatter"}}},
      .rows = rows(floats, {kInt8, kUInt8, kFloat8E4M3FN, kFloat8E5M2}),
      .profiles = {{kAscend910s, rows(floats, kInt8)}, {Soc::kAscend950}},
      .other_chips_unknown = true,
      .infer = infer,
      .check_values = check_values,
      .cpu = {explain_plan, [](const Call& call) { cpu::moe_init_routing::run()(call); }},
      .cuda = {explain_cuda_plan, run_on_cuda},
  };
}

}  // namespace

const OpDef& def() {
  static const OpDef& op = immortal(define());
  return op;
}

}  // namespace foothill::ops::moe_init_routing
