// The scores of some rows against one block of keys, and the weights that they become.
#pragma once

#include "numerics/exp.h"
#include "ops/attention/cpu_rows.h"

FOOTHILL_BEGIN_TARGET
namespace attention {

// A key is hidden from a row exactly if its score is this.
inline constexpr float kHiddenScore = -kInfinity;

// Returns e^x, but 0 below e^-80, since subnormal factors are slow on many CPUs.
FOOTHILL_LANE F32 decay(F32 x) {
  constexpr float kLeast = -80.0f;
  return select(x < kLeast, 0.0f, exp(max(kLeast, x)));
}

// Returns e^(score - reference), or kHiddenWeight.
FOOTHILL_LANE F32 weight_of(F32 score, F32 reference) {
  return select(score == kHiddenScore, kHiddenWeight, decay(score - reference));
}

// Serves one thread.
class Scorer {
 public:
  // `depth` is the number of terms in a dot product.
  Scorer(const Call& call, const Inputs& inputs, int64_t depth);

  float scale() const { return scale_; }

  // Returns the scores, kKeyBlock for each of the places. `queries` has a row for each place, and
  // `columns` a column for each of the keys. The result is valid until the next.
  Matrix score(const Sequence& sequence, Places places, Matrix queries, Range keys, Matrix columns);

 private:
  // Returns a mask's or a bias's values for these places and keys.
  Matrix read(const RowView& view, const Sequence& sequence, Places places, Range keys);

  int64_t depth_;
  float scale_;
  std::optional<RowView> hide_mask_;
  std::optional<RowView> bias_;
  RowMover mover_;
  Scratch scores_;
  Scratch terms_;
};

}  // namespace attention
FOOTHILL_END_TARGET
