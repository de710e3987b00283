// The products of a tile's rows with one block of keys or values, which is read from its tensor.
#pragma once

#include "ops/attention/cpu_rows.h"

FOOTHILL_BEGIN_TARGET
namespace attention {

// Names up to kKeyBlock rows of a tensor, and perhaps the first of those that will be wanted next.
struct Block {
  const RowView& view;
  Places places;
  const Place* next = nullptr;

  // Returns how many bytes past these rows to prefetch. The next block is taken to be spaced as
  // this one is, which at worst wastes a hint.
  int64_t ahead() const {
    if (next == nullptr || !is_read_in_place(view)) return 0;
    return view.address(*next) - view.address(places[0]);
  }
};

// Serves one thread. The number of rows decides how a block is read, but never affects a result.
class BlockMultiplier {
 public:
  // Sets `rows` rows of c to piece.scale * (a @ b.T).
  void multiply_transposed(Matrix c, Matrix a, int64_t rows, const Block& b, Piece piece);

  // Does to `rows` rows of c what `accumulate` of cpu_matrices.h does, with a @ b.
  void accumulate(Matrix c, const float* keep, Matrix a, int64_t rows, const Block& b,
                  bool any_hidden);

 private:
  RowMover mover_;
  Scratch panel_;  // keys and values take turns in it, so that it stays in the nearest cache
};

}  // namespace attention
FOOTHILL_END_TARGET
