#include "ops/conv/window.h"

namespace foothill::ops::conv {
namespace {

// Positions of attributes, counted from the end.
enum FromEnd { kStride = -9, kDilation = -7, kPadBefore = -5, kPadAfter = -3, kPadValue = -1 };

int64_t attribute(const Call& call, int from_end) {
  return call.attr<int64_t>(static_cast<int>(call.op.attrs.size()) + from_end);
}

Axis axis_of(const Call& call, int axis, int64_t kernel) {
  return {call.shape(0)[1 + axis],
          kernel,
          attribute(call, kStride + axis),
          attribute(call, kDilation + axis),
          attribute(call, kPadBefore + axis),
          attribute(call, kPadAfter + axis)};
}

// Returns how many places the kernel has along an axis.
int64_t places_along(Call& call, const Axis& axis) {
  using enum DimExpr::Kind;
  const int64_t padded = call.derive(kSum, axis.size, axis.before + axis.after);
  const int64_t gaps =
      call.derive(kProduct, call.derive(kDifference, axis.kernel, 1), axis.dilation);
  const int64_t extent = call.derive(kSum, gaps, 1);
  call.require(!is_known(padded) || !is_known(extent) || padded >= extent, "x",
               "must with its padding be as large as the kernel, which spans ", extent,
               ", got shape ", call.shape(0));
  const int64_t room = call.derive(kDifference, padded, extent);
  return call.derive(kSum, call.divided(room, axis.stride), 1);
}

}  // namespace

Window::Window(const Call& call, int64_t kernel_h, int64_t kernel_w)
    : h(axis_of(call, 0, kernel_h)),
      w(axis_of(call, 1, kernel_w)),
      padding(static_cast<std::int8_t>(attribute(call, kPadValue))) {}

void Window::check_attributes(const Call& call) {
  const auto count = static_cast<int>(call.op.attrs.size());
  for (int i = -count; i < 0; ++i) {
    const int64_t low = i == kPadValue ? -128 : i >= kPadBefore ? 0 : 1;
    const int64_t high = i == kPadValue ? 127 : Axis::kLimit;
    const int64_t value = attribute(call, i);
    call.require(value >= low && value <= high, call.op.attrs[count + i].name, "must be from ", low,
                 " to ", high, ", got ", value);
  }
}

Shape Window::result(Call& call, int64_t depth) const {
  return call.checked_shape(
      "x", std::array{call.shape(0)[0], places_along(call, h), places_along(call, w), depth});
}

}  // namespace foothill::ops::conv
