#include "ops/quant/dynamic_block_quant/plan.h"

namespace foothill::ops::dynamic_block_quant {
namespace {

using enum DType;

// Returns how many blocks cover `length`. A chip has only some sizes of block.
int64_t count_blocks(Call& call, int64_t length, int attribute, int64_t step,
                     const std::vector<int64_t>& on_chip) {
  const int64_t side = quant::block_side(call, attribute, step);
  if (call.on_chip() && std::ranges::count(on_chip, side) == 0) {
    call.refuse(call.op.attrs[attribute].name, "must be ", any_of(on_chip), " on ", call.soc,
                ", got ", side);
  }
  return call.divided(call.derive(DimExpr::Kind::kRoundedUp, length, side), side);
}

void infer(Call& call) {
  using Sides = std::vector<int64_t>;
  const Shape& x = call.shape(kX);
  const bool on_950 = call.on(Soc::kAscend950);
  const int64_t down =
      count_blocks(call, x[-2], kRowBlockSize, 1, on_950 ? Sides{1, 128, 256, 512} : Sides{1});
  const int64_t across = count_blocks(call, x[-1], kColBlockSize, kBlockStep,
                                      on_950 ? Sides{64, 128, 192, 256} : Sides{128});
  call.yield(kY, x);
  call.yield(kScale, x.with(-2, down).with(-1, across));
}

std::vector<DTypeRow> rows(DTypes x, DTypes y) {
  return dtype_rows<Types>({{.x = x, .y = y, .scale = kFloat32}});
}

}  // namespace

Implementation implementation() {
  const DTypes bytes = {kInt8, kFloat8E4M3FN, kFloat8E5M2, kHiFloat8};
  return {
      .rows = rows(kFloatTypes, bytes),
      .profiles = {{Soc::kAscend950, rows(kHalfTypes, bytes)},
                   {kAscend910s, rows(kHalfTypes, kInt8)}},
      .infer = infer,
      .explain_cpu =
          [](const Call& call) { return explain_cpu_plan(blocks_of(call), *call.executor); },
      .run_on_cpu = [](const Call& call) { quantize_on_cpu(blocks_of(call), *call.executor); },
      .explain_cuda = [](const Call& call) { return explain_cuda_plan(blocks_of(call)); },
  };
}

}  // namespace foothill::ops::dynamic_block_quant
