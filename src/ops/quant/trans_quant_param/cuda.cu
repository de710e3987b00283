#include "cuda/vec.cuh"
#include "ops/quant/trans_quant_param/lanes.h"
#include "ops/quant/trans_quant_param/signature.h"

namespace foothill::ops::trans_quant_param {
namespace {

using namespace cuda;

struct Kernel {
  int64_t count;
  Columns scale;
  Columns offset;
  bool rounds;
  int32_t* halves;

  __device__ void operator()() const {
    const int64_t i = thread_in_grid();
    if (i >= count) return;
    const auto read = [=](const Columns& values) { return values.at<1>(0, i, Partial(1), 0)[0]; };
    halves[2 * i] = cuda::trans_quant_param::low_word(read(scale), rounds);
    halves[2 * i + 1] = cuda::trans_quant_param::high_word(read(offset));
  }
};

}  // namespace

void run_on_cuda(const Call& call, cuda::Queue& queue) {
  const auto columns = [&](int input) {
    return Columns{queue.rows(call, input, Regularity::kDense),
                   call.has(input) && call.input(input).size() == 1};
  };
  const Tensor y = queue.write(call.output(kY));
  launch(queue, Grid::of_threads(y.size()),
         Kernel{y.size(), columns(kScale), columns(kOffset), call.attr<int64_t>(kRoundMode) == 1,
                static_cast<int32_t*>(y.data())});
}

}  // namespace foothill::ops::trans_quant_param
