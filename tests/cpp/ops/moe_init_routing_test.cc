#include "operator_tests.h"

namespace foothill::testing::moe_init_routing_test {
namespace {

void example() {
  const auto [rows, row_idx, totals, unused] =
      moe_init_routing(tensor_of(kInt8, {2, 1}, Bytes{2, 4}),
                       tensor_of(kInt32, {2, 2}, Words{2, 0, 0, 2}), {.expert_num = 3});
  EXPECT_EQ(values_of<std::int8_t>(rows), (Bytes{2, 4, 2, 4}));
  EXPECT_EQ(values_of<std::int32_t>(row_idx), (Words{2, 0, 1, 3}));
  EXPECT_EQ(values_of<std::int64_t>(totals), (Longs{2, 2, 4}));
}

void add_low_bit_samples(Samples& all) {
  int turn = 0;
  for (const int width : {38, 128, 2088}) {
    const Tensor ids = ids_below(4, {3, 2});
    MoeInitRoutingOptions o{.expert_num = 4, .expert_start = 1};
    for (const auto mode : {RoutingQuantMode::kInt4, RoutingQuantMode::kMxFp8E5M2,
                            RoutingQuantMode::kMxFp8E4M3FN, RoutingQuantMode::kMxFp4}) {
      o.quant_mode = mode;
      const Tensor x = moderate(kFloatDTypes[++turn % 3], {3, width});
      all.push_back({concat("low bit, turn ", turn), call_of(x, ids, o)});
    }
    o.quant_mode = RoutingQuantMode::kNone;
    o.scale = wild(kUInt8, {3, ceil_div(width, 64), 2});
    all.push_back({concat("MX rows of ", width), call_of(wild(kFloat8E5M2, {3, width}), ids, o)});
  }
}

void add_samples(Samples& all) {
  using enum RoutingQuantMode;
  add_low_bit_samples(all);
  int turn = 0;
  for (const auto& [tokens, slots, width, experts] :
       std::initializer_list<std::array<int, 4>>{{1, 1, 1, 1},
                                                 {0, 2, 16, 4},
                                                 {9, 3, 37, 5},
                                                 {5, 4, 64, 70},
                                                 {400, 3, 8, 7},
                                                 {300, 4, 2, 600},
                                                 {2, 2, 1040, 3},
                                                 {2, 2, 1042, 3},
                                                 {1, 2, 16392, 2},
                                                 {1, 2, 16394, 2}}) {
    for (const RoutingQuantMode mode : {kNone, kStatic, kDynamic, kDynamic, kNone}) {
      MoeInitRoutingOptions o{
          .expert_num = experts,
          .active_num = ++turn % 7 == 0 ? tokens : -1,
          .quant_mode = mode,
          .group_list_type = static_cast<GroupListType>(turn % 3),
          .row_idx_type = turn % 4 == 0 ? RowIdxType::kScatter : RowIdxType::kGather};
      int active = experts;
      if (turn % 2 == 0 && experts > 2) {
        o.expert_start = 1;
        o.expert_end = experts - 1;
        active -= 2;
      }
      if (mode == kStatic) o.scale = o.offset = moderate(kFloat32, {1}, 5);
      if (turn % 5 == 3) o.scale = moderate(kFloat32, {turn % 3 == 0 ? 1 : active, width});
      if (turn % 5 == 0) o.scale = moderate(kFloat32, {tokens});
      const DType dtype = turn % 5 == 0 ? kInt8 : kFloatDTypes[turn / 2 % 3];
      all.push_back({concat("turn ", turn), call_of(moderate(dtype, {tokens, width}),
                                                    ids_below(experts, {tokens, slots}), o)});
    }
  }
}

void add_wild_tables(Samples& all, int64_t entries, int top) {
  all.push_back({"wild", call_of(moderate(kFloat32, {20, 8}), moderate(kInt32, {20, 3}, top),
                                 MoeInitRoutingOptions{.expert_num = entries})});
}

GpuPlans gpu_plans() {
  return {{"traversal", "passes", "access"},
          {{{"a thread per vector", "a team per scale"}, kAccesses},
           {kWholeRows, {"one"}, kAccesses},
           {{"several blocks per row"}, {"one", kTwoPasses}, kAccesses}}};
}

const bool kRegistered = register_tests("moe_init_routing", {.example = example,
                                                             .add_samples = add_samples,
                                                             .add_wild_tables = add_wild_tables,
                                                             .gpu_plans = gpu_plans});

}  // namespace
}  // namespace foothill::testing::moe_init_routing_test
