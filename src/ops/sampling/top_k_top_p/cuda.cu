// A block masks a row. It finds each cut by radix selection, a digit at a time: every thread sums
// the masses of its logits by their next digit, and the block then sees which digit holds the cut.
#include "cuda/vec.cuh"
#include "ops/sampling/top_k_top_p/lanes.h"
#include "ops/sampling/top_k_top_p/plan.h"

namespace foothill::ops::top_k_top_p {
namespace {

using namespace cuda;
using namespace cuda::top_k_top_p;

// A rank is a logit's key, made unsigned, followed by its column. It orders as a stable sort does.
using Rank = std::uint64_t;

constexpr int kColumnBits = 24;
constexpr int kRankBits = 32 + kColumnBits;
static_assert(kMostLogits <= 1 << kColumnBits && kColumnBits % kDigitBits == 0);

struct Row {
  const std::byte* logits;
  DType dtype;
  int width;

  FOOTHILL_LANE float operator[](int column) const { return load_float(logits, dtype, column); }
  FOOTHILL_LANE Rank rank(int column) const {
    return Rank{static_cast<unsigned>(rank_key((*this)[column]) ^ kLowestKey)} << kColumnBits |
           column;
  }
};

FOOTHILL_LANE int32_t key_in(Rank rank) {
  return static_cast<int32_t>(rank >> kColumnBits) ^ kLowestKey;
}

// Returns the lowest rank that stays when as many are dropped as can be without their masses
// exceeding budget_of(total). Its bits below `last_bit` are left zero.
template <class Mass, class Budget>
FOOTHILL_LANE Rank cut(const Row& row, int last_bit, const Mass& mass, const Budget& budget_of) {
  const int thread = thread_in_block();
  auto* totals = reinterpret_cast<int64_t*>(shared_words);  // [digit]
  int64_t* bins = totals + kDigits;                         // [thread][digit], with kBinPitch
  int64_t* own = bins + thread * kBinPitch;
  Rank prefix = 0;
  int64_t budget = -1;
  for (int bit = kRankBits - kDigitBits; bit >= last_bit; bit -= kDigitBits) {
    for (int digit = 0; digit < kDigits; ++digit) own[digit] = 0;
    for (int column = thread; column < row.width; column += kThreads) {
      const Rank rank = row.rank(column);
      if (const Rank digit = (rank ^ prefix) >> bit; digit < kDigits) own[digit] += mass(rank);
    }
    __syncthreads();
    if (thread < kDigits) {
      int64_t sum = 0;
      for (int other = 0; other < kThreads; ++other) sum += bins[other * kBinPitch + thread];
      totals[thread] = sum;
    }
    __syncthreads();
    if (budget < 0) {
      int64_t total = 0;
      for (int digit = 0; digit < kDigits; ++digit) total += totals[digit];
      budget = budget_of(total);
    }
    int digit = 0;
    while (digit < kDigits - 1 && budget >= totals[digit]) budget -= totals[digit++];
    prefix |= static_cast<Rank>(digit) << bit;
  }
  return prefix;
}

FOOTHILL_LANE Rank kth_largest(const Row& row, int64_t k) {
  return cut(
      row, kColumnBits, [](Rank) { return 1; }, [=](int64_t total) { return total - k; });
}

struct MaskRows {
  Rows logits;
  int width;
  Rows k;
  Rows p;
  Rows y;

  __device__ void operator()() const {
    const int64_t index = blockIdx.x;
    const Row row{logits[index], logits.dtype, width};
    const int64_t most = k ? std::max<int64_t>(k_of(index), 1) : width;
    Rank lowest = most < width ? kth_largest(row, most) : 0;
    const float largest = p ? value_of(key_in(kth_largest(row, 1))) : kInfinity;
    if (is_finite(largest)) {
      const float share = load_float(p.data, p.dtype, index);
      const auto mass = [=](Rank rank) {
        return rank < lowest ? 0 : static_cast<int64_t>(mass_of(key_in(rank), largest));
      };
      lowest = cut(row, 0, mass, [=](int64_t total) { return droppable_mass(share, total); });
    }
    for (int column = thread_in_block(); column < width; column += kThreads) {
      const Vec<float, 1> kept{row.rank(column) < lowest ? -kInfinity : row[column]};
      store_floats(y[index], y.dtype, column, kept, Partial(1));
    }
  }

  FOOTHILL_LANE int64_t k_of(int64_t index) const {
    return k.dtype == DType::kInt64 ? reinterpret_cast<const int64_t*>(k.data)[index]
                                    : reinterpret_cast<const int32_t*>(k.data)[index];
  }
};

}  // namespace

void run_on_cuda(const Call& call, cuda::Queue& queue) {
  launch(
      queue, block_per_row(call),
      MaskRows{queue.rows(call, kLogits), static_cast<int>(call.shape(kLogits)[1]),
               queue.rows(call, kK, Regularity::kDense), queue.rows(call, kP, Regularity::kDense),
               Rows(queue.write(call.output(kY), Regularity::kRows))});
}

}  // namespace foothill::ops::top_k_top_p
