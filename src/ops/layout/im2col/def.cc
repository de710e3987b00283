#include "ops/layout/im2col/plan.h"

namespace foothill::ops::im2col {
namespace {

constexpr int64_t kLargestAttribute = 65535;

void check_attributes(const Call& call) {
  for (int attr = 0; attr <= kPadValue; ++attr) {
    const int64_t low = attr == kPadValue ? -128 : attr >= kPadTop ? 0 : 1;
    const int64_t high = attr == kPadValue ? 127 : kLargestAttribute;
    const auto value = call.attr<int64_t>(attr);
    call.require(value >= low && value <= high, call.op.attrs[attr].name, "must be from ", low,
                 " to ", high, ", got ", value);
  }
}

// Returns how many places the convolution's kernel has along an axis.
int64_t places_along(Call& call, const Axis& axis) {
  using enum DimExpr::Kind;
  const int64_t padded = call.derive(kSum, axis.size, axis.before + axis.after);
  call.require(!is_known(padded) || padded >= axis.extent(), "x",
               "must with its padding be as large as the kernel, which spans ", axis.extent(),
               ", got shape ", call.shape(kX));
  const int64_t room = call.derive(kDifference, padded, axis.extent());
  return call.derive(kSum, call.divided(room, axis.stride), 1);
}

void infer(Call& call) {
  check_attributes(call);
  const Shape& x = call.shape(kX);
  const Axis h(call, 0);
  const Axis w(call, 1);
  call.checked_shape("kernel_h", std::array{h.kernel, w.kernel, x[3]});
  const int64_t depth = call.derive(DimExpr::Kind::kProduct, x[3], h.kernel * w.kernel);
  call.yield(kY, call.checked_shape(
                     "x", std::array{x[0], places_along(call, h), places_along(call, w), depth}));
}

}  // namespace

Implementation implementation() {
  return {
      .rows = dtype_rows<Types>({{.x = DType::kInt8, .y = DType::kInt8}}),
      .other_chips_unknown = true,
      .infer = infer,
      .chip_result = always_exact,
      .explain_cpu = [](const Call& call) -> Notes {
        return {{"work", describe(split_of(call), "row")}};
      },
      .run_on_cpu = run_on_cpu,
      .explain_cuda = [](const Call& call) { return describe(vecs_of(call)); },
  };
}

}  // namespace foothill::ops::im2col
