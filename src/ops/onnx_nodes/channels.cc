#include "ops/onnx_nodes/channels.h"

namespace foothill::ops::onnx_nodes {
namespace {

bool is_long(int64_t dim) { return dim != 1 && is_known(dim); }

template <class Predicate>
std::optional<int> find_parameter(const Call& call, const Predicate& holds) {
  for (int input = 0; input < std::ssize(call.op.inputs); ++input) {
    if (call.has(input) && call.op.inputs[input].per_channel && holds(input)) {
      return input;
    }
  }
  return std::nullopt;
}

std::optional<int> axis_selected_by(const Shape& parameter) {
  const auto dims = parameter.dims();
  const auto found = std::ranges::find_if(dims, is_long);
  if (dims.size() < 2 || found == dims.end()) return std::nullopt;
  return static_cast<int>(found - dims.begin());
}

int channel_axis(const Call& call) {
  const int usual = call.shape(kFirstInput).rank() == 1 ? 0 : 1;
  const auto selects = [&](int input) {  // one of another rank is about to be refused
    const Shape& shape = call.shape(input);
    return agree(shape.rank(), call.shape(kFirstInput).rank()) ? axis_selected_by(shape)
                                                               : std::nullopt;
  };
  const std::optional<int> first = find_parameter(call, selects);
  return first ? selects(*first).value_or(usual) : usual;
}

}  // namespace

void check_per_channel(const Call& call, int input) {
  if (!call.op.inputs[input].per_channel) return;
  const Shape& x = call.shape(kFirstInput);
  const Shape& shape = call.shape(input);
  const auto long_axes = std::ranges::count_if(shape.dims(), is_long);
  if (long_axes == 0) return;
  call.require(long_axes == 1 && (shape.rank() == 1 || agree(shape.rank(), x.rank())),
               call.name(input), "must hold one value or one per channel of ", x, ", got shape ",
               shape);

  const std::optional<int> selected = axis_selected_by(shape);
  const auto may_yet_select = [&](int other) {
    return call.shape(other).rank() != 1 && !call.shape(other).known();
  };
  if (!selected && find_parameter(call, may_yet_select)) return;
  const int axis = channel_axis(call);
  if (axis >= x.rank()) return;  // the rank is unknown
  call.require(selected.value_or(axis) == axis, call.name(input), "must vary along axis ", axis,
               " as the scale does, got shape ", shape);
  call.require(agree(shape[selected.value_or(0)], x[axis]), call.name(input),
               "must hold one value or ", x[axis], ", one per channel along axis ", axis, " of ", x,
               ", got shape ", shape);
}

Channels::Channels(const Call& call) : size(call.input(kFirstInput).size()), run(size) {
  if (!find_parameter(call, [&](int input) { return call.input(input).size() != 1; })) return;
  const Shape& x = call.shape(kFirstInput);
  const int axis = channel_axis(call);
  count = x[axis];
  run = Shape(x.dims().subspan(axis + 1)).size();
}

}  // namespace foothill::ops::onnx_nodes
