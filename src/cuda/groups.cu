#include "cuda/groups.cuh"
#include "cuda/warp.cuh"

namespace foothill::cuda {
namespace {

// One warp turns counts into cumulative sums, none above `rows`.
struct SumCounts {
  GroupTable table;
  int64_t rows;
  int64_t* ends;

  __device__ void operator()() const {
    const int lane = thread_in_block();
    int64_t total = 0;
    bool ended = false;
    for (int64_t entry = lane; entry - lane < table.size; entry += kWarp) {
      int64_t sum = entry < table.size ? table.value(entry) : 0;
      sum = sum < 0 ? 0 : sum < rows ? sum : rows;
      if (table.form == GroupTable::Form::kPairsUntilEmpty) {
        const unsigned empty = __ballot_sync(kWholeWarp, sum == 0);
        if (ended || empty << (kWarp - 1 - lane) != 0) sum = 0;
        ended = ended || empty != 0;
      }
      sum = std::min(total + running_total(sum), rows);
      if (entry < table.size) ends[entry] = sum;
      total = __shfl_sync(kWholeWarp, sum, kWarp - 1);
    }
  }
};

}  // namespace

Groups::Groups(Queue& queue, const GroupTable& table, int64_t rows) : table_(table), ends_(table) {
  using enum GroupTable::Form;
  if (table.form == kNone || table.form == kTotals) return;
  const Tensor ends = queue.scratch(DType::kInt64, {table.size});
  launch(queue, {1, kWarp}, SumCounts{table, rows, ends.data<int64_t>()});
  ends_ = GroupTable(ends, kTotals);
}

}  // namespace foothill::cuda
