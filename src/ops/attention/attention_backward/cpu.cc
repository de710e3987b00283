// The weights are computed again from lse, a tile of rows against a block of keys at a time. One
// thread owns a key head of a sequence, so it adds to that head's gradients in one fixed order.
#include "ops/attention/attention_backward/plan.h"
#include "ops/attention/cpu_blocks.h"
#include "ops/attention/cpu_scores.h"
#include "ops/attention/deal.h"

FOOTHILL_BEGIN_TARGET
namespace attention_backward {
namespace {

using namespace ops::attention_backward;
using attention::BlockMultiplier, attention::RowMover, attention::RowView, attention::Masker;
using attention::Grouping, attention::KeyLocator, attention::Place, attention::Places;
using attention::kHiddenScore, attention::kHiddenWeight;
using attention::kKeyBlock, attention::kTileRows, attention::Range, attention::Sequence;
using attention::LeftFactor, attention::Matrix, attention::Scratch;

// Computes the gradients of one key head of a sequence after another, on one thread.
class HeadWorker {
 public:
  HeadWorker(const Call& call, std::span<const Sequence> sequences)
      : sequences_(sequences),
        groups_(call),
        locator_(call, nullptr),
        query_(RowView::by_token(call.input(kQuery))),
        key_(RowView::by_token(call.input(kKey))),
        value_(RowView::by_token(call.input(kValue))),
        y_(RowView::by_token(call.input(kY))),
        lse_(RowView::by_head(call.input(kLse), call.has(kCuSeqlensQ))),
        dy_(RowView::by_token(call.input(kDy))),
        dquery_(RowView::by_token(call.output(kDquery))),
        dkey_(RowView::by_token(call.output(kDkey))),
        dvalue_(RowView::by_token(call.output(kDvalue))),
        scale_(attention::scale_of(call, query_.width())),
        masker_(call, kInputs) {}

  void operator()(int64_t index) {
    const Sequence& sequence = sequences_[index / groups_.key_heads];
    const int64_t head = index % groups_.key_heads;
    dkeys_ = dkey_scratch_.zeros(sequence.keys.extent, key_.width());
    dvalues_ = dvalue_scratch_.zeros(sequence.keys.extent, value_.width());
    const int64_t rows = sequence.queries.extent * groups_.size;
    cpu::for_each_tile(0, rows, kTileRows, [&](int64_t first, int64_t count) {
      add_tile(sequence, head, {first, first + count});
    });
    cpu::for_each_tile(0, sequence.keys.extent, kKeyBlock, [&](int64_t first, int64_t count) {
      const Places places = locator_.locate(sequence, head, {first, first + count}, keys_.data());
      mover_.narrow(dkey_, places, dkeys_.from(first));
      mover_.narrow(dvalue_, places, dvalues_.from(first));
    });
  }

 private:
  Matrix read(const RowView& view, Places places, Scratch& scratch) {
    const Matrix rows = scratch.matrix(std::ssize(places), view.width());
    mover_.widen(view, places, rows);
    return rows;
  }

  void add_tile(const Sequence& sequence, int64_t head, Range rows) {
    const Places places = groups_.locate(sequence.queries, head, rows, rows_.data());
    queries_ = read(query_, places, query_scratch_);
    dys_ = read(dy_, places, dy_scratch_);
    statistics_ = read(lse_, places, lse_scratch_);
    const Matrix ys = read(y_, places, y_scratch_);
    for (int64_t i = 0; i < rows.size(); ++i) {
      // It is summed as dy @ value.T will be, so that the two cancel if a row sees a single key.
      deltas_[i] = 0;
      for (int64_t j = 0; j < y_.width(); ++j)
        deltas_[i] = first_lane(fma(dys_.row(i)[j], ys.row(i)[j], F32(deltas_[i])));
    }
    dqueries_ = dquery_scratch_.zeros(rows.size(), query_.width());

    const Range used = groups_.rows_of({0, sequence.queries.length}, rows);
    const Range keys = used.size() > 0 ? sequence.keys_of(groups_.tokens_of(used)) : Range{0, 0};
    for (int64_t first = keys.begin - keys.begin % kKeyBlock; first < keys.end;
         first += kKeyBlock) {
      const Range block{first, std::min(first + kKeyBlock, keys.end)};
      const Range seeing = groups_.rows_of(sequence.queries_of(block), rows);
      if (seeing.size() == 0) continue;
      add_block(sequence, {seeing.begin - rows.begin, seeing.end - rows.begin}, block,
                locator_.locate(sequence, head, block, keys_.data()));
    }
    mover_.narrow(dquery_, places, dqueries_);
  }

  // `slots` are rows of the tile, and `places` those of the keys.
  void add_block(const Sequence& sequence, Range slots, Range keys, Places places) {
    const int64_t rows = slots.size(), n = keys.size();
    const Matrix queries = queries_.from(slots.begin), dys = dys_.from(slots.begin);
    const Matrix p = p_scratch_.matrix(rows, kKeyBlock), ds = ds_scratch_.matrix(rows, kKeyBlock);
    multiplier_.multiply_transposed(p, queries, rows, {key_, places}, {false, scale_});
    masker_.apply(sequence, Places(rows_).subspan(slots.begin, rows), keys, p);
    multiplier_.multiply_transposed(ds, dys, rows, {value_, places}, {false, 1});
    const bool any_hidden = differentiate(slots, n, p, ds);

    accumulate(dvalues_.from(keys.begin), nullptr,
               {LeftFactor::transposed(p), dys, n, rows, value_.width()}, any_hidden);
    accumulate(dkeys_.from(keys.begin), nullptr,
               {LeftFactor::transposed(ds), queries, n, rows, key_.width()}, any_hidden);
    multiplier_.accumulate(dqueries_.from(slots.begin), nullptr, ds, rows, {key_, places},
                           any_hidden);
  }

  // Turns scores into the weights p, and dy @ value.T into ds. Says whether any key is hidden.
  // Adding zero turns -0 into +0, so that a visible key's entry is never kHiddenWeight.
  bool differentiate(Range slots, int64_t keys, Matrix p, Matrix ds) const {
    const F32 scale = scale_;
    F32 least = 0.0f;
    for (int64_t i = 0; i < slots.size(); ++i) {
      const float* statistics = statistics_.row(slots.begin + i);
      const F32 reference = statistics[0], delta = deltas_[slots.begin + i];
      const F32 share = lse_.width() == 2 ? 1 / statistics[1] : 1.0f;
      for (int64_t j = 0; j < keys; j += kLanes) {
        const F32 score = load(p.row(i) + j, Full());
        const F32 weight = attention::decay(score - reference) * share;
        const F32 slope = weight * (load(ds.row(i) + j, Full()) - delta) * scale;
        const Mask hidden = score == kHiddenScore;
        store(p.row(i) + j, select(hidden, kHiddenWeight, weight + 0.0f), Full());
        store(ds.row(i) + j, select(hidden, kHiddenWeight, slope + 0.0f), Full());
        least = min(score, least);
      }
    }
    return any(least == kHiddenScore);
  }

  std::span<const Sequence> sequences_;
  Grouping groups_;
  KeyLocator locator_;
  RowView query_, key_, value_, y_, lse_, dy_, dquery_, dkey_, dvalue_;
  float scale_;
  Masker masker_;
  RowMover mover_;
  BlockMultiplier multiplier_;
  std::array<Place, kTileRows> rows_;
  std::array<Place, kKeyBlock> keys_;
  std::array<float, kTileRows> deltas_;  // sum(dy * y) of each row
  Scratch query_scratch_, dy_scratch_, lse_scratch_, p_scratch_, ds_scratch_, y_scratch_;
  Scratch dquery_scratch_, dkey_scratch_, dvalue_scratch_;
  Matrix queries_, dys_, statistics_, dqueries_;  // of the tile
  Matrix dkeys_, dvalues_;                        // of the whole key head
};

}  // namespace

void run(const Call& call) {
  if (call.shape(kQuery).size() == 0 && call.shape(kKey).size() == 0) return;
  const std::vector<Sequence> sequences = sequences_of(call, kInputs);
  const Grouping groups(call);
  const int64_t width = call.shape(kKey)[-1] + call.shape(kValue)[-1];
  double cost = 0;
  for (const Sequence& each : sequences)
    cost += attention::cost_of(each.queries.length * groups.size, each.keys.length, 2 * width);
  attention::deal(*call.executor, std::ssize(sequences) * groups.key_heads,
                  cost * static_cast<double>(groups.key_heads),
                  [&] { return HeadWorker(call, sequences); });
}

}  // namespace attention_backward
FOOTHILL_END_TARGET
