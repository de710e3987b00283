// Samples of the operators around a layer of experts, for the CPU's plans and a GPU's alike.
#include <numeric>

#include "core/views.h"
#include "samples.h"
#include "support.h"

namespace foothill::testing {
namespace {

constexpr std::array kFloats{kFloat32, kFloat16, kBFloat16};

// From -1 to limit - 1.
Tensor ids_below(int limit, const Shape& shape) {
  Tensor ids = wild(kInt32, shape);
  for (int32_t& id : std::span(ids.data<int32_t>(), ids.size())) {
    id = static_cast<int32_t>(static_cast<std::uint32_t>(id) % (limit + 1)) - 1;
  }
  return ids;
}

Tensor group_list_of(std::vector<int64_t> counts, GroupListType type) {
  const auto experts = std::ssize(counts);
  if (type == GroupListType::kTotals)
    std::partial_sum(counts.begin(), counts.end(), counts.begin());
  if (type != GroupListType::kPairs) return tensor_of(kInt64, {experts}, counts);
  std::vector<int64_t> pairs;
  for (int64_t i = 0; i < experts; ++i) pairs.insert(pairs.end(), {experts - 1 - i, counts[i]});
  return tensor_of(kInt64, {experts, 2}, pairs);
}

void add_swiglu(std::vector<Sample>& all) {
  for (const DType dtype : kFloats) {
    for (const Shape& shape : {Shape{3, 2}, Shape{5, 74}, Shape{2, 3, 256}, Shape{0, 16}}) {
      all.push_back({text(dtype), call_of(moderate(dtype, shape), SwigluOptions{})});
    }
    all.push_back({"wild", call_of(wild(dtype, {2, 20016}), SwigluOptions{})});
    all.push_back({"inner", call_of(moderate(dtype, {3, 6, 8}), SwigluOptions{.dim = 1})});
  }
}

void add_quantize(std::vector<Sample>& all) {
  int turn = 0;
  for (const DType dtype : {kInt8, kUInt8, kInt32, kInt4}) {
    for (const Shape& shape : {Shape{3, 5, 16}, Shape{2, 3, 38}, Shape{0, 2, 8}}) {
      for (const int axis : {0, 1, 2}) {
        const Shape channels{axis == 0 ? 1 : shape[axis]};
        QuantizeOptions o{.axis = axis, .div_mode = ++turn % 2 == 0, .dst_type = dtype};
        const DType x = pick(turn / 2, {kFloat32, kFloat16, kBFloat16});
        const std::string name = concat("turn ", turn);
        all.push_back({name + ", wild", call_of(wild(x, shape), wild(x, channels), o)});
        o.offset = moderate(pick(turn, {kInt8, kUInt8, kInt32, kBFloat16, kFloat32}), channels, 5);
        all.push_back({name, call_of(moderate(x, shape, 6), moderate(kFloat32, channels, 2), o)});
      }
    }
  }
}

void add_grouped_matmul(std::vector<Sample>& all) {
  const auto transpose = [](const Tensor& lines, const Context&) { return transposed(lines); };
  int turn = 0;
  for (const auto& [experts, k, n] : std::initializer_list<std::array<int64_t, 3>>{
           {1, 1, 1}, {3, 0, 8}, {4, 37, 13}, {5, 132, 136}, {40, 16, 8}, {2, 520, 16}}) {
    std::vector<int64_t> counts(experts);
    for (int i = 0; i < experts; ++i) counts[i] = pick(i, {3, 0, 19, 1, 0, 8, 2});
    const int64_t rows = std::reduce(counts.begin(), counts.end()) + experts % 2;
    const Tensor x = wild(kInt8, {rows, k});
    for (const DType dtype : {kInt32, kBFloat16, kFloat16, kInt8}) {
      GroupedMatmulOptions o{.group_list_type = static_cast<GroupListType>(++turn % 3),
                             .output_dtype = dtype};
      if (dtype != kInt32)
        o.scale = moderate(dtype == kBFloat16 ? dtype : kFloat32, {experts, n}, -8);
      if (bits_of(dtype) == 16) o.pertoken_scale = moderate(kFloat32, {rows});
      if (turn % 5 < 3) o.bias = moderate(kInt32, {experts, n}, 12);
      const auto by = [&](const std::vector<Tensor>& weight) {
        return call_of(x, weight, group_list_of(counts, o.group_list_type), o);
      };
      const std::string name = concat("turn ", turn);
      all.push_back({name, by({wild(kInt8, {experts, k, n})})});
      all.push_back({name + ", packed", by({wild(kInt8, {experts, k, n})}), pack_weight});
      all.push_back({name + ", transposed", by({wild(kInt8, {experts, n, k})}), transpose});
      std::vector<Tensor> list(experts, wild(kInt8, {k, n}));
      for (int i = 1; i < std::min<int64_t>(experts, 7); ++i) list[i] = moderate(kInt8, {k, n}, i);
      all.push_back({name + ", a list", by(list)});
    }
  }
}

void add_moe_init_routing(std::vector<Sample>& all) {
  using enum RoutingQuantMode;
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
      const DType dtype = turn % 5 == 0 ? kInt8 : kFloats[turn / 2 % 3];
      all.push_back({concat("turn ", turn), call_of(moderate(dtype, {tokens, width}),
                                                    ids_below(experts, {tokens, slots}), o)});
    }
  }
}

void add_moe_token_unpermute(std::vector<Sample>& all) {
  int turn = 0;
  for (const DType dtype : kFloats) {
    for (const auto& [tokens, slots, width] : std::initializer_list<std::array<int, 3>>{
             {1, 1, 1}, {0, 2, 8}, {3, 0, 8}, {7, 3, 37}, {5, 8, 64}, {2, 2, 9000}}) {
      const Tensor x = moderate(dtype, {11, width});
      const Tensor rows = ids_below(11, {int64_t{tokens} * slots});
      all.push_back({"gathered", call_of(x, rows, MoeTokenUnpermuteOptions{})});
      all.push_back(
          {"weighted",
           call_of(x, rows, {.probs = moderate(kFloats[++turn / 2 % 3], {tokens, slots})})});
    }
  }
}

}  // namespace

std::vector<Sample> expert_samples() {
  std::vector<Sample> all;
  add_swiglu(all);
  add_quantize(all);
  add_grouped_matmul(all);
  add_moe_init_routing(all);
  add_moe_token_unpermute(all);
  return all;
}

}  // namespace foothill::testing
