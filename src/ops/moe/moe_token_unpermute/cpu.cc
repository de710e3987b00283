#include <optional>

#include "cpu/stages.h"
#include "ops/moe/moe_token_unpermute/plan.h"

FOOTHILL_BEGIN_TARGET
namespace moe_token_unpermute {
namespace {

using namespace ops::moe_token_unpermute;

template <class T>
void sum_tiles(const Call& call, const TileGrid& tiles, int64_t first, int64_t last) {
  const int64_t slots = slots_of(call);
  const int64_t rows = call.shape(kX)[0];
  const Flat indices(call.input(kRowIdx));
  std::optional<Flat> probs;
  if (call.has(kProbs)) probs.emplace(call.input(kProbs));
  Reader x = Reader::at_random(call.input(kX));
  Writer out(call.output(kY));
  Buffer buffer;
  Buffer widened;

  for (int64_t index = first; index < last; ++index) {
    const TileRegion region = tiles[index];
    const int64_t token = region.row;
    const int64_t n = region.columns;
    auto* sum = buffer.get<float>(n);
    std::memset(sum, 0, n * sizeof(float));
    for (int64_t pair = token * slots; pair < (token + 1) * slots; ++pair) {
      const int64_t row = indices.at<int32_t>(pair);
      if (row < 0 || row >= rows) continue;
      const float weight = probs ? *widen({probs->address(pair), probs->dtype(), 1}, widened) : 1;
      const T* v = x.read<T>(row * tiles.width + region.column, n);
      for_each_vector(n, [=](int64_t i, auto count) {
        store(sum + i, load(sum + i, count) + load(v + i, count) * weight, count);
      });
    }
    out.write<T>(region.begin(tiles.width), n, [=](T* y) {
      for_each_vector(n, [=](int64_t i, auto count) { store(y + i, load(sum + i, count), count); });
    });
  }
}

}  // namespace

void run(const Call& call) {
  const TileGrid tiles = tiles_of(call);
  parallel_for(*call.executor, tiles.split(*call.executor), [&](int64_t first, int64_t last) {
    visit_float(call.dtype(kX), [&]<class T>(T) { sum_tiles<T>(call, tiles, first, last); });
  });
}

}  // namespace moe_token_unpermute
FOOTHILL_END_TARGET
