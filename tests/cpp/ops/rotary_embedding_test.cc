#include "operator_tests.h"

namespace foothill::testing::rotary_embedding_test {
namespace {

void example() {
  // Row 0 of the cache turns nothing, and row 1 turns each pair by a quarter.
  const Tensor cache = tensor_of(kFloat32, {2, 4}, Floats{1, 1, 0, 0, 0, 0, 1, 1});
  const Tensor query = tensor_of(kFloat32, {1, 8}, Floats{1, 2, 3, 4, 5, 6, 7, 8});
  const Tensor key = tensor_of(kFloat32, {1, 4}, Floats{1, 2, 3, 4});
  const auto turned = rotary_embedding(query, key, tensor_of(kInt32, {1}, Words{1}), cache, 4);
  EXPECT_EQ(values_of<float>(turned.query_out), (Floats{-3, -4, 1, 2, -7, -8, 5, 6}));
  const auto in_part = rotary_embedding(query, key, tensor_of(kInt32, {2, 1}, Words{0, 1}), cache,
                                        4, {.sections = Longs{1, 1}});
  EXPECT_EQ(values_of<float>(in_part.key_out), (Floats{1, -4, 3, 2}));
}

constexpr int64_t kCacheRows = 11;

Tensor positions_of(DType dtype, const Shape& shape) {
  Longs all(shape.size());
  for (int64_t i = 0; i < shape.size(); ++i) all[i] = (7 * i + 10) % kCacheRows;
  return dtype == kInt64 ? tensor_of(dtype, shape, all)
                         : tensor_of(dtype, shape, Words(all.begin(), all.end()));
}

void add_samples(Samples& all) {
  int turn = 0;
  for (const RotaryMode mode : {RotaryMode::kHalf, RotaryMode::kInterleave}) {
    for (const auto& [tokens, heads, size, pairs] : std::initializer_list<std::array<int64_t, 4>>{
             {5, 4, 64, 32}, {3, 70, 96, 16}, {70, 1, 39, 19}, {0, 2, 8, 4}, {2, 2, 3, 0}}) {
      const DType dtype = kFloatDTypes[++turn % 3];
      const Tensor query = moderate(dtype, {tokens, heads * size});
      const Tensor key = moderate(dtype, {tokens, 2, size}, 4);
      const Tensor cache = moderate(turn % 4 == 0 ? kFloat32 : dtype, {kCacheRows, 2 * pairs}, 0);
      all.push_back({text(dtype), call_of(query, key, positions_of(kInt64, {tokens}), cache, size,
                                          {.mode = mode})});
      all.push_back(
          {"sections", call_of(query, key, positions_of(kInt32, {3, tokens}), cache, size,
                               {.mode = mode,
                                .sections = Longs{pairs - pairs / 4 * 2, pairs / 4, pairs / 4},
                                .interleave_sections = turn % 2 == 0})});
    }
  }
}

void add_wild_tables(Samples& all, int64_t entries, int top) {
  const Tensor x = moderate(kFloat32, {entries, 16});
  all.push_back({"wild", call_of(x, x, moderate(kInt64, {entries}, 2 * top),
                                 moderate(kFloat32, {kCacheRows, 16}), 16, {})});
}

GpuPlans gpu_plans() { return {{"queries", "keys"}, {{kAccesses, kAccesses}}}; }

const bool kRegistered = register_tests("rotary_embedding", {.example = example,
                                                             .add_samples = add_samples,
                                                             .add_wild_tables = add_wild_tables,
                                                             .gpu_plans = gpu_plans});

}  // namespace
}  // namespace foothill::testing::rotary_embedding_test
