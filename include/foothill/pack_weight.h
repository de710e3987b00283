#pragma once

#include "foothill/api.h"
#include "foothill/context.h"
#include "foothill/tensor.h"

namespace foothill {

// Copies int8 w, [K, N] or [E, K, N], into the layout that the matrix products read fastest.
// The layout may change between releases: keep it in memory only.
FOOTHILL_API Tensor pack_weight(const Tensor& w, const Context& context = {});

}  // namespace foothill
