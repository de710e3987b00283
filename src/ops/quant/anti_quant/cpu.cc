#include "cpu/float_tiles.h"
#include "ops/quant/anti_quant/plan.h"
#include "ops/quant/cpu_codes.h"

FOOTHILL_BEGIN_TARGET
namespace anti_quant {
namespace {

using namespace ops::anti_quant;

// Reads the scale or the offset as float32, laid out to match a tile.
class Parameter {
 public:
  explicit Parameter(const Tensor* tensor)
      : reader_(reader_of(tensor)), single_(tensor != nullptr && tensor->size() == 1) {}

  Columns at(const TileRegion& region) {
    if (!reader_) return {.value = kNoOffset};
    if (single_) return {.value = *widen({reader_->read(0, 1), reader_->dtype(), 1}, buffer_)};
    if (region.column != column_ || region.size() > size_) {
      column_ = region.column;
      size_ = region.size();
      const void* repeated = reader_->read(column_, region.columns, region.rows);
      values_ = widen({repeated, reader_->dtype(), size_}, buffer_);
    }
    return {values_};
  }

 private:
  std::optional<Reader> reader_;
  bool single_;
  Buffer buffer_;
  int64_t column_ = 0;
  int64_t size_ = 0;
  const float* values_ = nullptr;
};

}  // namespace

void run(const Call& call) {
  const Problem problem(call);
  const TileGrid tiles = tiles_of(call);
  parallel_for(*call.executor, tiles.split(*call.executor), [&](int64_t first, int64_t last) {
    quant::CodeReader x(call.input(kX), problem.format);
    Parameter scales(&call.input(kScale));
    Parameter offsets(call.input_if_any(kOffset));
    Writer y(call.output(kY));
    for (int64_t index = first; index < last; ++index) {
      const TileRegion region = tiles[index];
      const int64_t begin = region.begin(problem.width);
      const float* v = x.read(begin, region.size());
      const Columns scale = scales.at(region);
      const Columns offset = offsets.at(region);
      write_floats(y, begin, region.size(), [=](int64_t i, auto count) {
        return (load(v + i, count) + offset.at(i, count)) * scale.at(i, count);
      });
    }
  });
}

}  // namespace anti_quant
FOOTHILL_END_TARGET
