// The C++ interface. The numbers are worked examples; tests/python checks the arithmetic at length.
#include <array>

#include "operator_tests.h"
#include "ops/registry.h"

namespace foothill::testing {
namespace {

class Operator : public ::testing::TestWithParam<const OpDef*> {};

TEST_P(Operator, GivesItsWorkedExample) { tests_of(*GetParam()).example(); }

INSTANTIATE_TEST_SUITE_P(Api, Operator, ::testing::ValuesIn(ops::registry()), operator_name);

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

TEST(Api, AnErrorHasTheFieldsOfItsMessage) {
  try {
    swiglu(Tensor(kRow.data(), kFloat16, {3}));
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.function(), "swiglu");
    EXPECT_EQ(error.parameter(), "x");
    EXPECT_EQ(error.reason(), "must be even along axis -1, got shape [3]");
    EXPECT_STREQ(error.what(), "swiglu: x must be even along axis -1, got shape [3]");
  }
}

TEST(Api, NamesAndSettings) {
  EXPECT_EQ(dtype_from_name(name_of(kHiFloat8)), kHiFloat8);
  EXPECT_EQ(dtype_from_code(27), kBFloat16);
  EXPECT_EQ(storage_of(kInt4), kUInt8);
  EXPECT_EQ((Shape{2}.followed_by(3)), (Shape{2, 3}));
  set_num_threads(5);
  EXPECT_EQ(get_num_threads(), 5);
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
