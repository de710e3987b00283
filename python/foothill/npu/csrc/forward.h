// The kernel of nearly every operator on the npu. It swaps each tensor for its backing tensor,
// calls the backing device's kernel, and makes npu tensors of the results. Nothing is copied.
#pragma once

#include <torch/library.h>

#include <string>
#include <vector>

namespace foothill::npu {

// No tensor has this key. Kernels that are written in Python, on backing tensors, are kept under
// it.
constexpr c10::DispatchKey kPythonKernel = c10::DispatchKey::PrivateUse2;

// Returns the kernel for `op`. The arguments named in `from_anywhere` may be on other devices.
torch::CppFunction forwarding_kernel(const c10::OperatorHandle& op,
                                     const std::vector<std::string>& from_anywhere);

// Returns the kernel for operators that were not known at `install`, such as torchvision's.
torch::CppFunction forwarding_fallback();

}  // namespace foothill::npu
