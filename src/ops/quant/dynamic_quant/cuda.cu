#include "cuda/groups.cuh"
#include "cuda/row_quantizer.cuh"
#include "ops/quant/dynamic_quant/cuda_plan.h"

namespace foothill::ops::dynamic_quant {
namespace {

using namespace cuda;

struct Operands {
  Operands(const Call& call, Queue& queue)
      : x(queue.rows(call, kX)),
        smooth(queue.rows(call, kSmoothScales, Regularity::kDense)),
        y(queue.write(call.output(kY), Regularity::kRows)),
        scale(queue.write(call.output(kScale)).data<float>()),
        rule(scale_rule_of(call)) {
    if (!rule.symmetric) offset = queue.write(call.output(kOffset)).data<float>();
  }

  FOOTHILL_LANE void record(int64_t slice, Scaling scaling) const {
    scale[slice] = scaling.scale;
    if (offset != nullptr) offset[slice] = scaling.offset;
  }

  Rows x;
  Rows smooth;
  Rows y;
  float* scale;
  float* offset = nullptr;
  ScaleRule rule;
};

template <class Extent>
struct QuantizeRows : Operands {
  static constexpr int kVecSize = RowsPlan::kVecSize;
  static constexpr int kMostThreads = kLargestBlock;

  RowQuantizer quantizer;
  Groups experts;

  __device__ void operator()() const {
    const Fragment<kVecSize, Extent> fragment(quantizer.teams);
    auto v = x.dtype == DType::kBFloat16 ? read(fragment, DType::kBFloat16)
                                         : read(fragment, DType::kFloat16);
    quantizer.quantize<ScaleMethod::kDivide>(fragment, v, rule);
  }

  // With the dtype a constant, factors are widened one at a time, and all fits in registers.
  FOOTHILL_LANE auto read(const Fragment<kVecSize, Extent>& fragment, DType dtype) const {
    const auto load_vec = [&](const std::byte* row, int k) {
      return widen(load<Half, kVecSize>(row, fragment.column(k), fragment.extent(k)), dtype);
    };
    if (!smooth)
      return make_vec<kVecsPerThread>([&](int k) { return load_vec(x[fragment.row()], k); });
    const std::byte* factors = smooth[std::max<int64_t>(experts.group_of(fragment.row()), 0)];
    return make_vec<kVecsPerThread>([&](int k) {
      const auto values = load_vec(x[fragment.row()], k);
      const auto factor = load_vec(factors, k);
      return make_vec<kVecSize>([&](int i) { return smoothed(values[i], factor[i]); });
    });
  }
};

// Gives each thread its part of a column block: one vector of columns, in every few rows of a row
// block.
template <class Extent>
struct ColumnBlocks : Operands {
  static constexpr int kVecSize = ColumnsPlan::kVecSize;

  Problem problem;
  ColumnsPlan plan;
  GlobalBounds global_bounds;

  struct Place {
    int64_t matrix;
    int64_t top;
    int64_t bottom;  // at most `top` if the thread has nothing to do
    int64_t column;
  };

  FOOTHILL_LANE Place locate() const {
    const int lane = thread_in_block() % kWarp;
    int64_t matrix = thread_in_grid() / kWarp;
    const int64_t column =
        (plan.column_block_of.take(matrix) * plan.across + lane % plan.across) * kVecSize;
    const int64_t top = plan.row_block_of.take(matrix) * plan.block_rows;
    const bool idle = matrix >= problem.batch || column >= problem.width;
    return {matrix, top + lane / plan.across,
            idle ? 0 : std::min(top + plan.block_rows, problem.height), column};
  }

  // Calls visit(row of x, its smoothed values) for each of the thread's rows.
  template <class Visitor>
  FOOTHILL_LANE void walk(const Place& place, const Visitor& visit) const {
    const int step = kWarp / plan.across;
    const int64_t first = place.matrix * problem.height;
    for (int64_t top = place.top; top < place.bottom; top += kVecsPerThread * step) {
      const auto vecs = make_vec<kVecsPerThread>([&](int k) {
        const int64_t row = std::min(top + k * step, place.bottom - 1);
        return load<Half, kVecSize>(x[first + row], place.column,
                                    Extent(problem.width - place.column));
      });
      unrolled<kVecsPerThread>([&](int k) {
        const int64_t row = top + k * step;
        if (row >= place.bottom) return;
        auto v = widen(vecs[k], x.dtype);
        if (smooth) {
          const float factor = load_float(smooth.data, smooth.dtype, row);
          v = map(v, [=](float value) { return smoothed(value, factor); });
        }
        visit(first + row, v);
      });
    }
  }
};

template <class Extent>
struct MeasureColumns : ColumnBlocks<Extent> {
  __device__ void operator()() const {
    constexpr int kVecSize = ColumnsPlan::kVecSize;
    const auto place = this->locate();
    const int across = this->plan.across;
    const int64_t width = this->problem.width;
    Vec<Bounds, kVecSize> bounds{};
    this->walk(place, [&](int64_t /*row*/, const Vec<float, kVecSize>& v) {
      unrolled<kVecSize>([&](int i) { bounds[i].include(bounds_of(v[i], this->rule.symmetric)); });
    });
    const bool reports = thread_in_block() % kWarp < across && place.top < place.bottom;
    unrolled<kVecSize>([&](int i) {
      const Bounds of_rows = across_lanes(bounds[i], across, kWarp);
      if (reports && place.column + i < width) {
        this->global_bounds.include(place.matrix * width + place.column + i, of_rows);
      }
    });
  }
};

template <class Extent>
struct EncodeColumns : ColumnBlocks<Extent> {
  __device__ void operator()() const {
    constexpr int kVecSize = ColumnsPlan::kVecSize;
    const auto place = this->locate();
    if (place.top >= place.bottom) return;
    const int64_t left = this->problem.width - place.column;
    const auto scalings = make_vec<kVecSize>([&](int i) {
      const int64_t slice = place.matrix * this->problem.width + place.column + (i < left ? i : 0);
      const Bounds bounds = this->global_bounds[slice];
      const Scaling scaling = fit(bounds.high, bounds.low, this->rule);
      if (place.top == 0) this->record(slice, scaling);
      return scaling;
    });
    this->walk(place, [&](int64_t row, const Vec<float, kVecSize>& v) {
      const auto t = make_vec<kVecSize>(
          [&](int i) { return rescale(v[i], scalings[i].scale, scalings[i].offset); });
      store_codes<Extent>(this->y[row], place.column, left, t, this->rule.encoding);
    });
  }
};

void quantize_rows(const Call& call, Queue& queue) {
  const RowsPlan plan(call);
  const Operands operands(call, queue);
  const RowQuantizer quantizer{plan.teams, operands.y, operands.scale, operands.offset};
  const Groups experts(queue, experts_of(call), plan.teams.rows);
  visit_extent(plan.aligned, [&]<class Extent>(Extent) {
    launch_quantizer(queue, QuantizeRows<Extent>{operands, quantizer, experts}, plan.twice,
                     plan.one_slice);
  });
}

void quantize_columns(const Call& call, Queue& queue) {
  const ColumnsPlan plan(call);
  const Operands operands(call, queue);
  const GlobalBounds global_bounds(queue, call.output(kScale).size());
  visit_extent(plan.aligned, [&]<class Extent>(Extent) {
    const ColumnBlocks<Extent> blocks{operands, problem_of(call), plan, global_bounds};
    launch(queue, plan.grid, MeasureColumns<Extent>{blocks});
    launch(queue, plan.grid, EncodeColumns<Extent>{blocks});
  });
}

}  // namespace

void run_on_cuda(const Call& call, cuda::Queue& queue) {
  if (call.input(kX).size() == 0) {
    for (const Operand& output : call.outputs) {
      for (const Tensor& tensor : output) queue.clear(queue.write(tensor));
    }
  } else if (call.attr<Granularity>(kQuantMode) == Granularity::kPerChannel) {
    quantize_columns(call, queue);
  } else {
    quantize_rows(call, queue);
  }
}

}  // namespace foothill::ops::dynamic_quant
