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

// Applies the bias, the mask and the band, for one thread.
class Masker {
 public:
  Masker(const Call& call, const Inputs& inputs);

  // Turns scaled dot products into scores, in place: a row of kKeyBlock for each of the places, in
  // which those past `keys` become hidden.
  void apply(const Sequence& sequence, Places places, Range keys, Matrix scores);

 private:
  // Returns a mask's or a bias's values for these places and keys.
  Matrix read(const RowView& view, const Sequence& sequence, Places places, Range keys);

  std::optional<RowView> hide_mask_;
  std::optional<RowView> bias_;
  RowMover mover_;
  Scratch terms_;
};

}  // namespace attention
FOOTHILL_END_TARGET
