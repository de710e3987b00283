#include "cpu/dispatch.h"
#include "ops/quant/checks.h"
#include "ops/quant/quantize/plan.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(quantize, run, const Call&)
}  // namespace foothill

namespace foothill::ops::quantize {
namespace {

using enum DType;

constexpr DTypes kIntegers = {kInt8, kUInt8, kInt32};
constexpr DTypes kByteFloats = {kFloat8E4M3FN, kFloat8E5M2, kHiFloat8};

// On the 910s dividing and multiplying are two operators, with different dtypes.
void check_910(const Call& call) {
  const bool divides = call.attr<bool>(kDivMode);
  const auto require = [&](std::string_view name, DType dtype, DTypes allowed) {
    if (allowed.contains(dtype)) return;
    call.refuse_type(name, "must be ", allowed, " on ", call.soc, divides ? " with" : " without",
                     " div_mode, got ", dtype);
  };
  const DTypes like_x = call.dtype(kX);
  require("dst_type", call.attr<DType>(kDstType), divides ? kIntegers : DTypes{kInt8, kInt4});
  require("scale", call.dtype(kScale), divides ? DTypes{kFloat32, kBFloat16} : like_x);
  if (call.has(kOffset))
    require("offset", call.dtype(kOffset), divides ? kIntegers | kBFloat16 : like_x);
}

void check_parameters(const Call& call) {
  const Shape& x = call.shape(kX);
  const int64_t size = call.input(kScale).size();
  if (size != 1 && x.ranked()) {
    const int axis = call.axis_attr(kAxis, x);
    Shape along_axis = x;
    for (int other = 0; other < x.rank(); ++other) along_axis = along_axis.with(other, 1);
    call.require_shape(kScale, {{x[axis]}, along_axis.with(axis, x[axis])}, " for axis ", axis,
                       ", or one element");
  }
  if (call.has(kOffset)) {
    const Shape& offset = call.shape(kOffset);
    call.require(size == 1 ? agree(offset.size(), 1) : agree(offset, call.shape(kScale)), "offset",
                 "must have the shape of scale, ", call.shape(kScale), ", got ", offset);
  }
}

void infer(Call& call) {
  if (call.on(kAscend910s)) check_910(call);
  check_parameters(call);
  call.yield(kY, quant::shape_of_codes(call, call.shape(kX), call.attr<DType>(kDstType)));
}

}  // namespace

Implementation implementation() {
  return {
      .rows = dtype_rows<Types>({{.x = kFloatTypes,
                                  .scale = kFloatTypes,
                                  .offset = kFloatTypes | kIntegers,
                                  .y = kIntegers | kByteFloats | kInt4}}),
      .profiles = {{kAscend910s | Soc::kAscend950}},
      .other_chips_unknown = true,
      .infer = infer,
      .explain_cpu = [](const Call& call) -> Notes {
        return {{"work", describe(tiles_of(call).split(*call.executor), "tile")}};
      },
      .run_on_cpu = [](const Call& call) { cpu::quantize::run()(call); },
      .explain_cuda = [](const Call& call) { return describe(vecs_of(call)); },
  };
}

}  // namespace foothill::ops::quantize
