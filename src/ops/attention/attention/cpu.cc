// For each block of keys, a tile computes its scores, turns them into weights by the online
// softmax, and adds the weighted values to its sums.
#include "ops/attention/attention/cpu_softmax.h"
#include "ops/attention/attention/plan.h"
#include "ops/attention/cpu_blocks.h"
#include "ops/attention/deal.h"

FOOTHILL_BEGIN_TARGET
namespace attention {
namespace {

std::optional<RowView> view_of(const Call& call, int input, RowView (*view)(const Tensor&)) {
  return call.has(input) ? std::optional(view(call.input(input))) : std::nullopt;
}

// Computes one tile after another, on one thread.
class TileWorker {
 public:
  TileWorker(const Call& call, const Plan& plan)
      : call_(call),
        plan_(plan),
        groups_(call),
        locator_(call, call.input_if_any(kBlockTable)),
        query_(RowView::by_token(call.input(kQuery))),
        key_(RowView::by_token(call.input(kKey))),
        value_(RowView::by_token(call.input(kValue))),
        query_rope_(view_of(call, kQueryRope, RowView::by_token)),
        key_rope_(view_of(call, kKeyRope, RowView::by_token)),
        y_(RowView::by_token(call.output(kY))),
        lse_(RowView::by_head(call.output(kLse), call.has(kCuSeqlensQ))),
        depth_(query_.width() + (query_rope_ ? query_rope_->width() : 0)),
        scale_(scale_of(call, depth_)),
        masker_(call, kInputs) {}

  void operator()(int64_t index) {
    const QueryTile& tile = plan_.tiles[index];
    const Sequence& sequence = plan_.sequences[tile.sequence];
    start(sequence, tile);
    const Range used = groups_.rows_of({0, sequence.queries.length}, tile.rows);
    if (used.size() > 0) attend_to(sequence.keys_of(groups_.tokens_of(used)), sequence, tile);
    finish(tile);
  }

 private:
  // Numbers the rows of a tile, key head by key head.
  static Range slots_of(const QueryTile& tile, int64_t head, Range rows) {
    const int64_t first = (head - tile.key_heads.begin) * tile.rows.size() - tile.rows.begin;
    return {first + rows.begin, first + rows.end};
  }

  Places places_of(Range slots) const { return {&places_[slots.begin], &places_[0] + slots.end}; }

  void start(const Sequence& sequence, const QueryTile& tile) {
    const Range all{0, tile.key_heads.size() * tile.rows.size()};
    for (int64_t head = tile.key_heads.begin; head < tile.key_heads.end; ++head) {
      groups_.locate(sequence.queries, head, tile.rows,
                     &places_[slots_of(tile, head, tile.rows).begin]);
    }
    queries_ = query_scratch_.matrix(all.size(), depth_ + kPadding);
    mover_.widen(query_, places_of(all), queries_);
    scale_channels(kKeyScale, tile, queries_);  // q * (scale * k) is (q * scale) * k
    if (query_rope_) mover_.widen(*query_rope_, places_of(all), queries_.from(0, query_.width()));
    sums_ = sum_scratch_.zeros(all.size(), value_.width());

    const Matrix sinks = spare_scratch_.matrix(all.size(), 1);
    if (const auto view = view_of(call_, kSinks, RowView::per_head))
      mover_.widen(*view, places_of(all), sinks);
    for (int64_t i = 0; i < all.size(); ++i) {
      const bool used = places_[i].token < sequence.queries.begin + sequence.queries.length;
      softmax_.start(i, used && call_.has(kSinks) ? *sinks.row(i) : kHiddenScore);
    }
  }

  // Goes through the blocks that hold these keys, and through the tile's key heads within each.
  void attend_to(Range keys, const Sequence& sequence, const QueryTile& tile) {
    if (keys.size() == 0) return;
    std::array<Place, kKeyBlock> places;
    for (int64_t first = keys.begin - keys.begin % kKeyBlock; first < keys.end;
         first += kKeyBlock) {
      const Range block{first, std::min(first + kKeyBlock, keys.end)};
      const Range rows = groups_.rows_of(sequence.queries_of(block), tile.rows);
      if (rows.size() == 0) continue;
      for (int64_t head = tile.key_heads.begin; head < tile.key_heads.end; ++head) {
        const Places these = locator_.locate(sequence, head, block, places.data());
        Place next = these[0];
        if (head + 1 < tile.key_heads.end) {
          ++next.head;
        } else if (block.end < keys.end) {
          locator_.locate(sequence, tile.key_heads.begin, {block.end, block.end + 1}, &next);
        }
        add_block(sequence, slots_of(tile, head, rows), block, these, next);
      }
    }
  }

  void add_block(const Sequence& sequence, Range slots, Range keys, Places places, Place next) {
    const Matrix scores = score_scratch_.matrix(slots.size(), kKeyBlock);
    const Matrix queries = queries_.from(slots.begin);
    multiplier_.multiply_transposed(scores, queries, slots.size(), {key_, places, &next},
                                    {.resumes = false, .scale = key_rope_ ? 1.0f : scale_});
    if (key_rope_) {
      multiplier_.multiply_transposed(scores, queries.from(0, key_.width()), slots.size(),
                                      {*key_rope_, places, &next},
                                      {.resumes = true, .scale = scale_});
    }
    masker_.apply(sequence, places_of(slots), keys, scores);
    const bool any_hidden = softmax_.absorb(slots, scores);
    multiplier_.accumulate(sums_.from(slots.begin), softmax_.keep(), scores, slots.size(),
                           {value_, places, &next}, any_hidden);
  }

  void finish(const QueryTile& tile) {
    const Range all{0, tile.key_heads.size() * tile.rows.size()};
    scale_channels(kValueScale, tile, sums_);
    const bool split = call_.attr<bool>(kSplitLse);
    const Matrix statistics = spare_scratch_.zeros(all.size(), 2);
    for (int64_t i = 0; i < all.size(); ++i) {
      const OnlineSoftmax::Statistics row = softmax_.statistics(i);
      statistics.row(i)[0] = split ? row.max : row.lse();
      statistics.row(i)[1] = row.sum;
      const F32 sum = row.sum;
      for (int64_t j = 0; j < value_.width(); j += kLanes) {
        float* y = sums_.row(i) + j;
        store(y, select(sum == 0.0f, 0.0f, load(y, Full()) / sum), Full());
      }
    }
    mover_.narrow(y_, places_of(all), sums_);
    mover_.narrow(lse_, places_of(all), statistics);
  }

  // Multiplies each row by its key head's scales, if the input is there.
  void scale_channels(int input, const QueryTile& tile, Matrix rows) {
    const std::optional<RowView> view = view_of(call_, input, RowView::per_head);
    if (!view) return;
    const Matrix scales = spare_scratch_.matrix(1, view->width());
    for (int64_t head = tile.key_heads.begin; head < tile.key_heads.end; ++head) {
      mover_.widen(*view, std::array{Place{0, 0, head}}, scales);
      const Range slots = slots_of(tile, head, tile.rows);
      for (int64_t i = slots.begin; i < slots.end; ++i) {
        for (int64_t j = 0; j < view->width(); j += kLanes) {
          float* value = rows.row(i) + j;
          store(value, load(value, Full()) * load(scales.data + j, Full()), Full());
        }
      }
    }
  }

  OnlineSoftmax softmax_;
  const Call& call_;
  const Plan& plan_;
  Grouping groups_;
  KeyLocator locator_;
  RowView query_, key_, value_;
  std::optional<RowView> query_rope_, key_rope_;
  RowView y_, lse_;
  int64_t depth_;
  float scale_;
  Masker masker_;
  RowMover mover_;
  BlockMultiplier multiplier_;
  std::array<Place, kTileRows> places_;
  Scratch query_scratch_, sum_scratch_, score_scratch_, spare_scratch_;
  Matrix queries_, sums_;
};

}  // namespace

void run(const Call& call) {
  const Plan plan(call);
  deal(*call.executor, std::ssize(plan.tiles), plan.cost, [&] { return TileWorker(call, plan); });
}

}  // namespace attention
FOOTHILL_END_TARGET
