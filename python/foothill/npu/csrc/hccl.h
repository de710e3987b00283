// The "hccl" back end of torch.distributed. It copies npu tensors to the host and has gloo carry
// them, so ranks may be on several machines.
#pragma once

#include <torch/csrc/utils/pybind.h>

namespace foothill::npu {

// Adds the class ProcessGroupHCCL to `module`.
void bind_hccl(py::module_& module);

}  // namespace foothill::npu
