#include <optional>

#include "cpu/block_quantizer.h"
#include "cpu/row_quantizer.h"
#include "ops/moe/moe_init_routing/plan.h"

FOOTHILL_BEGIN_TARGET
namespace moe_init_routing {
namespace {

using namespace ops::moe_init_routing;

// Makes rows of expanded_x, each with its expanded_scale.
class Expander {
 public:
  Expander(const Problem& problem, const Call& call)
      : call_(call),
        width_(problem.width),
        y_width_(problem.y_width),
        scale_width_(problem.scale_width),
        x_(Reader::at_random(call.input(kX))),
        y_(call.output(kExpandedX)),
        expanded_scale_(call.output(kExpandedScale)),
        quantizer_(ScaleRule({format_of(problem.mode)}), ScaleMethod::kDivide,
                   call.output(kExpandedX), call.output(kExpandedScale), nullptr, width_) {
    if (call.has(kScale)) scale_.emplace(call.input(kScale));
    if (is_mx(problem.mode)) {
      blocks_.emplace(problem.blocks(), problem.block_rule(x_.dtype()), call.output(kExpandedX),
                      call.output(kExpandedScale));
    }
  }

  void clear(int64_t row) {
    y_.clear(row * y_width_, y_width_);
    expanded_scale_.clear(row * scale_width_, scale_width_);
  }

  void copy(int64_t row, int64_t token) {
    y_.write<std::byte>(row * width_, width_,
                        [&](std::byte* y) { x_.gather(token * width_, width_, y); });
    if (expanded_scale_.dtype() == DType::kFloat32) {
      expanded_scale_.at<float>(row) = scale_ ? scale_->at<float>(token) : 0;
    } else {
      const void* bytes = scale_->read(token * scale_width_, scale_width_);
      expanded_scale_.scatter(row * scale_width_, scale_width_, bytes);
    }
  }

  void quantize_statically(int64_t row, int64_t token) {
    const float scale = scale_->at<float>(0);
    const float offset = *call_.input(kOffset).data<float>();
    quantizer_.y().map(row * width_, read(token), width_, [=](F32 x, int64_t, auto) {
      return sanitize(affine(x, scale, offset, false));
    });
    expanded_scale_.at<float>(row) = 0;
  }

  void quantize_dynamically(int64_t row, int64_t token, int64_t smoothing_row) {
    const Tile v = scale_ ? smooth(read(token), smoothing_row) : read(token);
    quantizer_.quantize_row(
        row, width_, [&](int64_t, int64_t) { return v; },
        [](const Tile& tile) { return bounds_of(tile, /*symmetric=*/true); });
  }

  void quantize_blocks(int64_t row, int64_t token) {
    for_each_tile(0, width_, kTile,
                  [&](int64_t column, int64_t n) { blocks_->quantize(row, column, n, x_, token); });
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
  int64_t y_width_;
  int64_t scale_width_;
  Reader x_;
  std::optional<Reader> scale_;
  Writer y_;
  Flat expanded_scale_;
  RowQuantizer quantizer_;
  std::optional<BlockQuantizer> blocks_;
  Buffer buffer_;
};

}  // namespace

void run(const Call& call) {
  const Problem problem(call);
  const Order order = sort_pairs(problem, call);
  parallel_for(*call.executor, split_of(problem, call), [&](int64_t row, int64_t last) {
    Expander expander(problem, call);
    for (int bin = 0; row < last; ++row) {
      while (order.starts[bin + 1] <= row) ++bin;
      const int64_t token = order.pairs[row] / problem.slots;
      if (bin >= problem.bins.active) {
        expander.clear(row);
      } else if (problem.mode == RoutingQuantMode::kNone) {
        expander.copy(row, token);
      } else if (problem.mode == RoutingQuantMode::kStatic) {
        expander.quantize_statically(row, token);
      } else if (is_mx(problem.mode)) {
        expander.quantize_blocks(row, token);
      } else {
        expander.quantize_dynamically(row, token, problem.smooths_by_expert ? bin : 0);
      }
    }
  });
}

}  // namespace moe_init_routing
FOOTHILL_END_TARGET
