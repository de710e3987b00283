// The few of torch's operators that the npu runs itself: allocation, views and casts.
#pragma once

#include <torch/library.h>

namespace foothill::npu {

// `aten` is a library of kernels for PrivateUse1.
void register_own_kernels(torch::Library& aten);

// Returns a kernel that hands npu tensors to the CPU's kernel as they are. That suits one that
// touches no data, as a view's does, or that is made of other operators.
torch::CppFunction borrowed_kernel();

}  // namespace foothill::npu
