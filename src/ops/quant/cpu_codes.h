// Reading quantized values on a CPU.
#pragma once

#include "cpu/stages.h"

FOOTHILL_BEGIN_TARGET
namespace quant {

// Gives one thread dense float32 tiles of a tensor that holds codes of some format.
class CodeReader {
 public:
  CodeReader(const Tensor& codes, DType format) : codes_(codes), format_(format) {}

  // Returns the values of the n codes from `begin` on, which must fill whole elements. They are
  // valid until the next read.
  const float* read(int64_t begin, int64_t n);

 private:
  Reader codes_;
  DType format_;
  Buffer values_;
};

}  // namespace quant
FOOTHILL_END_TARGET
