// A thread decodes, activates and holds its fragment of a row of y, until the team has a scale.
#include "cuda/groups.cuh"
#include "cuda/row_quantizer.cuh"
#include "ops/quant/dequant_swiglu_quant/cuda_plan.h"
#include "ops/quant/dequant_swiglu_quant/lanes.h"

namespace foothill::ops::dequant_swiglu_quant {
namespace {

using namespace cuda;

constexpr int kVecSize = CudaPlan::kVecSize;
using Floats = Vec<float, kVecSize>;

// Holds x, and the parameters that dequantize it.
struct Source {
  Source(const Call& call, Queue& queue) : x(queue.rows(call, kX)) {
    if (x.dtype != DType::kInt32) return;
    weight_scale = queue.rows(call, kWeightScale, Regularity::kDense);
    activation_scale = queue.rows(call, kActivationScale, Regularity::kDense);
    bias = queue.rows(call, kBias, Regularity::kDense);
  }

  // Decodes a vector from each of two places in x. Both loads start before either is needed.
  template <class Extent>
  FOOTHILL_LANE Vec<Floats, 2> decode(Vec<Pairing::Place, 2> places, Vec<Extent, 2> extents,
                                      int64_t group) const {
    const auto read = [&]<class T>(T) {
      return make_vec<2>(
          [&](int j) { return load<T, kVecSize>(x[places[j].row], places[j].column, extents[j]); });
    };
    if (x.dtype != DType::kInt32) {
      return map(read(Half()), [&](const auto& vec) { return widen(vec, x.dtype); });
    }
    auto sums = read(int32_t());
    const bool integer_bias = bias && bias.dtype == DType::kInt32;
    if (integer_bias) {
      unrolled<2>([&](int j) {
        const auto b = load<int32_t, kVecSize>(bias[group], places[j].column, extents[j]);
        unrolled<kVecSize>([&](int i) { sums[j][i] = wrapping_add(sums[j][i], b[i]); });
      });
    }
    auto d = make_vec<2>([&](int j) {
      const auto of_columns =
          load<float, kVecSize>(weight_scale[group], places[j].column, extents[j]);
      const float of_row =
          activation_scale ? load_float(activation_scale.data, DType::kFloat32, places[j].row) : 1;
      return make_vec<kVecSize>(
          [&](int i) { return dequantize(sums[j][i], of_columns[i], of_row); });
    });
    if (bias && !integer_bias) {
      unrolled<2>([&](int j) {
        const auto b = load_floats<kVecSize>(bias[group], bias.dtype, places[j].column, extents[j]);
        unrolled<kVecSize>([&](int i) { d[j][i] = d[j][i] + b[i]; });
      });
    }
    return d;
  }

  Rows x;
  Rows weight_scale;
  Rows activation_scale;
  Rows bias;
};

FOOTHILL_LANE Floats activate(const Floats& gate, const Floats& partner, Activation activation) {
  const auto apply = [&]<Activation::Kind kKind>() {
    return make_vec<kVecSize>([&](int i) {
      return glu<kKind>(swish<kKind>(gate[i], activation).value(), partner[i], activation);
    });
  };
  using enum Activation::Kind;
  if (activation.kind == kPlain) return apply.template operator()<kPlain>();
  if (activation.kind == kClamped) return apply.template operator()<kClamped>();
  return apply.template operator()<kCapped>();
}

template <class Extent>
struct Kernel {
  static constexpr int kMostThreads = CudaPlan::kLargestGeneralTeam;

  Problem problem;
  Source source;
  Groups groups;
  Columns quant_scale;
  Columns quant_offset;
  RowQuantizer quantizer;

  __device__ void operator()() const {
    const Fragment<kVecSize, Extent> fragment(quantizer.teams);
    const int64_t group = groups.group_of(fragment.row());
    typename Fragment<kVecSize, Extent>::Values t{};  // a row of no group stays zero
    if (group != kNoGroup) {
      unrolled<kVecsPerThread>([&](int k) {
        t[k] = compute(fragment.row(), group, fragment.column(k), fragment.left(k));
      });
    }
    if (!problem.dynamic) {
      if (fragment.leads_row()) quantizer.scale[fragment.row()] = 0;
    } else if (!quantizer.rescale_by_range<ScaleMethod::kMultiply>(fragment, t,
                                                                   ScaleRule(problem.encoding))) {
      return;
    }
    fragment.store(quantizer.y, t, problem.encoding);
  }

  // Returns a vector of y, smoothed in dynamic mode and ready to encode in static mode.
  FOOTHILL_LANE Floats compute(int64_t row, int64_t group, int64_t column, int64_t left) const {
    const Extent extent(left);
    Vec<Extent, 2> extents{extent, extent};
    Vec<Pairing::Place, 2> places{problem.pairing.gate(row), problem.pairing.partner(row)};
    places[0].column += column;
    places[1].column += column;
    if (problem.pairing.interleaved) {
      // The operands fill two consecutive vectors. If the row ends in the first, it is read twice.
      const int second = extent.has(kVecSize / 2) ? kVecSize : 0;
      places[0].column = 2 * column;
      places[1].column = 2 * column + second;
      extents = {Extent(2 * left), Extent(2 * left - second)};
    }
    Vec<Floats, 2> d = source.decode(places, extents, group);
    if (problem.pairing.interleaved) {
      d = make_vec<2>([&](int j) {
        return make_vec<kVecSize>([&](int i) { return d[2 * i / kVecSize][2 * i % kVecSize + j]; });
      });
    }
    const Floats s = activate(d[0], d[1], problem.activation);

    const Floats q = quant_scale.at<kVecSize>(group, column, extent, 1.0f);
    if (problem.dynamic)
      return make_vec<kVecSize>([&](int i) { return extent.has(i) ? s[i] * q[i] : 0; });
    const Floats offset = quant_offset.at<kVecSize>(group, column, extent, kNoOffset);
    return make_vec<kVecSize>([&](int i) {
      return rescale(s[i], problem.zero_scale_is_one && q[i] == 0 ? 1 : q[i], offset[i]);
    });
  }
};

// This is Kernel, with what CudaPlan::usual promises spelled out for the compiler. The general one
// has barely the instructions to keep up with memory.
struct UsualKernel : Kernel<Whole> {
  static constexpr int kMostThreads = kLargestBlock;

  __device__ void operator()() const {
    Kernel<Whole> known = *this;
    known.source.x.dtype = DType::kInt32;
    known.source.bias = {};
    known.problem.pairing.interleaved = false;
    known.problem.pairing.block = 0;
    known.problem.activation.kind = Activation::Kind::kPlain;
    known.problem.dynamic = true;
    known.problem.encoding.dtype = DType::kInt8;
    known.quant_scale.rows.dtype = DType::kFloat32;
    known();
  }
};

}  // namespace

void run_on_cuda(const Call& call, cuda::Queue& queue) {
  const CudaPlan plan(call);
  const Problem& problem = plan.problem;
  if (plan.teams.rows == 0) return;
  const auto parameter = [&](int input, bool used) {
    return Columns{used ? queue.rows(call, input, Regularity::kDense) : Rows(),
                   !problem.per_column};
  };
  const auto kernel = [&]<class Extent>(Extent) {
    return Kernel<Extent>{problem,
                          Source(call, queue),
                          Groups(queue, problem.groups, plan.teams.rows),
                          parameter(kQuantScale, true),
                          parameter(kQuantOffset, call.has(kQuantScale) && !problem.dynamic),
                          {plan.teams, Rows(queue.write(call.output(kY), Regularity::kRows)),
                           queue.write(call.output(kScale)).data<float>()}};
  };
  if (plan.usual) return launch_quantizer(queue, UsualKernel{kernel(Whole())}, plan.twice);
  visit_extent(plan.aligned,
               [&](auto extent) { launch_quantizer(queue, kernel(extent), plan.twice); });
}

}  // namespace foothill::ops::dequant_swiglu_quant
