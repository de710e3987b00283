#include "operator_tests.h"

namespace foothill::testing::dynamic_mx_quant_test {
namespace {

using Codes = std::vector<std::uint8_t>;

void example() {
  const Tensor x = tensor_of(kFloat32, {4}, Floats{500, 1, -3, 0.26f});
  const auto [y, scale] = dynamic_mx_quant(x, {.dst_type = kFloat8E4M3FN});
  EXPECT_EQ(values_of<std::uint8_t>(y), (Codes{0x7E, 0x38, 0xC4, 0x28}));  // 448, 1, -3, 0.25
  EXPECT_EQ(values_of<std::uint8_t>(scale), (Codes{127, 0}));
}

void add_samples(Samples& all) {
  int turn = 0;
  for (const auto& [shape, axis] : std::initializer_list<std::pair<Shape, int>>{{{0, 64}, 1},
                                                                                {{3, 128}, 1},
                                                                                {{5, 38}, 1},
                                                                                {{2, 2152}, 1},
                                                                                {{2, 70, 8}, 1},
                                                                                {{33, 3, 6}, 0}}) {
    for (const DType dtype : {kFloat4E2M1, kFloat8E4M3FN, kFloat4E1M2, kFloat8E5M2}) {
      DynamicMxQuantOptions o{
          .axis = axis, .dst_type = dtype, .block_size = pick(++turn, {32, 96, 32, 32, 1024})};
      if (bits_of(dtype) == 4) o.round_mode = static_cast<RoundMode>(turn % 5);
      if (bits_of(dtype) == 8 && turn % 3 == 0) o.scale_alg = MxScaleAlg::kRoundUp;
      const DType x = kFloatDTypes[turn % 3];
      all.push_back({concat("turn ", turn), call_of(moderate(x, shape), o)});
      all.push_back({concat("turn ", turn, ", wild"), call_of(wild(x, shape), o)});
    }
  }
}

GpuPlans gpu_plans() {
  return {{"traversal", "access"}, {{{"a team per scale", "a thread per vector"}, kAccesses}}};
}

const bool kRegistered = register_tests(
    "dynamic_mx_quant", {.example = example, .add_samples = add_samples, .gpu_plans = gpu_plans});

}  // namespace
}  // namespace foothill::testing::dynamic_mx_quant_test
