#include "operator_tests.h"

namespace foothill::testing::scatter_pa_kv_cache_test {
namespace {

void example() {
  const Tensor keys = tensor_of(kInt8, {2, 2, 1, 2}, Bytes(8, 9));
  const Tensor values = tensor_of(kInt8, {2, 2, 1, 1}, Bytes(4, 9));
  scatter_pa_kv_cache(tensor_of(kInt8, {3, 1, 2}, Bytes{1, 2, 3, 4, 5, 6}),
                      tensor_of(kInt8, {3, 1, 1}, Bytes{-1, -2, -3}), keys, values,
                      tensor_of(kInt32, {3}, Words{2, -1, 1}));
  EXPECT_EQ(values_of<std::int8_t>(keys), (Bytes{9, 9, 5, 6, 1, 2, 9, 9}));
  EXPECT_EQ(values_of<std::int8_t>(values), (Bytes{9, -3, -1, 9}));
}

// Returns a different slot for each token, but for every fourth, which is skipped.
Tensor distinct_slots(DType dtype, int64_t tokens, int64_t slots) {
  Longs all(tokens);
  for (int64_t t = 0; t < tokens; ++t) all[t] = t % 4 == 2 ? -1 : (5 * t + 3) % slots;
  return dtype == kInt64 ? tensor_of(dtype, {tokens}, all)
                         : tensor_of(dtype, {tokens}, Words(all.begin(), all.end()));
}

void add_samples(Samples& all) {
  int turn = 0;
  for (const DType dtype : {kInt8, kBFloat16, kFloat32}) {
    for (const auto& [tokens, heads, depth, value_depth] :
         std::initializer_list<std::array<int64_t, 4>>{
             {1, 1, 1, 32}, {0, 2, 8, 8}, {5, 3, 32, 7}, {9, 2, 64, 32}, {7, 1, 32, 0}}) {
      const Tensor key = moderate(dtype, {tokens, heads, depth}, 5);
      const Tensor value = moderate(dtype, {tokens, heads, value_depth}, 6);
      const Tensor slots = distinct_slots(++turn % 2 == 0 ? kInt32 : kInt64, tokens, 12);
      all.push_back({"plain", call_of(key, value, wild(dtype, {3, 4, heads, depth}),
                                      wild(dtype, {3, 4, heads, value_depth}), slots, {})});
      const int64_t run = dtype == kInt8 ? 32 : 16;
      if (depth % run != 0 || value_depth % run != 0) continue;
      all.push_back({"NZ", call_of(key, value, wild(dtype, {3, heads, depth / run, 4, run}),
                                   wild(dtype, {3, heads * value_depth / run, 4, run}), slots,
                                   {.cache_mode = CacheMode::kNz})});
    }
  }
  all.push_back({"mixed", call_of(wild(kInt8, {5, 1, 64}), wild(kBFloat16, {5, 1, 16}),
                                  wild(kInt8, {3, 2, 4, 32}), wild(kBFloat16, {3, 1, 4, 16}),
                                  distinct_slots(kInt32, 5, 12), {.cache_mode = CacheMode::kNz})});
  const Tensor many = moderate(kFloat16, {200, 4, 128});
  const Shape cache{16, 16, 4, 128};
  all.push_back({"for threads", call_of(many, many, wild(kFloat16, cache), wild(kFloat16, cache),
                                        distinct_slots(kInt32, 200, 256), {})});
}

void add_wild_tables(Samples& all, int64_t entries, int top) {
  const Tensor x = moderate(kFloat32, {entries, 2, 8});
  all.push_back(
      {"wild", call_of(x, x, moderate(kFloat32, {3, 4, 2, 8}), moderate(kFloat32, {3, 4, 2, 8}),
                       moderate(kInt64, {entries}, 2 * top), {})});
}

GpuPlans gpu_plans() { return {{"keys", "values"}, {{kAccesses, kAccesses}}}; }

const bool kRegistered = register_tests("scatter_pa_kv_cache", {.example = example,
                                                                .add_samples = add_samples,
                                                                .add_wild_tables = add_wild_tables,
                                                                .gpu_plans = gpu_plans});

}  // namespace
}  // namespace foothill::testing::scatter_pa_kv_cache_test
