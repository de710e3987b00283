#include "foothill/pack_weight.h"
#include "core/gpu_backend.h"
#include "core/thread_pool.h"
#include "cpu/dispatch.h"
#include "ops/matmul/packing.h"
#include "ops/matmul/product.h"

namespace foothill {

FOOTHILL_CPU_KERNEL(matmul, pack_strip, const ops::matmul::Window&, int32_t*)

Tensor pack_weight(const Tensor& w, const Context& context) {
  using namespace ops::matmul;
  const auto require = [](bool holds, Error::Kind kind, const auto&... why) {
    if (!holds) throw Error(kind, "pack_weight", "w", concat(why...));
  };
  using enum Error::Kind;
  require(w.layout() == Tensor::Layout::kStrided, kType, "must not be packed already");
  require(w.dtype() == DType::kInt8, kType, "must be int8, got ", w.dtype());
  require((w.rank() == 2 || w.rank() == 3) && w.shape().known(), kValue,
          "must have shape [K, N] or [E, K, N], got ", w.shape());
  require(w.shape()[-2] <= kMaxDepth, kValue, "must have at most ", kMaxDepth, " rows, got shape ",
          w.shape());
  require(w.data() != nullptr || w.size() == 0, kValue, "must have data");
  if (w.device().is_cuda()) {
    require(built_with_cuda(), kValue, kBuiltWithoutCuda);
    return gpu_backend()->pack_weight(w, context).as_packed(w.shape());
  }

  const int64_t per_matrix = strips_of(w.shape()[-1]);
  const int64_t strips = batch_of(w.shape()).size() * per_matrix;
  const int64_t size = strip_size(w.shape()[-2]);
  require(fault_of(std::array{strips, size}).empty(), kValue, "is too large to pad, got shape ",
          w.shape());
  const Tensor packed = allocating("pack_weight", "w", w, [&] {
    return Tensor::empty(DType::kInt32, {strips, size});
  });
  Executor& executor = context.executor != nullptr ? *context.executor : default_executor();
  const auto pack = cpu::matmul::pack_strip();
  parallel_for(executor, Split(strips, size, executor.num_threads()), [&](int64_t i, int64_t last) {
    for (; i < last; ++i)
      pack(window_of(w, i / per_matrix).strip(i % per_matrix), packed.data<int32_t>() + i * size);
  });
  return packed.as_packed(w.shape());
}

}  // namespace foothill
