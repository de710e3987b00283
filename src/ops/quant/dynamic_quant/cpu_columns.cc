// Quantization with a scale per channel. A column block is measured from top to bottom, and then
// encoded.
#include <mutex>

#include "core/views.h"
#include "ops/quant/dynamic_quant/cpu_values.h"

FOOTHILL_BEGIN_TARGET
namespace dynamic_quant {
namespace {

// Quantizes column blocks, one at a time, for one task. Narrow rows are laid side by side,
// Plan::period of them at a time, so that they fill vectors; each column then has several bounds,
// and several copies of its scale.
class ColumnBlock {
 public:
  ColumnBlock(const Plan& plan, const Call& call)
      : plan_(plan), values_(plan.problem, call), quantizer_(quantizer_of(plan, call)) {}

  void start(int64_t block) {
    const int64_t width = plan_.problem.width;
    const int64_t per_matrix = ceil_div(width, plan_.tile);
    matrix_ = block / per_matrix;
    column_ = block % per_matrix * plan_.tile;
    columns_ = std::min(plan_.tile, width - column_);
    period_ = plan_.period * columns_;
    int32_t* const high = buffer_.get<int32_t>(2 * period_);
    keys_ = {high, high + period_};
    std::fill_n(keys_.high, period_, kLowestKey);
    std::fill_n(keys_.low, period_, kHighestKey);
  }

  void measure(int64_t first, int64_t last) {
    for_each_region(first, last, [&](int64_t /*begin*/, const Tile& tile) {
      include_columns(tile, period_, plan_.rule.symmetric, keys_);
    });
  }

  void include(const ColumnBlock& other) {
    for (int64_t i = 0; i < period_; ++i) include(i, other.keys_, i);
  }

  Fits fit() {
    for (int64_t i = period_ - 1; i >= columns_; --i) include(i - columns_, keys_, i);
    for (int64_t i = columns_; i < period_; ++i) include(i, keys_, i - columns_);
    const Fits fits = quantizer_.fit_slices(keys_, period_);
    quantizer_.record(matrix_ * plan_.problem.width + column_, columns_, fits);
    return fits;
  }

  void encode(int64_t first, int64_t last, const Fits& fits) {
    for_each_region(first, last, [&](int64_t begin, const Tile& tile) {
      fits.with_rescaling([&](auto rescaling) {
        quantizer_.y().map(begin, tile, period_, [=](F32 v, int64_t i, auto /*count*/) {
          return rescaling(v, [=](const float* values) { return load(values + i, Full()); });
        });
      });
    });
  }

 private:
  void include(int64_t to, Keys other, int64_t from) const {
    keys_.high[to] = std::max(keys_.high[to], other.high[from]);
    keys_.low[to] = std::min(keys_.low[to], other.low[from]);
  }

  // Calls visit(begin, tile) for tiles that cover the rows [first, last) of the column block.
  template <class Visitor>
  void for_each_region(int64_t first, int64_t last, const Visitor& visit) {
    const int64_t width = plan_.problem.width;
    const int64_t top = matrix_ * plan_.problem.height;
    const int64_t ahead = width * std::max(ceil_div(kPrefetchDistance, columns_), plan_.batch_rows);
    for_each_tile(top + first, top + last, plan_.batch_rows, [&](int64_t row, int64_t rows) {
      const TileRegion region{row, rows, column_, columns_};
      visit(region.begin(width), values_.get(region, ahead));
    });
  }

  const Plan& plan_;
  Values values_;
  RowQuantizer quantizer_;
  Buffer buffer_;
  int64_t matrix_ = 0;
  int64_t column_ = 0;
  int64_t columns_ = 0;
  int64_t period_ = 0;  // in elements
  Keys keys_{};
};

// Quantizes one column block with its rows divided among the tasks, for when there are too few
// blocks to go round.
void quantize_together(const Plan& plan, const Call& call, int64_t index) {
  const auto in_tasks = [&](const auto& work) {
    parallel_for(*call.executor, plan.split, [&](int64_t first, int64_t last) {
      ColumnBlock part(plan, call);
      part.start(index);
      work(part, first, last);
    });
  };
  ColumnBlock whole(plan, call);
  whole.start(index);
  std::mutex mutex;
  in_tasks([&](ColumnBlock& part, int64_t first, int64_t last) {
    part.measure(first, last);
    const std::lock_guard lock(mutex);
    whole.include(part);
  });
  const Fits fits = whole.fit();
  in_tasks([&](ColumnBlock& part, int64_t first, int64_t last) { part.encode(first, last, fits); });
}

void quantize_blocks(const Plan& plan, const Call& call) {
  const Problem& problem = plan.problem;
  if (plan.mode == Mode::kPerChannelSplitM) {
    const int64_t blocks = problem.batch * ceil_div(problem.width, plan.tile);
    for (int64_t index = 0; index < blocks; ++index) quantize_together(plan, call, index);
    return;
  }
  parallel_for(*call.executor, plan.split, [&](int64_t first, int64_t last) {
    ColumnBlock block(plan, call);
    for (int64_t index = first; index < last; ++index) {
      block.start(index);
      block.measure(0, problem.height);
      block.encode(0, problem.height, block.fit());
    }
  });
}

// Views [..., M, H] as [M, ..., H].
Tensor with_rows_first(Tensor tensor) {
  for (int axis = -2; axis > -tensor.rank(); --axis) tensor = transposed(tensor, axis - 1, axis);
  return tensor;
}

}  // namespace

void quantize_columns(const Plan& plan, const Call& call) {
  if (!plan.joined) return quantize_blocks(plan, call);
  Call joined = call;
  joined.inputs[kX] = {with_rows_first(call.input(kX))};
  joined.outputs[kY] = {with_rows_first(call.output(kY))};
  quantize_blocks(plan, joined);
}

}  // namespace dynamic_quant
FOOTHILL_END_TARGET
