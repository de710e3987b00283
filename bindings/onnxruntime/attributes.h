#pragma once

#include "core/call.h"
#include "types.h"

namespace foothill::onnx {

// Sets the attributes that the node has. A flag or an integer is an INT, a real a FLOAT and a
// choice a STRING. A dtype is its name in any letter case, or CANN's code.
void read_attributes(Ort::ConstKernelInfo info, Call& call);

}  // namespace foothill::onnx
