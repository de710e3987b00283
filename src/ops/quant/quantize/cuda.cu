#include "cuda/vec.cuh"
#include "ops/quant/quantize/lanes.h"
#include "ops/quant/quantize/plan.h"

namespace foothill::ops::quantize {
namespace {

using namespace cuda;

template <int N, class Extent>
FOOTHILL_LANE Vec<float, N> load_numbers(const Rows& from, int64_t first, Extent extent) {
  const auto convert = [&]<class T>(T) {
    return map(load<T, N>(from.data, first, extent), [](I32 v) { return to_float(v); });
  };
  if (from.dtype == DType::kInt8) return convert(std::int8_t());
  if (from.dtype == DType::kUInt8) return convert(std::uint8_t());
  if (from.dtype == DType::kInt32) return convert(int32_t());
  return load_floats<N>(from.data, from.dtype, first, extent);
}

template <class Extent>
struct Kernel {
  VecGrid vecs;
  bool per_column;
  Radix channel_of;
  Rows x;
  Rows scale;
  Rows offset;
  bool divides;
  DType dst_type;
  std::byte* y;

  __device__ void operator()() const {
    const VecGrid::Place place = vecs.place_of(thread_in_grid());
    if (place.row >= vecs.rows) return;
    const int64_t first = place.row * vecs.width + place.column;
    const int64_t left = vecs.width - place.column;
    const Extent extent(left);
    const auto parameter = [&](const Rows& values) {
      if (values && per_column) return load_numbers<kVecSize>(values, place.column, extent);
      int64_t row = place.row;
      const float value =
          values ? load_numbers<1>(values, channel_of.take(row), Partial(1))[0] : kNoOffset;
      return make_vec<kVecSize>([=](int) { return value; });
    };
    const auto v = load_floats<kVecSize>(x.data, x.dtype, first, extent);
    const auto scales = parameter(scale);
    const auto offsets = parameter(offset);
    const auto t =
        make_vec<kVecSize>([&](int i) { return affine(v[i], scales[i], offsets[i], divides); });
    const auto write_as = [&]<class T>(T) {
      store(y, first, map(t, [](float u) { return saturate<T>(nearest_saturated(u)); }), extent);
    };
    if (dst_type == DType::kInt8) return write_as(std::int8_t());
    if (dst_type == DType::kUInt8) return write_as(std::uint8_t());
    if (dst_type == DType::kInt32) return write_as(int32_t());
    store_codes<Extent>(y, first, left, map(t, [](float u) { return sanitize(u); }), {dst_type});
  }
};

}  // namespace

void run_on_cuda(const Call& call, cuda::Queue& queue) {
  const Problem problem(call);
  const VecGrid vecs = vecs_of(call);
  const auto dense = [&](int input) { return queue.rows(call, input, Regularity::kDense); };
  visit_extent(vecs.aligned, [&]<class Extent>(Extent) {
    launch(
        queue, vecs.grid,
        Kernel<Extent>{vecs, problem.per_column, Radix(problem.channels), dense(kX), dense(kScale),
                       dense(kOffset), call.attr<bool>(kDivMode), call.attr<DType>(kDstType),
                       queue.write(call.output(kY)).data<std::byte>()});
  });
}

}  // namespace foothill::ops::quantize
