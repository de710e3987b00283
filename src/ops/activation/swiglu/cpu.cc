#include "cpu/copy.h"
#include "cpu/stages.h"
#include "ops/activation/swiglu/lanes.h"
#include "ops/activation/swiglu/plan.h"

FOOTHILL_BEGIN_TARGET
namespace swiglu {
namespace {

using namespace ops::swiglu;

template <class T>
void activate(const Call& call, const TileGrid& tiles, int64_t first, int64_t last) {
  const int64_t width = tiles.width;
  Reader gates(call.input(kX));
  Reader partners(call.input(kX));
  Writer out(call.output(kY));
  Buffer buffer;
  const auto operands = [&](const TileRegion& region) -> std::array<const T*, 2> {
    const int64_t begin = region.begin(2 * width);
    const int64_t n = region.size();
    if (region.rows == 1) return {gates.read<T>(begin, n), partners.read<T>(begin + width, n)};
    T* const halves = buffer.get<T>(2 * n);
    cpu::split_halves(gates.read(begin, 2 * n), region.rows, width, sizeof(T), halves);
    return {halves, halves + n};
  };
  for (int64_t index = first; index < last; ++index) {
    const TileRegion region = tiles[index];
    out.write<T>(region.begin(width), region.size(), [&, x = operands(region)](T* y) {
      for_each_vector(region.size(), [=](int64_t i, auto count) {
        store(y + i, gated(load(x[0] + i, count), load(x[1] + i, count)), count);
      });
    });
  }
}

}  // namespace

void run(const Call& call) {
  const TileGrid tiles = tiles_of(call);
  parallel_for(*call.executor, tiles.split(*call.executor), [&](int64_t first, int64_t last) {
    visit_float(call.dtype(kX), [&]<class T>(T) { activate<T>(call, tiles, first, last); });
  });
}

}  // namespace swiglu
FOOTHILL_END_TARGET
