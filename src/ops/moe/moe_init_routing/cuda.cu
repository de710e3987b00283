#include "cuda/row_quantizer.cuh"
#include "ops/moe/moe_init_routing/sort.cuh"

namespace foothill::ops::moe_init_routing {
namespace {

using namespace cuda;

struct Expansion {
  Sort sort;
  Radix slot_of;
  Rows x;
  Rows y;

  struct Source {
    const std::byte* row;
    int bin;
    bool active;
  };

  FOOTHILL_LANE Source source_of(int64_t row) const {
    int64_t pair = sort.pairs[row];
    const int bin = sort.bin_of(pair);
    slot_of.take(pair);
    return {x[pair], bin, bin < sort.problem.bins.active};
  }
};

template <class Extent>
struct CopyRows : Expansion {
  VecGrid vecs;

  __device__ void operator()() const {
    const auto [row, column] = vecs.place_of(thread_in_grid());
    if (row >= vecs.rows) return;
    const Extent extent(vecs.width - column);
    const Source source = source_of(row);
    Vec<std::uint8_t, CudaPlan::kCopyVecSize> bytes{};
    if (source.active)
      bytes = load<std::uint8_t, CudaPlan::kCopyVecSize>(source.row, column, extent);
    store(y[row], column, bytes, extent);
  }
};

template <class Extent>
struct QuantizeRows : Expansion {
  static constexpr int kVecSize = CudaPlan::kVecSize;
  static constexpr int kMostThreads = kLargestBlock;

  RowQuantizer quantizer;
  Rows scale;
  Rows offset;

  __device__ void operator()() const {
    constexpr ScaleRule kRule = kInt8Rule;
    const Fragment<kVecSize, Extent> fragment(quantizer.teams);
    const Source source = source_of(fragment.row());
    const bool dynamic = sort.problem.mode == RoutingQuantMode::kDynamic;
    typename Fragment<kVecSize, Extent>::Values v{};  // a row of no active expert stays zero
    if (source.active) {
      unrolled<kVecsPerThread>(
          [&](int k) { v[k] = read(source, dynamic, fragment.column(k), fragment.extent(k)); });
    }
    if (dynamic && !quantizer.rescale_by_range<ScaleMethod::kDivide>(fragment, v, kRule)) return;
    fragment.store(y, v, kRule.encoding);
  }

  FOOTHILL_LANE Vec<float, kVecSize> read(const Source& source, bool dynamic, int64_t column,
                                          Extent extent) const {
    const auto v = load_floats<kVecSize>(source.row, x.dtype, column, extent);
    if (!dynamic) {
      const float factor = load_float(scale.data, DType::kFloat32, 0);
      const float addend = load_float(offset.data, DType::kFloat32, 0);
      return map(v, [=](float value) { return sanitize(affine(value, factor, addend, false)); });
    }
    if (!scale) return v;
    const auto factors = load<float, kVecSize>(
        scale[sort.problem.smooths_by_expert ? source.bin : 0], column, extent);
    return make_vec<kVecSize>([&](int i) { return smoothed(v[i], factors[i]); });
  }
};

}  // namespace

void run_on_cuda(const Call& call, cuda::Queue& queue) {
  const CudaPlan plan(call);
  const Problem& problem = plan.problem;
  const bool copies = problem.mode == RoutingQuantMode::kNone;
  const Tensor group_list = queue.write(call.output(kGroupList));
  queue.clear(group_list);
  if (problem.pairs == 0) return;

  const Sort sort(plan, call, queue);
  const Rows scale = queue.rows(call, kScale, Regularity::kDense);
  auto* expanded_scale = queue.write(call.output(kExpandedScale)).data<float>();
  launch(queue, {plan.chunks, kWarp}, RankPairs{sort});
  launch(queue, {1, kWarp}, SumBins{sort, group_list.data<int64_t>()});
  launch(queue, Grid::of_threads(problem.pairs),
         PlacePairs{sort, queue.write(call.output(kRowIdx)).data<int32_t>(),
                    copies ? reinterpret_cast<const float*>(scale.data) : nullptr, expanded_scale});

  const Expansion expansion{sort, Radix(problem.slots), queue.rows(call, kX),
                            Rows(queue.write(call.output(kExpandedX), Regularity::kRows))};
  visit_extent(copies ? plan.copies.aligned : plan.aligned, [&]<class Extent>(Extent) {
    if (copies) return launch(queue, plan.copies.grid, CopyRows<Extent>{expansion, plan.copies});
    const RowQuantizer quantizer{plan.teams, expansion.y, expanded_scale};
    launch_quantizer(queue,
                     QuantizeRows<Extent>{expansion, quantizer, scale, queue.rows(call, kOffset)},
                     plan.twice);
  });
}

}  // namespace foothill::ops::moe_init_routing
