#include "core/groups.h"
#include "cpu/dispatch.h"
#include "ops/quant/dynamic_quant/cuda_plan.h"
#include "ops/quant/dynamic_quant/plan.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(dynamic_quant, run, const ops::dynamic_quant::Plan&, const Call&)
}  // namespace foothill

namespace foothill::ops::dynamic_quant {
namespace {

using enum DType;

constexpr int64_t kMaxExperts = 1024;

void check_chip(const Call& call) {
  if (call.on({Soc::kAny, Soc::kAscend950})) return;
  call.require(call.attr<Granularity>(kQuantMode) == Granularity::kPerToken, "quant_mode",
               "must be pertoken on ", call.soc, ", got ", call.chosen(kQuantMode));
  call.require(call.attr<float>(kDstTypeMax) == 0, "dst_type_max", "must be 0 on ", call.soc,
               ", got ", call.attr<double>(kDstTypeMax));
  if (!call.on(Soc::kAscend310P)) return;
  call.require(call.attr<bool>(kIsSymmetrical), "is_symmetrical", "must be true on ", call.soc);
  for (const int input : {kSmoothScales, kGroupIndex}) {
    call.require(!call.has(input), call.name(input), "must be absent on ", call.soc);
  }
  call.require(divisible(call.shape(kX)[-1], 32), "x", "must have a multiple of 32 columns on ",
               call.soc, ", got shape ", call.shape(kX));
}

void check_smoothing(const Call& call) {
  const Shape& x = call.shape(kX);
  if (call.attr<Granularity>(kQuantMode) == Granularity::kPerChannel) {
    call.require(!call.has(kGroupIndex), "group_index", "must be absent in perchannel mode");
    call.require_shape(kSmoothScales, {{x[-2]}}, " (one per row) in perchannel mode");
  } else if (!call.has(kGroupIndex)) {
    call.require_shape(kSmoothScales, {{x[-1]}});
  } else if (call.has(kSmoothScales)) {
    const Shape& table = call.shape(kGroupIndex);
    call.require(agree(table, {kUnknown}) && table[0] != 0 && table[0] <= kMaxExperts,
                 "group_index", "must have shape [E] with E from 1 to 1024, got ", table);
    call.require_shape(kSmoothScales, {{table[0], x[-1]}}, ", a row per entry of ",
                       call.spelled("group_index"));
  }
}

void infer(Call& call) {
  const auto limit = call.attr<float>(kDstTypeMax);
  call.require(limit >= 0 && limit <= 32768, "dst_type_max", "must be from 0 to 32768, got ",
               call.attr<double>(kDstTypeMax));
  check_chip(call);
  check_smoothing(call);

  const Shape& x = call.shape(kX);
  const Encoding encoding{call.attr<DType>(kDstType)};
  const int per_element = encoding.codes_per_element();
  call.require(divisible(x[-1], per_element), "x", "must have a multiple of ", per_element,
               " columns for dst_type ", encoding.dtype, ", got shape ", x);
  call.yield(kY, x.with(-1, call.divided(x[-1], per_element)));

  const auto granularity = call.attr<Granularity>(kQuantMode);
  const Shape slices = granularity == Granularity::kPerTensor
                           ? Shape{1}
                           : x.without(granularity == Granularity::kPerToken ? -1 : -2);
  call.yield(kScale, slices);
  if (!call.attr<bool>(kIsSymmetrical)) call.yield(kOffset, slices);
}

void check_values(const Call& call) {
  const GroupTable table = experts_of(call);
  if (table.form == GroupTable::Form::kNone) return;
  const int64_t end = check_totals(call, kGroupIndex, table);
  const int64_t rows = problem_of(call).rows();
  call.require(end == rows, "group_index", "must hold cumulative sums that end at the ", rows,
               " rows of x, got ", end);
}

std::vector<DTypeRow> rows(DTypes x, DTypes y) {
  const TypeVar T(x);
  return dtype_rows<Types>({{.x = T,
                             .smooth_scales = T,
                             .group_index = kInt32,
                             .y = y,
                             .scale = kFloat32,
                             .offset = kFloat32}});
}

std::string tiling_fact() {
  std::vector<int> keys;
  for (const Tiling& tiling : legal_tilings()) keys.push_back(tiling.key());
  return concat(keys.size(), " tiling tuples, with useDb + 2 * mode + 32 * hasSmooth + ",
                "64 * isSymmetrical = ", any_of(keys));
}

// An offset is Q - max / scale, which cancels.
ChipResult chip_result(const Call& call, int result) {
  return {.least_magnitude = result == kOffset ? scale_rule_of(call).top : 0};
}

}  // namespace

Implementation implementation() {
  const DTypes integers = {kInt8, kInt4, kInt32};
  return {
      .rows = rows(kHalfTypes, integers | DTypes{kFloat8E4M3FN, kFloat8E5M2, kHiFloat8}),
      .profiles = {{.socs = Soc::kAscend950, .facts = {tiling_fact()}},
                   {kAscend910s, rows(kHalfTypes, integers)},
                   {kKirins | Soc::kAscend310P, rows(kFloat16, kInt8)}},
      .infer = infer,
      .check_values = check_values,
      .chip_result = chip_result,
      .tiling = explain_tiling,
      .explain_cpu = explain_plan,
      .run_on_cpu = [](const Call& call) { cpu::dynamic_quant::run()(make_plan(call), call); },
      .explain_cuda = explain_cuda_plan,
  };
}

}  // namespace foothill::ops::dynamic_quant
