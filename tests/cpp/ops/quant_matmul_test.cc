#include "core/views.h"
#include "operator_tests.h"

namespace foothill::testing::quant_matmul_test {
namespace {

void example() {
  // The sum does not saturate at 16 bits.
  const Tensor x = tensor_of(kInt8, {1, 64}, Bytes(64, 127));
  const Tensor w = pack_weight(tensor_of(kInt8, {64, 16}, Bytes(1024, 127)));
  for_each_isa([&] { EXPECT_EQ(values_of<std::int32_t>(quant_matmul(x, w)), Words(16, 1032256)); });
}

// Adds a product with w as it is, dense along K, and packed.
void add_products(Samples& all, const Tensor& x, const Shape& w,
                  const QuantMatmulOptions& options) {
  const std::string name = concat("by ", w, " to ", options.output_dtype);
  const Call call = call_of(x, wild(kInt8, w), options);
  all.push_back({name, call});
  if (w.rank() <= 3) all.push_back({name + ", packed", call, pack_weight});
  all.push_back({name + ", transposed",
                 call_of(x, wild(kInt8, w.with(-2, w[-1]).with(-1, w[-2])), options),
                 [](const Tensor& lines, const Context&) { return transposed(lines); }});
}

void add_samples(Samples& all) {
  for (const std::int64_t rows : {1, 15, 70}) {
    const Tensor x = wild(kInt8, {rows, 301});
    for (const DType dtype : {kInt32, kBFloat16, kFloat16, kInt8}) {
      QuantMatmulOptions o{.scale = moderate(kFloat32, {150}, -8),
                           .bias = moderate(dtype == kFloat16 ? kFloat16 : kInt32, {150}, 10),
                           .output_dtype = dtype};
      if (dtype == kInt8) o.offset = moderate(kFloat32, {1});
      if (bits_of(dtype) == 16) o.pertoken_scale = moderate(kFloat32, {rows});
      add_products(all, x, {301, 150}, o);
    }
  }
}

void add_gpu_samples(Samples& all) {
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

GpuPlans gpu_plans() {
  const std::vector<std::string> forms{"read in place", "copied in every call"};
  return {{"x1", "x2", "epilogue"},
          {{forms, forms, {"none", "vectors", "single elements"}}, PlanNames()}};
}

const bool kRegistered = register_tests("quant_matmul", {.example = example,
                                                         .add_samples = add_samples,
                                                         .add_gpu_samples = add_gpu_samples,
                                                         .gpu_plans = gpu_plans});

}  // namespace
}  // namespace foothill::testing::quant_matmul_test
