// A span is one row block of x with some neighbouring column blocks of its weight. It is finished a
// K block at a time, while its float sums wait in the cache as [column block][row][kBlockWidth].
#pragma once

#include <span>

#include "gemm/cpu_epilogue.h"

FOOTHILL_BEGIN_TARGET
namespace gemm {

struct Span {
  const RowBlock& block;
  int64_t column;
  int64_t width;

  int64_t sums() const { return block.rows * round_up(width, kBlockWidth); }
};

// Cuts the tiles [first, last), which are numbered along N first, into spans of at most
// width_of(row block) columns, and calls body(span) for each.
template <class WidthOf, class Body>
void for_each_span(std::span<const RowBlock> row_blocks, int64_t columns, int64_t first,
                   int64_t last, const WidthOf& width_of, const Body& body) {
  const int64_t column_blocks = foothill::gemm::column_blocks_of(columns);
  for (int64_t tile = first; tile < last;) {
    const RowBlock& block = row_blocks[tile / column_blocks];
    const int64_t begin = tile % column_blocks;
    const int64_t count = std::min(column_blocks - begin, last - tile);
    const int64_t end = std::min((begin + count) * kBlockWidth, columns);
    for_each_tile(begin * kBlockWidth, end, width_of(block), [&](int64_t column, int64_t width) {
      body(Span{block, column, width});
    });
    tile += count;
  }
}

// Writes sums * scale * pertoken_scale + addend to y [rows, N], in its float dtype.
class SpanEpilogue : private ScalingReader {
 public:
  SpanEpilogue(const Tensor& y, const Scaling& scaling)
      : ScalingReader(scaling), y_(y), columns_(y.shape()[-1]) {}

  void write(const Span& span, const float* sums) {
    const RowBlock& block = span.block;
    const int64_t n = span.width;
    const Columns scale = scales(block.group * columns_ + span.column, n);
    const Columns addend = addends(block.group * columns_ + span.column, n);
    visit_float(y_.dtype(), [&]<class T>(T) {
      for (int64_t row = 0; row < block.rows; ++row, sums += kBlockWidth) {
        const float of_token = pertoken_scale(block.x_row + row);
        y_.write<T>((block.y_row + row) * columns_ + span.column, n, [&](T* y) {
          for_each_periodic(
              n, kBlockWidth, [=, rows = block.rows](int64_t i, int64_t j, auto count) {
                const F32 sum = load(sums + (i - j) * rows + j, count);
                store(y + i, sum * scale.at(i, count) * of_token + addend.at(i, count), count);
              });
        });
      }
    });
  }

 private:
  Writer y_;
  int64_t columns_;
};

}  // namespace gemm
FOOTHILL_END_TARGET
