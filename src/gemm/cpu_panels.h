// Panels of int8, the form in which the int8 micro-kernel reads weights. See packing.h.
#pragma once

#include "cpu/vectors.h"
#include "gemm/packing.h"
#include "gemm/window.h"

FOOTHILL_BEGIN_TARGET
namespace gemm {

using foothill::gemm::column_offset;
using foothill::gemm::kBlockWidth;
using foothill::gemm::kPanelWidth;
using foothill::gemm::packed_block_size;
using foothill::gemm::quads_of;
using foothill::gemm::Window;

// The four panels of one K block of a column block hold `count` quads each, from quad `first` of K.
struct Panels {
  const int32_t* data;
  int64_t first;
  int64_t count;
  int64_t width = kBlockWidth;  // Columns past this are padding.
};

// Packs a window of int8, at most kBlockWidth wide, into packed_block_size(w.depth) int32.
void pack_panels(const Window& w, int32_t* packed);

}  // namespace gemm
FOOTHILL_END_TARGET
