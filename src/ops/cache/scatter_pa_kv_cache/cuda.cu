// A thread moves one element, or 16 bytes of them. The caches are addressed by their own strides: a
// staging copy would cost as much as the whole cache.
#include "cuda/launch.cuh"
#include "ops/cache/scatter_pa_kv_cache/plan.h"

namespace foothill::ops::scatter_pa_kv_cache {
namespace {

using namespace cuda;

// Unit is the type that a thread moves.
template <class Unit>
struct Scatter {
  Strided tokens;
  Strided cache;
  Strided mapping;
  bool wide_slots;
  int64_t size;      // of the tokens, in elements
  int64_t per_unit;  // elements
  Paging paging;
  Radix column_of = Radix(paging.width);
  Radix offset_of = Radix(paging.run);
  Radix position_of = Radix(paging.block_size);

  __device__ void operator()() const {
    const int64_t index = thread_in_grid() * per_unit;
    if (index >= size) return;
    int64_t token = index;
    const int64_t column = column_of.take(token);
    const std::byte* entry = mapping.address(token);
    int64_t block = wide_slots ? *reinterpret_cast<const int64_t*>(entry)
                               : *reinterpret_cast<const int32_t*>(entry);
    if (block < 0 || block >= paging.slots) return;
    const int64_t position = position_of.take(block);
    int64_t run = column;
    const int64_t offset = offset_of.take(run);
    std::byte* to = cache.address(paging.index_of(block, position, column - offset) + offset);
    *reinterpret_cast<Unit*>(to) = *reinterpret_cast<const Unit*>(tokens.address(index));
  }
};

}  // namespace

void run_on_cuda(const Call& call, cuda::Queue& queue) {
  const Tensor& mapping = call.input(kSlotMapping);
  for (const Side& side : kSides) {
    const Tensor& tokens = call.input(side.tokens);
    const auto move = [&]<class Unit>(Unit) {
      const int64_t per_unit = int64_t{sizeof(Unit)} / tokens.item_size();
      launch(queue, Grid::of_threads(tokens.size() / per_unit),
             Scatter<Unit>{Strided(tokens), Strided(call.input(side.cache)), Strided(mapping),
                           mapping.dtype() == DType::kInt64, tokens.size(), per_unit,
                           Paging(call, side)});
    };
    if (moves_vectors(call, side)) {
      move(uint4());
    } else if (tokens.item_size() == 4) {
      move(int32_t());
    } else {
      tokens.item_size() == 2 ? move(std::int16_t()) : move(std::int8_t());
    }
  }
}

}  // namespace foothill::ops::scatter_pa_kv_cache
