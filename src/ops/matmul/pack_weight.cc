#include "foothill/pack_weight.h"
#include "core/call.h"
#include "core/gpu_backend.h"
#include "core/thread_pool.h"
#include "gemm/packing.h"
#include "gemm/product.h"

namespace foothill {

Tensor pack_weight(const Tensor& w, const Context& context) {
  const auto require = [](bool holds, Error::Kind kind, const auto&... why) {
    if (!holds) throw Error(kind, "pack_weight", "w", concat(why...));
  };
  using enum Error::Kind;
  require(w.layout() == Tensor::Layout::kStrided, kType, "must not be packed already");
  require(w.dtype() == DType::kInt8, kType, "must be int8, got ", w.dtype());
  require((w.rank() == 2 || w.rank() == 3) && w.shape().known(), kValue,
          "must have shape [K, N] or [E, K, N], got ", w.shape());
  require(w.shape()[-2] <= gemm::kMaxDepth, kValue, "must have at most ", gemm::kMaxDepth,
          " rows, got shape ", w.shape());
  require(w.data() != nullptr || w.size() == 0, kValue, "must have data");
  if (w.device().is_cuda()) {
    require(built_with_cuda(), kValue, kBuiltWithoutCuda);
    return gpu_backend()->pack_weight(w, context).as_packed(w.dtype(), w.shape());
  }

  require(fault_of(gemm::packed_size(w.shape())).empty(), kValue, "is too large to pad, got shape ",
          w.shape());
  Executor& executor = context.executor != nullptr ? *context.executor : default_executor();
  return allocating("pack_weight", "w", w, [&] { return gemm::pack(w, executor); });
}

}  // namespace foothill
