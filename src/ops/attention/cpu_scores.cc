#include "ops/attention/cpu_scores.h"

FOOTHILL_BEGIN_TARGET
namespace attention {
namespace {

// Replaces each score by combine(score, term).
template <class Combine>
FOOTHILL_LOOP void combine_terms(Matrix scores, Matrix terms, int64_t rows, int64_t columns,
                                 Combine combine) {
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; j += kLanes) {
      float* score = scores.row(i) + j;
      store(score, combine(load(score, Full()), load(terms.row(i) + j, Full())), Full());
    }
  }
}

}  // namespace

Masker::Masker(const Call& call, const Inputs& inputs) {
  if (call.has(inputs.hide_mask)) hide_mask_ = RowView::by_head(call.input(inputs.hide_mask));
  if (call.has(inputs.bias)) bias_ = RowView::by_head(call.input(inputs.bias));
}

Matrix Masker::read(const RowView& view, const Sequence& sequence, Places places, Range keys) {
  std::array<Place, kTileRows> within;
  for (std::size_t i = 0; i < places.size(); ++i)
    within[i] = {sequence.index, places[i].token - sequence.queries.begin, places[i].head};
  const Matrix terms = terms_.matrix(std::ssize(places), kKeyBlock);
  mover_.widen(view.columns(keys.begin, keys.size()), {within.data(), places.size()}, terms);
  return terms;
}

void Masker::apply(const Sequence& sequence, Places places, Range keys, Matrix scores) {
  const int64_t rows = std::ssize(places);
  if (bias_) {
    combine_terms(
        scores, read(*bias_, sequence, places, keys), rows, keys.size(),
        [](F32 score, F32 bias) { return select(bias == kHiddenScore, bias, score + bias); });
  }
  if (hide_mask_) {
    combine_terms(scores, read(*hide_mask_, sequence, places, keys), rows, keys.size(),
                  [](F32 score, F32 hide) { return select(hide == 0.0f, score, kHiddenScore); });
  }
  for (int64_t i = 0; i < rows; ++i) {
    const int64_t query = places[i].token - sequence.queries.begin;
    const Range band = sequence.keys_of({query, query + 1});
    const auto column = [&](int64_t key) {
      return scores.row(i) + (std::clamp(key, keys.begin, keys.end) - keys.begin);
    };
    std::fill(scores.row(i), column(band.begin), kHiddenScore);
    std::fill(column(band.end), scores.row(i) + kKeyBlock, kHiddenScore);
  }
}

}  // namespace attention
FOOTHILL_END_TARGET
