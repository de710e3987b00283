#include "ops/quant/codes.cuh"
#include "ops/quant/dtype_cast/plan.h"

namespace foothill::ops::dtype_cast {
namespace {

using namespace cuda;

template <class Extent>
struct Kernel {
  int64_t count;
  DType from;
  DType to;
  bool decodes;
  bool encodes;
  const std::byte* x;
  std::byte* y;

  __device__ void operator()() const {
    const int64_t first = thread_in_grid() * kVecSize;
    const int64_t left = count - first;
    if (left <= 0) return;
    const auto v = decodes ? load_codes<kVecSize, Extent>(x, from, first, left)
                           : load_floats<kVecSize>(x, from, first, Extent(left));
    if (!encodes) return store_floats(y, to, first, v, Extent(left));
    store_codes<Extent>(y, first, left, map(v, [](float t) { return sanitize(t); }), {to});
  }
};

}  // namespace

void run_on_cuda(const Call& call, cuda::Queue& queue) {
  const VecGrid vecs = vecs_of(call);
  const DType from = format_of(call);
  const auto to = call.attr<DType>(kDstType);
  visit_extent(vecs.aligned, [&]<class Extent>(Extent) {
    launch(queue, vecs.grid,
           Kernel<Extent>{vecs.width, from, to, !kFloatTypes.contains(from),
                          !kFloatTypes.contains(to), queue.read(call.input(kX)).data<std::byte>(),
                          queue.write(call.output(kY)).data<std::byte>()});
  });
}

}  // namespace foothill::ops::dtype_cast
