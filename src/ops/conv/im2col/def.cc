#include "ops/conv/im2col/plan.h"
#include "ops/conv/patches.h"

namespace foothill::ops::im2col {
namespace {

void infer(Call& call) {
  conv::Window::check_attributes(call);
  const conv::Window window = window_of(call);
  const int64_t channels = call.shape(kX)[3];
  call.checked_shape("kernel_h", std::array{window.h.kernel, window.w.kernel, channels});
  const int64_t taps = window.h.kernel * window.w.kernel;
  call.yield(kY, window.result(call, call.derive(DimExpr::Kind::kProduct, channels, taps)));
}

void run_on_cpu(const Call& call) {
  const Shape& shape = call.output(kY).shape();
  const int64_t size = shape[2] * shape[3];
  parallel_for(*call.executor, split_of(call), [&](int64_t first, int64_t last) {
    conv::Patches patches(call.input(kX), window_of(call), shape[1]);
    cpu::Writer out(call.output(kY));
    for (int64_t row = first; row < last; ++row) {
      out.write<std::int8_t>(row * size, size,
                             [&](std::int8_t* y) { patches.gather(row, 0, shape[2], y); });
    }
  });
}

}  // namespace

Implementation implementation() {
  return {
      .rows = dtype_rows<Types>({{.x = DType::kInt8, .y = DType::kInt8}}),
      .other_chips_unknown = true,
      .infer = infer,
      .chip_result = always_exact,
      .explain_cpu = [](const Call& call) -> Notes {
        return {{"work", describe(split_of(call), "row")}};
      },
      .run_on_cpu = run_on_cpu,
      .explain_cuda = [](const Call& call) { return describe(vecs_of(call)); },
  };
}

}  // namespace foothill::ops::im2col
