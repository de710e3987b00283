#include "cpu/float_tiles.h"
#include "ops/quant/cpu_codes.h"
#include "ops/quant/dtype_cast/plan.h"

FOOTHILL_BEGIN_TARGET
namespace dtype_cast {

using namespace ops::dtype_cast;

void run(const Call& call) {
  const TileGrid tiles = tiles_of(call);
  const DType from = format_of(call);
  const auto to = call.attr<DType>(kDstType);
  parallel_for(*call.executor, tiles.split(*call.executor), [&](int64_t first, int64_t last) {
    FloatReader floats(call.input(kX));
    quant::CodeReader codes(call.input(kX), from);
    Writer y(call.output(kY));
    Quantizer quantizer(call.output(kY), {to});
    for (int64_t index = first; index < last; ++index) {
      const int64_t begin = tiles[index].column;
      const int64_t n = tiles[index].columns;
      const float* v = kFloatTypes.contains(from) ? floats.read(begin, n) : codes.read(begin, n);
      if (kFloatTypes.contains(to)) {
        write_floats(y, begin, n, [=](int64_t i, auto count) { return load(v + i, count); });
      } else {
        quantizer.map(begin, {v, DType::kFloat32, n}, n,
                      [](F32 t, int64_t /*i*/, auto /*count*/) { return sanitize(t); });
      }
    }
  });
}

}  // namespace dtype_cast
FOOTHILL_END_TARGET
