#include "cpu/dispatch.h"
#include "ops/quant/checks.h"
#include "ops/quant/dtype_cast/plan.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(dtype_cast, run, const Call&)
}  // namespace foothill

namespace foothill::ops::dtype_cast {
namespace {

using enum DType;

void infer(Call& call) {
  const bool bytes = call.dtype(kX) == kUInt8;
  call.require(call.has_attr(kSrcFormat) == bytes, "src_format",
               bytes ? "is required" : "must be absent", " for x of ", call.dtype(kX));
  const Shape values = quant::shape_of_values(call, call.shape(kX), format_of(call));
  call.yield(kY, quant::shape_of_codes(call, values, call.attr<DType>(kDstType)));
}

}  // namespace

Implementation implementation() {
  const DTypes floats = kFloatTypes | DTypes{kFloat8E4M3FN, kFloat8E5M2};
  const DTypes in_bytes = {kHiFloat8, kFloat4E2M1, kFloat4E1M2, kInt4};
  return {
      .rows = dtype_rows<Types>({{.x = floats | kUInt8, .y = floats | in_bytes}}),
      .profiles = {{kAscend910s, dtype_rows<Types>({{.x = kFloatTypes, .y = kFloatTypes}})},
                   {Soc::kAscend950}},
      .other_chips_unknown = true,
      .infer = infer,
      .explain_cpu = [](const Call& call) -> Notes {
        return {{"work", describe(tiles_of(call).split(*call.executor), "tile")}};
      },
      .run_on_cpu = [](const Call& call) { cpu::dtype_cast::run()(call); },
      .explain_cuda = [](const Call& call) { return describe(vecs_of(call)); },
  };
}

}  // namespace foothill::ops::dtype_cast
