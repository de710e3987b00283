#include "cuda/vec.cuh"
#include "ops/conv/im2col/plan.h"

namespace foothill::ops::im2col {
namespace {

using namespace cuda;

template <class Extent>
struct Kernel {
  VecGrid vecs;
  conv::Axis h;
  conv::Axis w;
  // These split a row's index into its tap across and down, and then its place across and down.
  std::array<Radix, 4> digits;
  std::int8_t padding;
  const std::byte* x;
  std::byte* y;

  __device__ void operator()() const {
    const auto [row, channel] = vecs.place_of(thread_in_grid());
    if (row >= vecs.rows) return;
    int64_t image = row;
    const int64_t tap_across = digits[0].take(image);
    const int64_t tap_down = digits[1].take(image);
    const int64_t across = w.source(digits[2].take(image), tap_across);
    const int64_t down = h.source(digits[3].take(image), tap_down);
    const int64_t pixel = (image * h.size + down) * w.size + across;
    const Extent extent(vecs.width - channel);
    const auto vec = h.has(down) && w.has(across)
                         ? load<std::int8_t, kVecSize>(x, pixel * vecs.width + channel, extent)
                         : make_vec<kVecSize>([&](int) { return padding; });
    store(y, row * vecs.width + channel, vec, extent);
  }
};

}  // namespace

void run_on_cuda(const Call& call, cuda::Queue& queue) {
  const VecGrid vecs = vecs_of(call);
  const Shape& y = call.output(kY).shape();
  const conv::Window window = window_of(call);
  visit_extent(vecs.aligned, [&]<class Extent>(Extent) {
    launch(
        queue, vecs.grid,
        Kernel<Extent>{vecs,
                       window.h,
                       window.w,
                       {Radix(window.w.kernel), Radix(window.h.kernel), Radix(y[2]), Radix(y[1])},
                       window.padding,
                       queue.read(call.input(kX)).data<std::byte>(),
                       queue.write(call.output(kY)).data<std::byte>()});
  });
}

}  // namespace foothill::ops::im2col
