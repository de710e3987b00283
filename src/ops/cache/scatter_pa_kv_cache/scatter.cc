// The CPU kernel. It only copies, so one compilation serves every instruction set.
#include "cpu/flat.h"
#include "ops/cache/scatter_pa_kv_cache/plan.h"

namespace foothill::ops::scatter_pa_kv_cache {
namespace {

void scatter(const Call& call, const Side& side, int64_t first, int64_t last) {
  const Paging paging(call, side);
  if (paging.width == 0) return;
  const int64_t count = call.shape(kKey)[0];
  const cpu::Flat mapping(call.input(kSlotMapping));
  const cpu::Flat cache(call.input(side.cache));
  cpu::Reader tokens = cpu::Reader::at_random(call.input(side.tokens));
  for (int64_t token = 0; token < count; ++token) {
    const int64_t slot = mapping.integer_at(token);
    if (slot < 0 || slot >= paging.slots || slot % count < first || slot % count >= last) continue;
    const int64_t block = slot / paging.block_size;
    const int64_t position = slot % paging.block_size;
    const auto* bytes = tokens.read<std::byte>(token * paging.width, paging.width);
    for (int64_t column = 0; column < paging.width; column += paging.run) {
      cache.scatter(paging.index_of(block, position, column), paging.run,
                    bytes + column * cache.item_size());
    }
  }
}

}  // namespace

void run_on_cpu(const Call& call) {
  parallel_for(*call.executor, split_of(call), [&](int64_t first, int64_t last) {
    for (const Side& side : kSides) scatter(call, side, first, last);
  });
}

}  // namespace foothill::ops::scatter_pa_kv_cache
