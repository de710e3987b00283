#include "operator_tests.h"

namespace foothill::testing::rotary_mul_test {
namespace {

void example() {
  const Tensor x = tensor_of(kFloat32, {1, 5}, Floats{1, 2, 3, 4, 5});
  const Tensor cos = tensor_of(kFloat32, {4}, Floats{1, 1, 1, 2});
  const Tensor sin = tensor_of(kFloat32, {4}, Floats{10, 10, 10, 100});
  EXPECT_EQ(values_of<float>(rotary_mul(x, cos, sin)), (Floats{-29, -38, 13, 208, 5}));
  rotary_mul(x, cos, sin, {.mode = RotaryMode::kInterleave, .out = x});
  EXPECT_EQ(values_of<float>(x), (Floats{-19, 12, -37, 308, 5}));
}

void add_samples(Samples& all) {
  int turn = 0;
  for (const RotaryMode mode : {RotaryMode::kHalf, RotaryMode::kInterleave}) {
    for (const auto& [x, table] :
         std::initializer_list<std::array<Shape, 2>>{{{{2, 5, 3, 64}, {1, 5, 1, 64}}},
                                                     {{{2, 3, 5, 38}, {5, 38}}},
                                                     {{{3, 70, 96}, {3, 1, 32}}},
                                                     {{{4, 7}, {2}}},
                                                     {{{2, 5}, {2, 0}}},
                                                     {{{0, 2, 8}, {1, 8}}},
                                                     {{{2, 4502}, {2, 4502}}}}) {
      const DType dtype = kFloatDTypes[++turn % 3];
      const DType of_table = turn % 4 == 0 ? kFloat32 : dtype;
      all.push_back({text(dtype), call_of(moderate(dtype, x), moderate(of_table, table, 0),
                                          moderate(of_table, table, 1), RotaryMulOptions{mode})});
    }
    for (const DType dtype : kFloatDTypes) {
      all.push_back({"wild", call_of(wild(dtype, {9, 74}), wild(dtype, {74}), moderate(dtype, {74}),
                                     RotaryMulOptions{mode})});
    }
  }
}

const bool kRegistered =
    register_tests("rotary_mul", {.example = example, .add_samples = add_samples});

}  // namespace
}  // namespace foothill::testing::rotary_mul_test
