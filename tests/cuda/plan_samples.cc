#include "plan_samples.h"

#include <numeric>

#include "ops/registry.h"
#include "support.h"

namespace foothill::testing {
namespace {

// Every value of a 16-bit type.
Tensor all_values(DType dtype, const Shape& shape) {
  std::vector<std::uint16_t> bits(1 << 16);
  std::iota(bits.begin(), bits.end(), 0);
  return tensor_of(dtype, shape, bits);
}

// Values of which each row's largest stands alone and somewhere else, so that a reduction that
// misses any thread is wrong.
Tensor peaked(DType dtype, const Shape& shape) {
  Tensor x = moderate(dtype, shape, 1);
  const Tensor peaks = moderate(dtype, {shape.without(-1).size()}, 8);
  for (int64_t row = 0; row < peaks.size() && shape[-1] > 0; ++row) {
    const int64_t column = shape[-1] - 1 - row * 7919 % shape[-1];
    x.data<std::uint16_t>()[row * shape[-1] + column] = peaks.data<std::uint16_t>()[row];
  }
  return x;
}

// Uneven counts, some of them zero, that come to at most twice their number.
std::vector<int64_t> counts_of(int64_t groups) {
  std::vector<int64_t> counts(groups);
  for (int i = 0; i < groups; ++i) counts[i] = pick(i, {2, 0, 1, 4, 0, 0, 3});
  return counts;
}

void add_dynamic_quant(std::vector<Sample>& all) {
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

void add_dequant_swiglu_quant(std::vector<Sample>& all) {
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

void add_quant_matmul(std::vector<Sample>& all) {
  int turn = 0;
  for (const auto& [x, w] :
       std::initializer_list<std::pair<Shape, Shape>>{{{1, 64}, {64, 32}},
                                                      {{17, 48}, {48, 24}},
                                                      {{5, 1}, {1, 1}},
                                                      {{3, 32}, {32, 13}},
                                                      {{3, 0}, {0, 8}},
                                                      {{0, 16}, {16, 8}},
                                                      {{2, 3, 16}, {16, 8}},
                                                      {{3, 2, 32}, {3, 32, 16}},
                                                      {{4, 16}, {3, 16, 8}},
                                                      {{2, 1, 3, 16}, {3, 16, 8}},
                                                      {{2, 3, 2, 7}, {2, 1, 7, 5}},
                                                      {{1, 16}, {2, 2, 16, 8}}}) {
    for (const DType dtype : {kInt32, kBFloat16, kFloat16, kInt8}) {
      QuantMatmulOptions o{.output_dtype = dtype};
      if (dtype != kInt32) o.scale = moderate(kFloat32, {pick(++turn, {w[-1], int64_t{1}})}, -6);
      if (dtype == kInt8) o.offset = moderate(kFloat32, {w[-1]});
      if (dtype == kBFloat16) o.bias = moderate(pick(turn, {kFloat32, kBFloat16}), {w[-1]}, 10);
      if (bits_of(dtype) == 16) {
        o.pertoken_scale = moderate(kFloat32, dtype == kFloat16 ? Shape{x[-2]} : x.without(-1));
      }
      add_products(all, wild(kInt8, x), w, o);
    }
  }
  add_products(all, wild(kInt8, {3, 16}), {16, 24},
               {.scale = wild(kInt64, {24}), .output_dtype = kFloat16});
  add_products(all, wild(kInt8, {3, 16}), {16, 24}, {.bias = wild(kInt32, {24})});
  all.push_back({"more products than one call takes",
                 call_of(wild(kInt8, {1, 1}), wild(kInt8, {65537, 1, 1}), QuantMatmulOptions{})});
}

void add_the_rest(std::vector<Sample>& all) {
  const auto add_list = [&](const std::vector<Tensor>& x) {
    all.push_back({concat(x.size(), " members"), call_of(x, ForeachOptions{})});
  };
  for (const int length : {32, 33, 1100}) {
    std::vector<Tensor> x;
    x.reserve(length);
    for (int i = 0; i < length; ++i)
      x.push_back(moderate(kFloat32, {i % 500 == 3 ? 700 : i % 13, 3}));
    add_list(x);
  }
  add_list({moderate(kFloat16, {0})});
  for (const DType half : {kFloat16, kBFloat16}) {
    add_list({all_values(half, {256, 256}), moderate(half, Shape())});
    const Tensor q = all_values(half, {2, 128, 2, 128});
    all.push_back({"all values", call_of(q, wild(half, {1, 5, 3, 8}), wild(half, {3, 1, 1, 24}),
                                         {.align_len = 3})});
  }
  for (const Shape& shape : std::initializer_list<Shape>{
           {2, 3, 16, 16}, {3, 4, 9}, {5, 7, 2}, {50, 6}, {2, 1, 3}, {0, 3, 2}}) {
    const Tensor x = wild(kInt32, shape);
    const Tensor channels = wild(kUInt64, {shape[1]});
    const Tensor biases = wild(kInt16, {shape[1]});
    all.push_back({"per channel", call_of(x, channels, AscendDequantS16Options{.x1 = biases})});
    all.push_back({"one word", call_of(x, wild(kUInt64, {1}),
                                       AscendDequantS16Options{.x1 = biases, .relu_flag = true})});
    all.push_back(
        {"one bias", call_of(x, channels, AscendDequantS16Options{.x1 = wild(kInt16, {1})})});
    all.push_back({"no bias", call_of(x, wild(kUInt64, {1}), AscendDequantS16Options{})});
  }
}

}  // namespace

std::vector<Sample> plan_samples() {
  std::vector<Sample> all;
  add_dynamic_quant(all);
  add_dequant_swiglu_quant(all);
  add_quant_matmul(all);
  add_the_rest(all);
  return all;
}

}  // namespace foothill::testing
