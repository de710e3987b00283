// A lane has four columns of a tile, and the warps share out K. Then each warp adds up one row.
#include "cuda/groups.cuh"
#include "cuda/warp.cuh"
#include "gemm/epilogue.cuh"
#include "ops/matmul/grouped_matmul/cuda_plan.h"

namespace foothill::ops::grouped_matmul {
namespace {

using namespace cuda;
using Words = CudaPlan::Words;

constexpr int kRows = CudaPlan::kRows;
constexpr int kVecSize = CudaPlan::kVecSize;
using Quads = Vec<int32_t, kVecSize>;

// Loads four int8, `stride` bytes apart, as one int32, with zeros past the `left` that exist.
template <bool kWhole>
FOOTHILL_LANE int32_t load_quad(const std::byte* from, int64_t stride, int64_t left) {
  if constexpr (kWhole) return *reinterpret_cast<const int32_t*>(from);
  unsigned quad = 0;
  unrolled<4>([&](int i) {
    if (i < left) quad |= static_cast<unsigned>(from[i * stride]) << 8 * i;
  });
  return static_cast<int32_t>(quad);
}

// Transposes a square of 4 by 4 bytes, each row of which is one int32.
FOOTHILL_LANE Quads transpose(const Quads& rows) {
  const auto pairs = make_vec<4>([&](int i) {
    return __byte_perm(rows[i % 2 * 2], rows[i % 2 * 2 + 1], i < 2 ? 0x5140 : 0x7362);
  });
  return make_vec<4>([&](int i) {
    return static_cast<int32_t>(
        __byte_perm(pairs[i / 2 * 2], pairs[i / 2 * 2 + 1], i % 2 == 0 ? 0x5410 : 0x7632));
  });
}

// Locates the matrices [K, N] of the experts that one tensor holds. Strides are in bytes.
struct Weights {
  Weights(const Tensor& view, int64_t member)
      : data(view.data<std::byte>()),
        first(member),
        count(view.rank() == 3 ? view.shape()[0] : 1),
        expert_stride(view.stride(0)),
        row_stride(view.stride(-2)),
        column_stride(view.stride(-1)) {}

  const std::byte* data;
  int64_t first;
  int64_t count;
  int64_t expert_stride;
  int64_t row_stride;
  int64_t column_stride;
};

template <Words kWords>
struct Kernel {
  static constexpr bool kWhole = kWords != Words::kNone;
  using Extent = std::conditional_t<kWhole, Whole, Partial>;

  CudaPlan plan;
  Rows x;
  Weights weights;
  Groups groups;
  Epilogue epilogue;

  __device__ void operator()() const {
    int64_t column_block = blockIdx.x;
    const int64_t top = plan.row_of.take(column_block);
    const auto [expert, begin, end] = groups.run_of(top);
    const int64_t matrix = std::max<int64_t>(expert, 0) - weights.first;
    if ((top - begin) % kRows != 0 || matrix < 0 || matrix >= weights.count) return;

    const int warp = thread_in_block() / kWarp;
    const int64_t column = column_block * CudaPlan::kTileWidth + lane_in_warp() * kVecSize;
    const auto rows = static_cast<int>(std::min<int64_t>(std::min(end, plan.rows) - top, kRows));
    const bool writes = warp < rows && column < plan.columns;
    const Extent extent(plan.columns - column);
    if (expert == kNoGroup) {
      if (writes) epilogue.clear<kVecSize>(top + warp, column, extent);
      return;
    }

    Vec<Quads, kRows> sums{};
    if (column < plan.columns) multiply(top, rows, matrix, column, sums);
    auto* shared = reinterpret_cast<std::byte*>(shared_words);
    const auto slot = [](int of_warp, int row) {
      return ((of_warp * kRows + row) * kWarp + lane_in_warp()) * kVecSize;
    };
    unrolled<kRows>([&](int row) { store(shared, slot(warp, row), sums[row], Whole()); });
    __syncthreads();
    Quads total{};
    unrolled<kRows>([&](int other) {
      const Quads part = load<int32_t, kVecSize>(shared, slot(other, warp), Whole());
      unrolled<kVecSize>([&](int i) { total[i] += part[i]; });
    });
    if (writes) epilogue.write(total, expert, top + warp, column, extent);
  }

  FOOTHILL_LANE void multiply(int64_t top, int rows, int64_t matrix, int64_t column,
                              Vec<Quads, kRows>& sums) const {
    const std::byte* w =
        weights.data + matrix * weights.expert_stride + column * weights.column_stride;
#pragma unroll 2
    for (int64_t k = thread_in_block() / kWarp * 4; k < plan.depth; k += kRows * 4) {
      const Quads quads =
          load_weights(w + k * weights.row_stride, plan.depth - k, plan.columns - column);
      unrolled<kRows>([&](int row) {
        if (row >= rows) return;
        const int32_t values = load_quad<kWhole>(x[top + row] + k, 1, plan.depth - k);
        unrolled<kVecSize>([&](int i) { sums[row][i] = __dp4a(values, quads[i], sums[row][i]); });
      });
    }
  }

  // Loads a quad, four values along K, for each of four columns.
  FOOTHILL_LANE Quads load_weights(const std::byte* w, int64_t rows, int64_t columns) const {
    if constexpr (kWords == Words::kAlongN) {
      return transpose(
          make_vec<4>([&](int k) { return load_quad<true>(w + k * weights.row_stride, 1, 4); }));
    }
    return make_vec<kVecSize>([&](int i) {
      return load_quad<kWhole>(w + i * weights.column_stride, weights.row_stride,
                               i < columns ? rows : 0);
    });
  }
};

}  // namespace

void run_on_cuda(const Call& call, cuda::Queue& queue) {
  const CudaPlan plan(call);
  if (plan.grid.blocks == 0) return;
  const Rows x = queue.rows(call, kX);
  const Groups groups(queue, kExperts.table(call), plan.rows);
  const Epilogue epilogue(queue, call.output(kY), scaling_of(call));
  int64_t member = 0;
  for (const Tensor& weight : call.inputs[kWeight]) {
    const Tensor view = CudaPlan::view_of(weight);
    const Weights weights(view, member++);
    const auto multiply = [&]<Words kWords>() {
      launch(queue, plan.grid, Kernel<kWords>{plan, x, weights, groups, epilogue});
    };
    switch (CudaPlan::words_of(call, view)) {
      case Words::kAlongN:
        multiply.operator()<Words::kAlongN>();
        break;
      case Words::kAlongK:
        multiply.operator()<Words::kAlongK>();
        break;
      case Words::kNone:
        multiply.operator()<Words::kNone>();
    }
  }
}

}  // namespace foothill::ops::grouped_matmul
