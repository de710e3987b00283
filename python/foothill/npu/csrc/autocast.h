// Autocast for the npu. Python holds the lists of operators, and this holds the policies.
#pragma once

#include <torch/library.h>

namespace foothill::npu {

enum class Cast {
  kLowerPrecision,  // Casts the operands to the dtype of the autocast region.
  kFloat32,         // Casts the operands to float32.
  kFloat32Result,   // Passes dtype=float32, unless the caller gave a dtype.
  kPromote,         // Casts the operands to the widest of their dtypes.
};

torch::CppFunction autocast_kernel(Cast policy);

}  // namespace foothill::npu
