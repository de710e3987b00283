// A scale per channel. A strip of columns is measured from top to bottom, and then encoded.
#include <mutex>

#include "core/views.h"
#include "ops/quant/dynamic_quant/cpu_slices.h"

FOOTHILL_BEGIN_TARGET
namespace dynamic_quant {
namespace {

// One task's way through strips. Narrow rows are laid side by side, a lap of them at a time, so
// that they fill vectors; each column then has several bounds, and several copies of its scale.
class Strip {
 public:
  Strip(const Plan& plan, const Call& call)
      : plan_(plan),
        values_(plan.problem, call),
        scales_(plan, call),
        y_(call.output(kY), plan.target.encoding) {}

  void start(int64_t strip) {
    const int64_t width = plan_.problem.width;
    const int64_t per_matrix = ceil_div(width, plan_.tile);
    matrix_ = strip / per_matrix;
    column_ = strip % per_matrix * plan_.tile;
    columns_ = std::min(plan_.tile, width - column_);
    lap_ = plan_.lap * columns_;
    int32_t* const high = buffer_.get<int32_t>(2 * lap_);
    keys_ = {high, high + lap_};
    std::fill_n(keys_.high, lap_, kLowestKey);
    std::fill_n(keys_.low, lap_, kHighestKey);
  }

  void measure(int64_t first, int64_t last) {
    for_each_patch(first, last, [&](int64_t /*begin*/, const Tile& tile) {
      include_columns(tile, lap_, plan_.target.symmetric, keys_);
    });
  }

  void include(const Strip& other) {
    for (int64_t i = 0; i < lap_; ++i) include(i, other.keys_, i);
  }

  Fits fit() {
    for (int64_t i = lap_ - 1; i >= columns_; --i) include(i - columns_, keys_, i);
    for (int64_t i = columns_; i < lap_; ++i) include(i, keys_, i - columns_);
    const Fits fits = scales_.fit_slices(keys_, lap_);
    scales_.record(matrix_ * plan_.problem.width + column_, columns_, fits);
    return fits;
  }

  void encode(int64_t first, int64_t last, const Fits& fits) {
    for_each_patch(first, last, [&](int64_t begin, const Tile& tile) {
      fits.with_rescaling([&](auto rescaling) {
        y_.map(begin, tile, lap_, [=](F32 v, int64_t i, auto /*count*/) {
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

  // Calls visit(begin, tile) on some rows of the strip.
  template <class Visitor>
  void for_each_patch(int64_t first, int64_t last, const Visitor& visit) {
    const int64_t width = plan_.problem.width;
    const int64_t top = matrix_ * plan_.problem.height;
    const int64_t ahead = width * std::max(ceil_div(kPrefetchDistance, columns_), plan_.bundle);
    for_each_tile(top + first, top + last, plan_.bundle, [&](int64_t row, int64_t rows) {
      const Patch patch{row, rows, column_, columns_};
      visit(patch.begin(width), values_.get(patch, ahead));
    });
  }

  const Plan& plan_;
  Values values_;
  Scales scales_;
  Quantizer y_;
  Buffer buffer_;
  int64_t matrix_ = 0;
  int64_t column_ = 0;
  int64_t columns_ = 0;
  int64_t lap_ = 0;  // in elements
  Keys keys_{};
};

// Too few strips to go round: the tasks share the rows of each.
void quantize_together(const Plan& plan, const Call& call, int64_t index) {
  const auto in_tasks = [&](const auto& work) {
    parallel_for(*call.executor, plan.split, [&](int64_t first, int64_t last) {
      Strip part(plan, call);
      part.start(index);
      work(part, first, last);
    });
  };
  Strip whole(plan, call);
  whole.start(index);
  std::mutex mutex;
  in_tasks([&](Strip& part, int64_t first, int64_t last) {
    part.measure(first, last);
    const std::lock_guard lock(mutex);
    whole.include(part);
  });
  const Fits fits = whole.fit();
  in_tasks([&](Strip& part, int64_t first, int64_t last) { part.encode(first, last, fits); });
}

void quantize_strips(const Plan& plan, const Call& call) {
  const Problem& problem = plan.problem;
  if (plan.mode == Mode::kPerChannelSplitM) {
    const int64_t strips = problem.batch * ceil_div(problem.width, plan.tile);
    for (int64_t index = 0; index < strips; ++index) quantize_together(plan, call, index);
    return;
  }
  parallel_for(*call.executor, plan.split, [&](int64_t first, int64_t last) {
    Strip strip(plan, call);
    for (int64_t index = first; index < last; ++index) {
      strip.start(index);
      strip.measure(0, problem.height);
      strip.encode(0, problem.height, strip.fit());
    }
  });
}

// [..., M, H] as [M, ..., H].
Tensor with_rows_first(Tensor tensor) {
  for (int axis = -2; axis > -tensor.rank(); --axis) tensor = transposed(tensor, axis - 1, axis);
  return tensor;
}

}  // namespace

void quantize_columns(const Plan& plan, const Call& call) {
  if (!plan.joined) return quantize_strips(plan, call);
  Call joined = call;
  joined.inputs[kX] = {with_rows_first(call.input(kX))};
  joined.outputs[kY] = {with_rows_first(call.output(kY))};
  quantize_strips(plan, joined);
}

}  // namespace dynamic_quant
FOOTHILL_END_TARGET
