#include "ops/attention/attention/plan.h"

#include "ops/attention/deal.h"

namespace foothill::ops::attention {

Plan::Plan(const Call& call) {
  if (call.shape(kQuery).size() == 0) return;
  sequences = sequences_of(call, kInputs);
  const Grouping groups(call);
  const int64_t width = call.shape(kQuery)[-1] + call.output(kY).shape()[-1];
  // A short sequence's tile takes several key heads, which lie side by side in most caches, as long
  // as that leaves a few tiles for each thread.
  const int64_t threads = call.executor->num_threads();
  const int64_t most_heads =
      threads == 1 ? groups.key_heads : std::ssize(sequences) * groups.key_heads / (4 * threads);
  for (const Sequence& sequence : sequences) {
    const int64_t rows = sequence.queries.extent * groups.size;
    if (rows == 0) continue;
    const int64_t heads = std::max<int64_t>(1, std::min(kTileRows / rows, most_heads));
    for (int64_t head = 0; head < groups.key_heads; head += heads) {
      const Range key_heads{head, std::min(head + heads, groups.key_heads)};
      // The last rows come first, as they see the most keys in causal attention.
      for (int64_t row = (rows - 1) / kTileRows * kTileRows; row >= 0; row -= kTileRows) {
        const Range some{row, std::min(row + kTileRows, rows)};
        tiles.push_back({sequence.index, key_heads, some});
        const int64_t keys = sequence.keys_of(groups.tokens_of(some)).size();
        cost += static_cast<double>(key_heads.size()) * cost_of(some.size(), keys, width);
      }
    }
  }
}

}  // namespace foothill::ops::attention
