// What the rest of the library assumes of the registry and its tables.
#include <numeric>
#include <set>

#include "api/invoke.h"
#include "core/groups.h"
#include "ops/quant/dynamic_quant/tiling.h"
#include "ops/registry.h"
#include "support.h"

namespace foothill::testing {
namespace {

TEST(Registry, DefinitionsAreWellFormed) {
  for (const OpDef* op : ops::registry()) {
    SCOPED_TRACE(op->name);
    for (const Soc soc : (kKnownSocs | Soc::kAny).members()) {
      for (const DTypeRow& row : op->rows_on(soc)) {
        EXPECT_EQ(row.size(), op->inputs.size() + op->outputs.size());
      }
    }
  }
}

TEST(Registry, EachOperatorHasWhatItsBackendsNeed) {
  for (const OpDef* op : ops::registry()) {
    SCOPED_TRACE(op->name);
    EXPECT_EQ(op->compose != nullptr, op->backends == Backends::kComposed);
    EXPECT_EQ(op->run_on_cpu != nullptr && op->explain_cpu != nullptr,
              op->backends != Backends::kComposed);
    EXPECT_EQ(op->explain_cuda != nullptr, op->backends == Backends::kCpuAndCuda);
  }
}

TEST(DTypeRows, AVariableHasOneValueInARow) {
  const TypeVar T{kFloat16, kInt8};
  const TypeVar U{kInt32, kInt64};
  std::vector<DTypeRow> rows;
  expand_row({T, T | kFloat32, U, kBool}, rows);
  std::vector<std::string> texts;
  texts.reserve(rows.size());
  for (const DTypeRow& row : rows)
    texts.push_back(concat(row[0], ", ", row[1], ", ", row[2], ", ", row[3]));
  EXPECT_EQ(texts, (std::vector<std::string>{"float16, float32 or float16, int32, bool",
                                             "float16, float32 or float16, int64, bool",
                                             "int8, float32 or int8, int32, bool",
                                             "int8, float32 or int8, int64, bool"}));
}

// Each of 30 outputs is its input plus the sum of the attribute of that position, if it is given.
OpDef wide_operator() {
  constexpr int kCount = 30;
  OpDef op{{.name = "wide",
            .inputs = {kCount, {"x"}},
            .outputs = {kCount, {"y"}},
            .attrs = {kCount, {.name = "terms", .type = AttrType::kInts}}},
           {.rows = {100, DTypeRow(2 * kCount, kInt8)}, .infer = [](Call& call) {
              for (int i = 0; i < kCount; ++i) call.yield(i, {});
            }}};
  op.rows.back().assign(2 * kCount, kInt64);
  op.run_on_cpu = [](const Call& call) {
    for (int i = 0; i < kCount; ++i) {
      const Ints terms = call.has_attr(i) ? call.ints(i) : Ints();
      *call.output(i).data<int64_t>() =
          std::reduce(terms.begin(), terms.end(), *call.input(i).data<int64_t>());
    }
  };
  return op;
}

TEST(Definition, HasNoCapOnOperandsAttributesOrRows) {
  const OpDef op = wide_operator();
  Call call(op);
  for (Operand& input : call.inputs) input = {tensor_of(kInt64, {}, Longs{5})};
  call.attrs[29] = Ints{10, 20};
  invoke(call, nullptr, {});
  EXPECT_EQ(values_of<int64_t>(call.output(28)), Longs{5});
  EXPECT_EQ(values_of<int64_t>(call.output(29)), Longs{35});
}

TEST(Definition, WithoutACudaKernelRefusesAGpuByName) {
  const OpDef op = wide_operator();
  Call call(op);
  const int64_t value = 0;
  for (Operand& input : call.inputs) input = {Tensor(&value, kInt64, {}, Device::cuda())};
  EXPECT_EQ(blame([&] { prepare(call); }), "x");
  EXPECT_EQ(blame([&] { explain(call, Device::cuda(), {1, 1}); }), "device");
}

TEST(Definition, MayBeAComposition) {
  const OpDef op{{.name = "swiglu_twice",
                  .inputs = {{"x"}},
                  .outputs = {{"y"}},
                  .backends = Backends::kComposed},
                 {.rows = {{kFloat32, kFloat32}},
                  .infer = [](Call& call) { call.yield(0, {call.shape(0)[0] / 4}); },
                  .compose =
                      [](const Call& call) {
                        swiglu(swiglu(call.input(0), {}, call.context()), {.out = call.output(0)},
                               call.context());
                      }}};
  Call call(op);
  call.inputs[0] = {tensor_of(kFloat32, {4}, Floats{40, 50, 2, -1})};
  invoke(call, nullptr, {});
  EXPECT_EQ(values_of<float>(call.output(0)), Floats{-4000});
  EXPECT_EQ(explain(call, Device::cuda(), {1, 1}).plan.size(), 1);
}

TEST(Definition, RefusesAMutatedInputThatSharesMemory) {
  const Tensor cache = Tensor::empty(kInt8, {1, 2, 1, 1});
  const Tensor token = tensor_of(kInt8, {1, 1, 1}, Bytes{1});
  const Tensor slot = tensor_of(kInt32, {1}, Words{0});
  const Tensor repeating(token.data(), kInt8, cache.shape(), {0, 0, 0, 0});
  EXPECT_EQ(blame([&] { scatter_pa_kv_cache(token, token, cache, cache, slot); }), "key_cache");
  EXPECT_EQ(blame([&] { scatter_pa_kv_cache(token, token, cache, repeating, slot); }),
            "value_cache");
}

TEST(Tiling, ThePlannerReachesAllLegalTuplesButTwo) {
  using namespace ops::dynamic_quant;
  std::set<int> unreached;
  for (const Tiling& tiling : legal_tilings()) unreached.insert(tiling.key());
  const std::set<int> legal = unreached;
  EXPECT_EQ(legal.size(), 51);

  using enum Granularity;
  for (const Granularity granularity : {kPerToken, kPerTensor, kPerChannel}) {
    for (const int64_t width : {0, 64, 12000, 30000}) {
      for (int flags = 0; flags < 16; ++flags) {
        const bool smoothed = (flags & 1) != 0;
        const Problem problem{1,        (flags & 8) != 0 ? 700 : 5,   width,           granularity,
                              smoothed, smoothed && (flags & 2) != 0, (flags & 4) != 0};
        const int key = choose_tiling(problem, {245760, 64}).key();
        EXPECT_TRUE(legal.contains(key)) << key;
        unreached.erase(key);
      }
    }
  }
  EXPECT_EQ(unreached, (std::set{38, 102}));  // MOE_LARGE_SHAPE without double buffering
}

std::vector<int64_t> groups_of(const Tensor& table, GroupTable::Form form) {
  GroupCursor cursor({table, form});
  std::vector<int64_t> groups(5);
  for (int row = 0; row < 5; ++row) groups[row] = cursor.group_of(row);
  return groups;
}

// Some interfaces cannot check a table's values first.
TEST(GroupCursor, StaysInBoundsWhateverTheTableHolds) {
  using enum GroupTable::Form;
  using Table = std::vector<int64_t>;
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  EXPECT_EQ(groups_of(tensor_of(kInt64, {4}, Table{-kMost, 1, kMost, kMost}), kCounts),
            (Table{1, 2, 2, 2, 2}));
  EXPECT_EQ(groups_of(tensor_of(kInt64, {4}, Table{2, -5, 1, 4}), kTotals),
            (Table{0, 0, 3, 3, -1}));
  EXPECT_EQ(groups_of(tensor_of(kInt64, {3, 2}, Table{3, 1, -7, 1, 2, 2}), kPairs),
            (Table{-1, -1, 2, 2, -1}));
}

}  // namespace
}  // namespace foothill::testing
