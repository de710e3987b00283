#include "ops/quant/checks.h"
#include "ops/quant/dynamic_mx_quant/plan.h"

namespace foothill::ops::dynamic_mx_quant {
namespace {

using enum DType;

void infer(Call& call) {
  const Shape& x = call.shape(kX);
  const int axis = call.axis_attr(kAxis, x);
  const int64_t pair = 2 * quant::block_side(call, kBlockSize, kBlockStep);
  const auto dtype = call.attr<DType>(kDstType);
  const auto rounding = call.attr<RoundMode>(kRoundMode);
  quant::check_round_mode(call, kRoundMode, dtype);
  call.require(!call.on_chip() || (rounding != RoundMode::kCeil && rounding != RoundMode::kTrunc),
               "round_mode", "must be rint, round or floor on ", call.soc, ", got ",
               call.chosen(kRoundMode));
  call.require(bits_of(dtype) == 8 || call.attr<MxScaleAlg>(kScaleAlg) == MxScaleAlg::kFloor,
               "scale_alg", "must be floor for ", dtype, ", got ", call.chosen(kScaleAlg));
  call.yield(kY, quant::shape_of_codes(call, x, dtype));

  const int64_t pairs = call.divided(call.derive(DimExpr::Kind::kRoundedUp, x[axis], pair), pair);
  const Shape of_pairs = x.with(axis, pairs);
  std::vector<int64_t> dims(of_pairs.dims().begin(), of_pairs.dims().end());
  dims.push_back(2);
  call.yield(kScale, x.ranked() ? call.checked_shape("x", dims) : x);
}

std::vector<DTypeRow> rows(DTypes x) {
  return dtype_rows<Types>(
      {{.x = x, .y = {kFloat4E2M1, kFloat4E1M2, kFloat8E4M3FN, kFloat8E5M2}, .scale = kUInt8}});
}

}  // namespace

Implementation implementation() {
  return {
      .rows = rows(kFloatTypes),
      .profiles = {{Soc::kAscend950, rows(kHalfTypes)}},
      .infer = infer,
      .chip_result = always_exact,
      .explain_cpu =
          [](const Call& call) { return explain_cpu_plan(blocks_of(call), *call.executor); },
      .run_on_cpu = [](const Call& call) { quantize_on_cpu(blocks_of(call), *call.executor); },
      .explain_cuda = [](const Call& call) { return explain_cuda_plan(blocks_of(call)); },
  };
}

}  // namespace foothill::ops::dynamic_mx_quant
