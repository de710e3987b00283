#include "operator_tests.h"

namespace foothill::testing::rotary_mul_backward_test {
namespace {

void example() {
  const auto [dx, dcos, dsin] = rotary_mul_backward(
      tensor_of(kFloat32, {2, 2}, Floats{1, 2, 3, 4}), tensor_of(kFloat32, {2}, Floats{1, 2}),
      tensor_of(kFloat32, {2}, Floats{10, 100}),
      {.x = tensor_of(kFloat32, {2, 2}, Floats{5, 6, 7, 8})});
  EXPECT_EQ(values_of<float>(dx), (Floats{201, -6, 403, -22}));
  ASSERT_TRUE(dcos && dsin);
  EXPECT_EQ(values_of<float>(*dcos), (Floats{26, 44}));
  EXPECT_EQ(values_of<float>(*dsin), (Floats{-30, 38}));
}

void add_samples(Samples& all) {
  int turn = 0;
  for (const RotaryMode mode : {RotaryMode::kHalf, RotaryMode::kInterleave}) {
    for (const auto& [x, table] :
         std::initializer_list<std::array<Shape, 2>>{{{{2, 5, 3, 64}, {1, 5, 1, 64}}},
                                                     {{{2, 3, 5, 38}, {5, 38}}},
                                                     {{{3, 4, 41}, {3, 1, 32}}},
                                                     {{{2, 5}, {2, 0}}},
                                                     {{{0, 2, 8}, {2, 8}}}}) {
      const DType dtype = kFloatDTypes[++turn % 3];
      const DType of_table = turn % 4 == 0 ? kFloat32 : dtype;
      RotaryMulBackwardOptions options{.mode = mode};
      if (turn != 2) options.x = moderate(dtype, x, 4);
      all.push_back({text(dtype), call_of(moderate(dtype, x), moderate(of_table, table, 0),
                                          moderate(of_table, table, 1), options)});
    }
  }
}

const bool kRegistered =
    register_tests("rotary_mul_backward", {.example = example, .add_samples = add_samples});

}  // namespace
}  // namespace foothill::testing::rotary_mul_backward_test
