#include <numeric>

#include "operator_tests.h"

namespace foothill::testing::dynamic_quant_test {
namespace {

void example() {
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

void add_samples(Samples& all) {
  const auto add = [&](const std::string& name, const Tensor& x,
                       const DynamicQuantOptions& options) {
    all.push_back({name, call_of(x, options)});
  };
  using enum Granularity;
  for (const DType half : {kFloat16, kBFloat16}) {
    for (const DType dtype : {kInt8, kInt4, kFloat8E4M3FN, kFloat8E5M2, kHiFloat8}) {
      for (const Granularity mode : {kPerToken, kPerTensor, kPerChannel}) {
        for (const bool symmetric : {true, false}) {
          const std::string name = concat(half, " ", dtype, " ", static_cast<int>(mode), symmetric);
          DynamicQuantOptions o{.dst_type = dtype, .is_symmetrical = symmetric, .quant_mode = mode};
          add(name, moderate(half, {2, 5, 150}), o);
          o.smooth_scales = wild(half, {mode == kPerChannel ? 9 : 6});
          add(name + " wild", wild(half, {9, 6}), o);
        }
      }
    }
  }
  for (const Granularity mode : {kPerToken, kPerTensor, kPerChannel}) {
    for (const Shape& shape : {Shape{3, 50003}, Shape{2500, 45}}) {
      add(text(static_cast<int>(mode)), moderate(kBFloat16, shape), {.quant_mode = mode});
    }
  }
  for (const int64_t width :
       {1, 2, 3, 4, 7, 8, 12, 16, 17, 384, 385}) {  // around a vector, a row batch
    add("short", moderate(kFloat16, {2100 / width + 3, width}), {.is_symmetrical = width % 2 == 0});
  }
  add("small matrices", moderate(kFloat16, {30, 40, 3, 8}),
      {.dst_type = kInt32, .quant_mode = kPerChannel});
  for (const int sign : {0, 0x8000}) {
    const Tensor x = moderate(kFloat16, {3, 900});
    for (auto& bits : std::span(x.data<std::uint16_t>(), x.size())) bits = (bits & 0x7FFF) | sign;
    add("of one sign", x, {.is_symmetrical = false});
  }
  add("experts", moderate(kFloat16, {7, 72}),
      {.smooth_scales = moderate(kFloat16, {3, 72}),
       .group_index = tensor_of<std::int32_t>(kInt32, {3}, {2, 2, 7}),
       .dst_type = kInt32});
}

void add_gpu_samples(Samples& all) {
  using enum Granularity;
  int turn = 0;
  for (const Granularity mode : {kPerToken, kPerTensor, kPerChannel}) {
    for (const Shape& shape : std::initializer_list<Shape>{{300, 1},
                                                           {2, 131, 8},
                                                           {70, 16},
                                                           {3, 4, 48},
                                                           {9, 1024},
                                                           {3, 1026},
                                                           {5, 1040},
                                                           {2, 7168},
                                                           {1, 32768},
                                                           {2, 32770},
                                                           {2, 40000},
                                                           {1100, 24},
                                                           {0, 16},
                                                           {3, 0}}) {
      const DType half = pick(++turn, {kFloat16, kBFloat16});
      DynamicQuantOptions o{.is_symmetrical = turn % 3 != 0, .quant_mode = mode};
      if (shape[-1] % 2 == 0) {
        o.dst_type = pick(turn, {kInt8, kInt4, kFloat8E4M3FN, kFloat8E5M2, kHiFloat8});
      }
      all.push_back({concat("turn ", turn), call_of(peaked(half, shape), o)});
      o.smooth_scales = moderate(half, {shape[mode == kPerChannel ? -2 : -1]}, 1);
      all.push_back({concat("turn ", turn, ", smoothed"), call_of(peaked(half, shape), o)});
    }
  }
  for (const DType dtype : {kInt8, kInt4, kFloat8E4M3FN, kFloat8E5M2, kHiFloat8}) {
    for (const DType half : {kFloat16, kBFloat16}) {
      all.push_back(
          {concat("all ", half, " to ", dtype),
           call_of(all_values(half, {64, 1024}), DynamicQuantOptions{.dst_type = dtype})});
    }
  }
  const std::vector<int64_t> counts = counts_of(100);
  std::vector<int32_t> totals(counts.size());
  std::partial_sum(counts.begin(), counts.end(), totals.begin());
  for (const Granularity mode : {kPerToken, kPerTensor}) {
    all.push_back({"experts", call_of(peaked(kBFloat16, {totals.back(), 64}),
                                      {.smooth_scales = moderate(kBFloat16, {100, 64}),
                                       .group_index = tensor_of(kInt32, {100}, totals),
                                       .quant_mode = mode})});
  }
}

GpuPlans gpu_plans() {
  return {{"traversal", "passes", "access"},
          {{kWholeRows, {"one", kTwoPasses}, kAccesses},
           {{"several blocks per row", "a warp per block of columns and rows"},
            {kTwoPasses},
            kAccesses},
           {{"none"}}}};
}

const bool kRegistered = register_tests("dynamic_quant", {.example = example,
                                                          .add_samples = add_samples,
                                                          .add_gpu_samples = add_gpu_samples,
                                                          .gpu_plans = gpu_plans});

}  // namespace
}  // namespace foothill::testing::dynamic_quant_test
