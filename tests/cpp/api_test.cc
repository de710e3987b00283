// The C++ door. The numbers are worked examples; tests/python checks the arithmetic at length.
#include <array>

#include "support.h"

namespace foothill::testing {
namespace {

using Bytes = std::vector<std::int8_t>;
using Halves = std::vector<std::uint16_t>;
using Floats = std::vector<float>;
using Words = std::vector<std::int32_t>;

const Halves kRow = {0x3C00, 0xC000, 0x3800, 0x4400};  // 1, -2, 0.5, 4

TEST(Api, DynamicQuant) {
  const Tensor x(kRow.data(), kFloat16, {1, 4});
  const DynamicQuantResult symmetric = dynamic_quant(x);
  EXPECT_EQ(values_of<std::int8_t>(symmetric.y), (Bytes{32, -64, 16, 127}));
  EXPECT_EQ(values_of<float>(symmetric.scale), Floats{0.031496063f});
  EXPECT_FALSE(symmetric.offset);

  const DynamicQuantResult asymmetric = dynamic_quant(x, {.is_symmetrical = false});
  EXPECT_EQ(values_of<std::int8_t>(asymmetric.y), (Bytes{0, -128, -22, 127}));
  EXPECT_EQ(values_of<float>(asymmetric.offset.value()), Floats{-42.999985f});

  const DynamicQuantResult columns = dynamic_quant(
      x, {.dst_type = kHiFloat8, .quant_mode = Granularity::kPerChannel, .dst_type_max = 2});
  EXPECT_EQ(values_of<float>(columns.scale), (Floats{0.5, 1, 0.25, 2}));
}

TEST(Api, DequantSwigluQuant) {
  const Tensor x = tensor_of(kInt32, {1, 4}, Words{20, 1, -3, 2});
  DequantSwigluQuantOptions options{.weight_scale = tensor_of(kFloat32, {4}, Floats(4, 1)),
                                    .activate_left = true,
                                    .quant_mode = QuantMode::kDynamic};
  for (const Bytes& expected : {Bytes{-127, 3}, Bytes{127, 0}, Bytes{-127, 23}, Bytes{-127, 9}}) {
    EXPECT_EQ(values_of<std::int8_t>(dequant_swiglu_quant(x, options).y), expected);
    ++options.swiglu_mode;
  }
  options.swiglu_mode = 1;
  options.clamp_limit = 10;
  options.glu_alpha = 1;
  options.glu_bias = 0;
  EXPECT_EQ(values_of<std::int8_t>(dequant_swiglu_quant(x, options).y), (Bytes{127, -4}));
}

TEST(Api, LaPreprocess) {
  const Tensor x(kRow.data(), kFloat16, {1, 2, 2, 1});
  const LaPreprocessResult result = la_preprocess(x, x, x, {.align_len = 3});
  EXPECT_EQ(result.out_key.shape(), (Shape{1, 2, 3, 1}));
  EXPECT_EQ(values_of<std::uint16_t>(result.out_key),
            (Halves{0x3C00, 0x3800, 0, 0xC000, 0x4400, 0}));
}

TEST(Api, ForeachExpm1InPlace) {
  const std::vector x = {tensor_of(kFloat32, {2}, Floats{1, 1e-8f}), Tensor(kFloat32, {0})};
  foreach_expm1(x, {.out = x});
  EXPECT_EQ(values_of<float>(x[0]), (Floats{1.7182819f, 1e-8f}));
}

TEST(Api, AscendDequantS16) {
  const Tensor y = ascend_dequant_s16(
      tensor_of(kInt32, {2, 2}, Words{-9, 1000, 200000, -50}),
      tensor_of<std::uint64_t>(kUInt64, {2}, {0x100000000, 0x300000000}),
      {.x1 = tensor_of<std::int16_t>(kInt16, {2}, {-100, 5}), .relu_flag = true});
  EXPECT_EQ(values_of<std::int16_t>(y), (std::vector<std::int16_t>{0, 67, 32667, 1}));
}

TEST(Api, QuantMatmulDoesNotSaturate) {
  const Tensor x = tensor_of(kInt8, {1, 64}, Bytes(64, 127));
  const Tensor w = pack_weight(tensor_of(kInt8, {64, 16}, Bytes(1024, 127)));
  for_each_isa([&] { EXPECT_EQ(values_of<std::int32_t>(quant_matmul(x, w)), Words(16, 1032256)); });
}

TEST(Api, ALayerOfExperts) {
  using Floats = std::vector<float>;
  const Tensor one = tensor_of(kFloat32, {1}, Floats{1});
  const Tensor x = quantize(tensor_of(kFloat32, {2, 1}, Floats{2.5f, 3.5f}), one);
  const auto [rows, row_idx, totals, unused] =
      moe_init_routing(x, tensor_of(kInt32, {2, 2}, Words{2, 0, 0, 2}), {.expert_num = 3});
  EXPECT_EQ(values_of<std::int8_t>(rows), (Bytes{2, 4, 2, 4}));
  EXPECT_EQ(values_of<std::int32_t>(row_idx), (Words{2, 0, 1, 3}));

  // Gates of 40 or more pass as they are.
  const Tensor weight = tensor_of(kInt8, {3, 1, 2}, Bytes{20, 1, 99, 99, 30, -1});
  const Tensor h = grouped_matmul(
      rows, {weight}, totals,
      {.scale = tensor_of(kFloat32, {3, 2}, Floats(6, 1)), .output_dtype = kFloat16});
  const Tensor y = moe_token_unpermute(
      swiglu(h), row_idx, {.probs = tensor_of(kFloat32, {2, 2}, Floats{0.5f, 1, 2, 1})});
  EXPECT_EQ(values_of<std::uint16_t>(y), (Halves{0x4D00, 0x5900}));  // 20 and 160
}

TEST(Api, WritesThroughStrides) {
  Bytes y(8, 99);
  float scale = 0;
  const Tensor every_other(y.data(), kInt8, {1, 4}, std::array<std::int64_t, 2>{0, 2});
  dynamic_quant(Tensor(kRow.data(), kFloat16, {1, 4}),
                {.out = DynamicQuantResult{every_other, Tensor(&scale, kFloat32, {1})}});
  EXPECT_EQ(y, (Bytes{32, 99, -64, 99, 16, 99, 127, 99}));
}

TEST(Api, RefusesByName) {
  const Tensor x(kRow.data(), kFloat16, {1, 4});
  EXPECT_EQ(blame([&] { dynamic_quant(x, {.dst_type = kFloat8E5M2, .soc = "Ascend910B"}); }),
            "dst_type");
  EXPECT_EQ(blame([&] { dynamic_quant(x, {.dst_type = static_cast<DType>(200)}); }), "dst_type");
  EXPECT_EQ(blame([&] { dynamic_quant(x, {.quant_mode = static_cast<Granularity>(3)}); }),
            "quant_mode");
  EXPECT_EQ(blame([&] { dynamic_quant(x, {.soc = "z80"}); }), "soc");
  EXPECT_EQ(blame([&] { dynamic_quant(Tensor(kFloat16, {1, 4})); }), "x");
  EXPECT_EQ(blame([&] { dynamic_quant(Tensor(kRow.data(), kFloat16, {kUnknown, 4})); }), "x");
  EXPECT_EQ(blame([&] { dynamic_quant(x, {.out = DynamicQuantResult{x, x}}); }), "out");
  EXPECT_EQ(blame([&] { pack_weight(x); }), "w");
  EXPECT_EQ(blame([] { Shape{1, 1, 1, 1, 1, 1, 1, 1, 1}.size(); }), "dims");
  EXPECT_EQ(blame([] { Shape{0, 1LL << 40, 1LL << 40}.size(); }), "dims");
  EXPECT_EQ(blame([] { Tensor::empty(kInt4, {2}); }), "dtype");
  EXPECT_EQ(blame([] { Tensor(nullptr, kInt8, {3}, {-(1LL << 62)}).size(); }), "strides");
  EXPECT_EQ(blame([] { set_num_threads(0); }), "n");
}

TEST(ApiDeathTest, ADebugBuildAssertsThatDataHasItsType) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const Tensor halves(kRow.data(), kFloat16, {4});
  EXPECT_EQ(halves.data<std::uint16_t>(), kRow.data());
  EXPECT_DEBUG_DEATH(halves.data<float>(), "not the size of an element");
  EXPECT_DEBUG_DEATH(Tensor(kInt32, {0}).data<float>(), "the elements are not");
}

TEST(Api, WarnsOfWhatMayNotFit) {
  std::vector<std::string> heard;
  const Context context{.warn = [&](const std::string& warning) { heard.push_back(warning); }};
  dequant_swiglu_quant(tensor_of(kFloat16, {1, 10242}, Halves(10242)),
                       {.quant_mode = QuantMode::kDynamic, .soc = "ascend950"}, context);
  ASSERT_EQ(heard.size(), 1);
  EXPECT_NE(heard[0].find("5120"), std::string::npos);
}

}  // namespace
}  // namespace foothill::testing
