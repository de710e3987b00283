// What the rest of the library assumes of the registry and its tables.
#include <set>

#include "core/call.h"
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

// Some doors cannot check a table's values first.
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
