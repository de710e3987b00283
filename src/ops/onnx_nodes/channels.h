// The family of Ascend's ONNX nodes. Each maps the elements of its first input one by one, with
// parameters that hold one value or one per channel.
#pragma once

#include "core/call.h"

namespace foothill::ops::onnx_nodes {

inline constexpr int kFirstInput = 0;
inline constexpr int kFirstOutput = 0;
inline constexpr int kScaleInput = 1;  // where there is such an input

// Refuses a per-channel input unless it has one element, or is [C], or has x's rank with C along
// one axis. The last form chooses the channel axis for all of them, which is otherwise axis 1.
void check_per_channel(const Call& call, int input);

// Describes x as `size` elements in runs of `run`. Each run is of one channel, and they go through
// the `count` channels in turn.
struct Channels {
  explicit Channels(const Call& call);

  int64_t size;
  int64_t count = 1;  // 1 if no parameter varies
  int64_t run;
};

// Reads a per-channel input in place, on any device. One that is absent reads as zero.
template <class T>
class PerChannel {
 public:
  PerChannel(const Call& call, int input) {
    if (!call.has(input)) return;
    const Tensor& tensor = call.input(input);
    values_ = tensor.data<T>();
    for (int axis = 0; axis < tensor.rank(); ++axis) {
      if (tensor.shape()[axis] > 1) step_ = tensor.stride(axis);
    }
  }

  bool varies() const { return step_ != 0; }

  constexpr T operator[](int64_t channel) const {
    return values_ != nullptr ? values_[channel * step_] : T();
  }

 private:
  const T* values_ = nullptr;
  int64_t step_ = 0;
};

}  // namespace foothill::ops::onnx_nodes
