// Random numbers. An npu generator holds one of the backing device, with a state of its own.
#pragma once

#include <ATen/core/Generator.h>

namespace foothill::npu {

at::Generator new_generator(c10::Device device);
const at::Generator& default_generator(c10::Device device);

// Returns the generator that the backing device's kernels draw from.
const at::Generator& unwrap(const at::Generator& generator);

}  // namespace foothill::npu
