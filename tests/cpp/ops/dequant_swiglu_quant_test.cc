#include "operator_tests.h"

namespace foothill::testing::dequant_swiglu_quant_test {
namespace {

void example() {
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

void add_samples(Samples& all) {
  const auto add = [&](const std::string& name, const Tensor& x,
                       const DequantSwigluQuantOptions& options) {
    all.push_back({name, call_of(x, options)});
  };
  int turn = 0;
  for (const DType dtype :
       {kInt8, kHiFloat8, kFloat8E5M2, kFloat8E4M3FN, kFloat4E2M1, kFloat4E1M2}) {
    for (const QuantMode quant_mode : {QuantMode::kStatic, QuantMode::kDynamic}) {
      for (std::int64_t mode = 0; mode < 4; ++mode, ++turn) {
        const int rounding = bits_of(dtype) == 4 ? turn % 5 : static_cast<int>(dtype == kHiFloat8);
        DequantSwigluQuantOptions o{.quant_scale = moderate(kFloat32, {302}),
                                    .quant_offset = moderate(kFloat32, {302}, 0),
                                    .quant_mode = quant_mode,
                                    .dst_type = dtype,
                                    .round_mode = static_cast<RoundMode>(rounding),
                                    .swiglu_mode = mode};
        add(concat(turn, " half"), moderate(turn % 3 == 0 ? kFloat16 : kBFloat16, {3, 604}, 4), o);
        add(concat(turn, " wild"), wild(kBFloat16, {3, 604}), o);
        o.weight_scale = moderate(kFloat32, {604}, -8);
        o.activation_scale = moderate(kFloat32, {3});
        if (turn % 5 < 4) {
          o.bias = moderate(std::array{kInt32, kFloat32, kFloat16, kBFloat16}[turn % 5], {604});
        }
        add(concat(turn, " int32"), moderate(kInt32, {3, 604}, 12), o);
      }
    }
  }
  constexpr QuantMode kDynamic = QuantMode::kDynamic;
  add("long", moderate(kFloat16, {2, 70002}), {.quant_mode = kDynamic});
  for (const int64_t width : {2, 6, 16, 34}) {
    add("short", moderate(kInt32, {1100, width}, 12),
        {.weight_scale = moderate(kFloat32, {width}, -8),
         .activation_scale = moderate(kFloat32, {1100}),
         .quant_scale = moderate(kFloat32, {width / 2}),
         .quant_mode = kDynamic});
  }
  add("blocks", moderate(kFloat16, {200, 6, 4}), {.quant_mode = kDynamic, .activate_dim = 1});
  add("inner", moderate(kFloat16, {2, 6, 3, 21}), {.quant_mode = kDynamic, .activate_dim = 1});
  add("groups", moderate(kInt32, {300, 256}, 12),
      {.weight_scale = moderate(kFloat32, {3, 256}, -8),
       .group_index = tensor_of<std::int64_t>(kInt64, {3, 2}, {2, 100, 0, 0, 1, 150}),
       .quant_mode = kDynamic});
}

void add_gpu_samples(Samples& all) {
  using enum QuantMode;
  int turn = 0;
  for (const int64_t n :
       {1, 4, 8, 13, 64, 512, 514, 520, 2048, 12288, 12296, 16384, 16392, 20002}) {
    const int64_t rows = n < 100 ? 37 : 2;
    const Tensor sums = moderate(kInt32, {rows, 2 * n}, 12);
    DequantSwigluQuantOptions o{.weight_scale = moderate(kFloat32, {2 * n}, -8),
                                .quant_mode = kDynamic};
    all.push_back({"usual", call_of(sums, o)});
    o.activation_scale = moderate(kFloat32, {rows});
    o.quant_scale = moderate(kFloat32, {n % 3 == 0 ? 1 : n});
    o.activate_left = true;
    all.push_back({"usual, smoothed", call_of(sums, o)});
    for (o.swiglu_mode = 0; o.swiglu_mode < 4; ++o.swiglu_mode) {
      o.bias = moderate(pick(++turn, {kInt32, kFloat32, kFloat16, kBFloat16, kInt32}), {2 * n});
      o.quant_mode = pick(turn, {kDynamic, kStatic, kDynamic});
      o.quant_offset = moderate(kFloat32, o.quant_scale->shape(), 0);
      o.dst_type =
          pick(turn, {kInt8, kFloat8E5M2, kFloat4E2M1, kFloat8E4M3FN, kFloat4E1M2, kInt8, kInt8});
      if (n % 2 != 0) o.dst_type = kInt8;
      const Tensor x =
          turn % 11 < 4 ? peaked(pick(turn, {kFloat16, kBFloat16}), sums.shape()) : sums;
      if (x.dtype() != kInt32) o.bias.reset();
      all.push_back({concat("turn ", turn), call_of(x, o)});
    }
  }
  for (const int64_t dim : {0, 1, 2}) {
    all.push_back({concat("axis ", dim), call_of(moderate(kInt32, {2, 6, 4, 16}, 12),
                                                 {.weight_scale = moderate(kFloat32, {16}, -8),
                                                  .activation_scale = moderate(kFloat32, {48}),
                                                  .quant_mode = kDynamic,
                                                  .activate_dim = dim})});
  }
  all.push_back({"empty", call_of(moderate(kFloat16, {0, 16}), {.quant_mode = kDynamic})});
  for (const DType dtype : {kInt8, kHiFloat8, kFloat8E5M2, kFloat8E4M3FN, kFloat4E2M1}) {
    const RoundMode rounding = dtype == kHiFloat8 ? RoundMode::kRound : RoundMode::kRint;
    all.push_back({concat("all float16 to ", dtype),
                   call_of(all_values(kFloat16, {64, 1024}),
                           {.dst_type = dtype, .round_mode = rounding, .swiglu_mode = 1})});
  }

  for (const int64_t groups : {1, 32, 33, 100}) {
    const std::vector<int64_t> counts = counts_of(groups);
    std::vector<int64_t> pairs;
    for (int64_t i = 0; i < groups; ++i) {
      pairs.insert(pairs.end(), {groups - 1 - i, i == 40 ? 0 : 1 + i % 2});
    }
    for (const Tensor& table :
         {tensor_of(kInt64, {groups}, counts), tensor_of(kInt64, {groups, 2}, pairs)}) {
      DequantSwigluQuantOptions o{.weight_scale = moderate(kFloat32, {groups, 64}, -8),
                                  .quant_scale = moderate(kFloat32, {groups, 32}),
                                  .group_index = table,
                                  .quant_mode = kDynamic};
      const Tensor x = moderate(kInt32, {2 * groups + 3, 64}, 12);
      all.push_back({concat("groups ", table.shape()), call_of(x, o)});
      o.quant_mode = kStatic;
      o.quant_scale = o.quant_offset = moderate(kFloat32, {groups});
      o.bias = moderate(kInt32, {groups, 64});
      all.push_back({concat("static groups ", table.shape()), call_of(x, o)});
    }
  }
}

GpuPlans gpu_plans() {
  const std::vector<std::string> pieces{"several blocks per row"};
  return {{"traversal", "kernel", "passes", "access"},
          {{kWholeRows, {"general"}, {"one"}, kAccesses},
           {pieces, {"general"}, {"one", kTwoPasses}, kAccesses},
           {kWholeRows, {"specialised"}, {"one"}, {"vectors"}},
           {pieces, {"specialised"}, {kTwoPasses}, {"vectors"}}}};
}

const bool kRegistered = register_tests("dequant_swiglu_quant", {.example = example,
                                                                 .add_samples = add_samples,
                                                                 .add_gpu_samples = add_gpu_samples,
                                                                 .gpu_plans = gpu_plans});

}  // namespace
}  // namespace foothill::testing::dequant_swiglu_quant_test
