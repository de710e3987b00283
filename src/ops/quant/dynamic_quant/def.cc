#include "core/groups.h"
#include "cpu/dispatch.h"
#include "ops/quant/dynamic_quant/cuda_plan.h"
#include "ops/quant/dynamic_quant/plan.h"
#include "ops/registry.h"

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
    call.require_shape(kSmoothScales, {{table[0], x[-1]}}, ", a row per entry of group_index");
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
  const int packing = encoding.codes_per_element();
  call.require(divisible(x[-1], packing), "x", "must have a multiple of ", packing,
               " columns for dst_type ", encoding.dtype, ", got shape ", x);
  call.yield(kY, x.with(-1, call.divided(x[-1], packing)));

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
  call.require(end == rows, "group_index", "must hold running totals that end at the ", rows,
               " rows of x, got ", end);
}

std::vector<DTypeRow> rows(DTypes x, DTypes y) {
  std::vector<DTypeRow> rows;
  for (const DType half : x.members()) rows.push_back({half, half, kInt32, y, kFloat32, kFloat32});
  return rows;
}

std::string tiling_fact() {
  std::vector<int> keys;
  for (const Tiling& tiling : legal_tilings()) keys.push_back(tiling.key());
  return concat(keys.size(), " tiling tuples, with useDb + 2 * mode + 32 * hasSmooth + ",
                "64 * isSymmetrical = ", any_of(keys));
}

OpDef define() {
  const DTypes halves = {kFloat16, kBFloat16};
  const DTypes integers = {kInt8, kInt4, kInt32};
  return {
      .name = "dynamic_quant",
      .cann_name = "DynamicQuant",
      .summary = "Quantizes each slice of x by its own range",
      .inputs = {{"x", Arity::kRequired, 2},
                 {"smooth_scales", Arity::kOptional},
                 {.name = "group_index",
                  .arity = Arity::kOptional,
                  .ignored_without = kSmoothScales}},
      .outputs = {{.name = "y", .dtype_attr = kDstType}, {"scale"}, {"offset", Arity::kOptional}},
      .attrs = {{"dst_type", kInt8},
                {"is_symmetrical", true},
                {"quant_mode",
                 Choice(Granularity::kPerToken),
                 {"pertoken", "pertensor", "perchannel"}},
                {"dst_type_max", 0.0}},
      .rows = rows(halves, integers | DTypes{kFloat8E4M3FN, kFloat8E5M2, kHiFloat8}),
      .profiles = {{.socs = Soc::kAscend950, .facts = {tiling_fact()}},
                   {kAscend910s, rows(halves, integers)},
                   {kKirins | Soc::kAscend310P, rows(kFloat16, kInt8)}},
      .infer = infer,
      .check_values = check_values,
      .tiling = explain_tiling,
      .cpu = {explain_plan,
              [](const Call& call) { cpu::dynamic_quant::run()(make_plan(call), call); }},
      .cuda = {explain_cuda_plan, run_on_cuda},
  };
}

}  // namespace

const OpDef& def() {
  static const OpDef& op = immortal(define());
  return op;
}

}  // namespace foothill::ops::dynamic_quant
