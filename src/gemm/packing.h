// The layout of a packed weight, the same for every instruction set of a CPU.
//
// Four int8 along K make a quad, the operand of a dot-product instruction. The quads of 16 columns
// fill a cache line, and those lines, down all of K, make a panel. Four panels are a column block.
// On x86 the values are raised by 128. K and N are padded to whole quads and column blocks:
//
//   int32 packed[matrix][column block][panel][quad][column]
#pragma once

#include "core/dims.h"
#include "foothill/tensor.h"

namespace foothill::gemm {

inline constexpr int64_t kPanelWidth = 16;  // in columns
inline constexpr int64_t kBlockWidth = 64;  // NR, the columns of a column block

// These count the quads that cover `depth` rows, and the column blocks that cover `columns`.
constexpr int64_t quads_of(int64_t depth) { return ceil_div(depth, 4); }
constexpr int64_t column_blocks_of(int64_t columns) { return ceil_div(columns, kBlockWidth); }

// Returns how many int32 a packed column block of `depth` rows takes.
constexpr int64_t packed_block_size(int64_t depth) { return quads_of(depth) * kBlockWidth; }

// Returns where a column's first quad lies, in int32 from the start of a column block whose panels
// are `quads` deep. Its next quad is kPanelWidth further on.
constexpr int64_t column_offset(int64_t column, int64_t quads) {
  return column / kPanelWidth * kPanelWidth * quads + column % kPanelWidth;
}

// Returns the size of the packed form of a weight [..., K, N]: how many column blocks all its
// matrices have, and how many int32 each block takes.
std::array<int64_t, 2> packed_size(const Shape& weight);

// Copies a strided int8 weight [..., K, N] on the CPU into the packed layout. The result has the
// same shape, and is tagged as packed.
Tensor pack(const Tensor& weight, Executor& executor);

}  // namespace foothill::gemm
