#pragma once

#include <vector>

#include "core/immortal.h"
#include "core/op_def.h"

namespace foothill::ops {

// Lists every operator there is.
std::vector<const OpDef*> registry();

// Joins a Signature and an Implementation into an OpDef that lasts as long as the process.
[[gnu::cold, gnu::noinline]] inline const OpDef& define(Signature (*signature)(),
                                                        Implementation (*implementation)()) {
  return immortal(OpDef{signature(), implementation()});
}

}  // namespace foothill::ops
