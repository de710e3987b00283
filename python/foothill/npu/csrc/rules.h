// What a chip would refuse. The rules and the warnings are Python's; this asks it, seldom.
#pragma once

#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>

#include <string>

namespace foothill::npu {

// Gives a SocWarning, once for each place in the user's code.
void warn(const std::string& op, const std::string& reason);

// Warns that the chip refuses `what`, or throws with `strict`.
void refuse(const std::string& op, const std::string& what);

// Applies the chip's rules to a call on npu tensors. They depend on little of a tensor's metadata,
// so a kind of call that has passed once is not looked at again.
void review(const c10::FunctionSchema& schema, c10::ArrayRef<c10::IValue> arguments);

// Warns of a cast to float64, and says whether it gives float32, as on a chip.
bool demotes_float64();

}  // namespace foothill::npu
