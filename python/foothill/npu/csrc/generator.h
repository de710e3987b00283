// The npu's random number generators, whose state is apart from the CPU's.
#pragma once

#include <ATen/core/Generator.h>

namespace foothill::npu {

at::Generator new_generator(c10::Device device);
const at::Generator& default_generator(c10::Device device);

// Returns a generator of the backing device for one kernel, and advances the npu's `generator`.
at::Generator draw(const at::Generator& generator);

}  // namespace foothill::npu
