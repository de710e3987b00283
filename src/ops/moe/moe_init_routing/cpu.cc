#include <optional>

#include "cpu/stages.h"
#include "ops/moe/moe_init_routing/plan.h"
#include "ops/quant/dynamic_quant/lanes.h"
#include "ops/quant/quantize/lanes.h"

FOOTHILL_BEGIN_TARGET
namespace moe_init_routing {
namespace {

using namespace ops::moe_init_routing;

// Makes rows of expanded_x. Each function returns the row's expanded_scale.
class Expander {
 public:
  Expander(const Problem& problem, const Call& call)
      : call_(call),
        width_(problem.width),
        x_(Reader::at_random(call.input(kX))),
        y_(call.output(kExpandedX)),
        quantizer_(call.output(kExpandedX), kTarget.encoding) {
    if (call.has(kScale)) scale_.emplace(call.input(kScale));
  }

  float clear(int64_t row) {
    y_.clear(row * width_, width_);
    return 0;
  }

  float copy(int64_t row, int64_t token) {
    y_.write<std::byte>(row * width_, width_,
                        [&](std::byte* y) { x_.gather(token * width_, width_, y); });
    return scale_ ? scale_->at<float>(token) : 0;
  }

  float quantize_statically(int64_t row, int64_t token) {
    const float scale = scale_->at<float>(0);
    const float offset = *call_.input(kOffset).data<float>();
    quantizer_.map(row * width_, read(token), width_,
                   [=](F32 x, int64_t, auto) { return tame(affine(x, scale, offset, false)); });
    return 0;
  }

  float quantize_dynamically(int64_t row, int64_t token, int64_t smoothing_row) {
    const Tile v = scale_ ? smooth(read(token), smoothing_row) : read(token);
    const float scale = first_lane(fit(bounds_of(v, /*symmetric=*/true).high, 0, kTarget).scale);
    quantizer_.divide_fitted(row * width_, v, scale, kNoOffset);
    return scale;
  }

 private:
  Tile read(int64_t token) { return {x_.read(token * width_, width_), x_.dtype(), width_}; }

  Tile smooth(const Tile& tile, int64_t smoothing_row) {
    const auto* factors = scale_->read<float>(smoothing_row * width_, width_);
    auto* v = buffer_.get<float>(width_);
    visit_floats(tile.data, tile.dtype, [&](const auto* x) {
      for_each_vector(width_, [=](int64_t i, auto count) {
        store(v + i, smoothed(load(x + i, count), load(factors + i, count)), count);
      });
    });
    return {v, DType::kFloat32, width_};
  }

  const Call& call_;
  int64_t width_;
  Reader x_;
  std::optional<Reader> scale_;
  Writer y_;
  Quantizer quantizer_;
  Buffer buffer_;
};

}  // namespace

void run(const Call& call) {
  const Problem problem(call);
  const Order order = sort_pairs(problem, call);
  parallel_for(*call.executor, split_of(problem, call), [&](int64_t row, int64_t last) {
    const Flat scales(call.output(kExpandedScale));
    Expander expander(problem, call);
    for (int bin = 0; row < last; ++row) {
      while (order.starts[bin + 1] <= row) ++bin;
      const int64_t token = order.pairs[row] / problem.slots;
      float& scale = scales.at<float>(row);
      if (bin >= problem.bins.active) {
        scale = expander.clear(row);
      } else if (problem.mode == RoutingQuantMode::kNone) {
        scale = expander.copy(row, token);
      } else if (problem.mode == RoutingQuantMode::kStatic) {
        scale = expander.quantize_statically(row, token);
      } else {
        scale = expander.quantize_dynamically(row, token, problem.smooths_by_expert ? bin : 0);
      }
    }
  });
}

}  // namespace moe_init_routing
FOOTHILL_END_TARGET
