#include "cuda/block_quantizer.cuh"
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

template <class Extent, DType kFormat>
struct QuantizeRows : Expansion {
  static constexpr int kVecSize = CudaPlan::kVecSize;
  static constexpr int kMostThreads = kLargestBlock;

  RowQuantizer quantizer;
  Rows scale;
  Rows offset;

  __device__ void operator()() const {
    constexpr ScaleRule kRule(Encoding{kFormat});
    const Fragment<kVecSize, Extent> fragment(quantizer.teams);
    const Source source = source_of(fragment.row());
    const bool dynamic = is_dynamic(sort.problem.mode);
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

template <class Extent>
struct QuantizeBlocks : Expansion {
  BlockQuantizer quantizer;

  __device__ void operator()() const {
    constexpr int kVecSize = BlockQuantizer::kVecSize;
    quantizer.quantize<Extent>([&](int64_t row, int64_t column, Extent extent) {
      const Source source = source_of(row);
      if (!source.active) return Vec<float, kVecSize>{};
      return load_floats<kVecSize>(source.row, x.dtype, column, extent);
    });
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
  const Tensor scales = queue.write(call.output(kExpandedScale));
  const bool has_mx_scales = scales.dtype() != DType::kFloat32;
  float* expanded_scale = has_mx_scales ? nullptr : scales.data<float>();
  launch(queue, {plan.chunks, kWarp}, RankPairs{sort});
  launch(queue, Grid::of_threads(problem.bins.count), SumChunks{sort});
  launch(queue, {1, kWarp}, SumBins{sort, group_list.data<int64_t>()});
  launch(queue, Grid::of_threads(problem.pairs),
         PlacePairs{sort, queue.write(call.output(kRowIdx)).data<int32_t>(),
                    copies ? reinterpret_cast<const float*>(scale.data) : nullptr, expanded_scale});

  const Radix slot_of(problem.slots);
  if (copies && has_mx_scales) {
    const VecGrid bytes(problem.rows, problem.scale_width, CudaPlan::kCopyVecSize, false);
    const auto by_token = [&](Rows rows) {
      rows.pitch = problem.scale_width;
      return rows;
    };
    launch(queue, bytes.grid,
           CopyRows<Partial>{{sort, slot_of, by_token(scale), by_token(Rows(scales))}, bytes});
  }

  const Regularity regularity = is_mx(problem.mode) ? Regularity::kDense : Regularity::kRows;
  const Expansion expansion{sort, slot_of, queue.rows(call, kX),
                            Rows(queue.write(call.output(kExpandedX), regularity))};
  visit_extent(copies ? plan.copies.aligned : plan.aligned, [&]<class Extent>(Extent) {
    if (copies) return launch(queue, plan.copies.grid, CopyRows<Extent>{expansion, plan.copies});
    if (is_mx(problem.mode)) {
      const BlockQuantizer quantizer{plan.blocks, problem.block_rule(call.dtype(kX)),
                                     expansion.y.data, scales.data<std::byte>()};
      return launch(queue, plan.blocks.grid, QuantizeBlocks<Extent>{expansion, quantizer});
    }
    const auto quantize_to = [&]<DType kFormat>() {
      const RowQuantizer quantizer{plan.teams, expansion.y, expanded_scale};
      const Rows offset = queue.rows(call, kOffset);
      launch_quantizer(queue, QuantizeRows<Extent, kFormat>{expansion, quantizer, scale, offset},
                       plan.twice);
    };
    problem.mode == RoutingQuantMode::kInt4 ? quantize_to.template operator()<DType::kInt4>()
                                            : quantize_to.template operator()<DType::kInt8>();
  });
}

}  // namespace foothill::ops::moe_init_routing
