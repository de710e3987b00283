#include "operator_tests.h"

namespace foothill::testing::add_rms_norm_dynamic_quant_test {
namespace {

void example() {
  // Twice the row has the mean square 21.25, and so is normalized to 0.25, -0.5, 0.125 and 1.
  const Tensor x1(kRow.data(), kFloat16, {1, 4});
  const Tensor ones = tensor_of(kFloat16, {4}, Halves(4, 0x3C00));
  const auto [y1, y2, x, scale1, scale2] =
      add_rms_norm_dynamic_quant(x1, x1, ones,
                                 {.smooth_scale2 = Tensor(kRow.data(), kFloat16, {4}),
                                  .epsilon = 42.75,
                                  .output_mask = {{1, 1}}});
  EXPECT_EQ(values_of<std::int8_t>(y1.value()), (Bytes{32, -64, 16, 127}));
  EXPECT_EQ(values_of<std::int8_t>(y2.value()), (Bytes{8, 32, 2, 127}));
  EXPECT_EQ(values_of<std::uint16_t>(x), (Halves{0x4000, 0xC400, 0x3C00, 0x4800}));
  EXPECT_EQ(values_of<float>(scale1.value()), Floats{1.0f / 127});
  EXPECT_EQ(values_of<float>(scale2.value()), Floats{4.0f / 127});
  EXPECT_FALSE(add_rms_norm_dynamic_quant(x1, x1, ones).y2);
}

void add_samples(Samples& all) {
  int turn = 0;
  for (const Shape& shape : norm_shapes()) {
    const DType half = pick(++turn / 2, {kFloat16, kBFloat16});
    const Shape row{shape[-1]};
    AddRmsNormDynamicQuantOptions o;
    if (shape[-1] % 8 == 0) o.dst_type = pick(turn / 2, {kInt8, kInt4, kInt32});
    if (turn % 2 == 0) o.beta = moderate(half, row, 0);
    if (turn % 3 != 0) o.smooth_scale2 = moderate(half, row, 2);
    if (turn % 3 == 1) o.smooth_scale1 = moderate(half, row, 1);
    if (turn % 3 == 2) o.output_mask = {turn % 2, 1};
    all.push_back({concat("turn ", turn),
                   call_of(peaked(half, shape), moderate(half, shape, 0), moderate(half, row), o)});
  }
  for (const DType half : {kFloat16, kBFloat16}) {
    all.push_back(
        {"wild", call_of(wild(half, {300, 3}), moderate(half, {300, 3}), wild(half, {3}),
                         AddRmsNormDynamicQuantOptions{.smooth_scale1 = wild(half, {3})})});
  }
}

GpuPlans gpu_plans() {
  return {{"access", "quantizer"},
          {{kAccesses, {"several rows per block", "a block per row", "several blocks per row"}}}};
}

const bool kRegistered =
    register_tests("add_rms_norm_dynamic_quant",
                   {.example = example, .add_samples = add_samples, .gpu_plans = gpu_plans});

}  // namespace
}  // namespace foothill::testing::add_rms_norm_dynamic_quant_test
