#include "cpu/row_batch.h"
#include "ops/quant/quantize/lanes.h"
#include "ops/quant/quantize/plan.h"

FOOTHILL_BEGIN_TARGET
namespace quantize {
namespace {

using namespace ops::quantize;

// Reads a scale or an offset of any dtype as float32, laid out to match a tile.
class Parameter {
 public:
  Parameter(const Tensor* tensor, const Problem& problem)
      : problem_(problem), reader_(reader_of(tensor)) {}

  Columns at(const TileRegion& region) {
    if (!reader_) return {.value = kNoOffset};
    if (problem_.per_column) return {floats(region.column, region.columns, region.rows)};
    const int64_t channels = problem_.channels;
    const int64_t channel = region.row % channels;
    if (region.rows == 1) return {.value = *floats(channel, 1, 1)};

    float* const of_rows = RowBatch::per_row(of_rows_, region.rows);
    for (int64_t done = 0, from = channel; done < region.rows; done += channels - from, from = 0) {
      const int64_t n = std::min(channels - from, region.rows - done);
      std::copy_n(floats(from, n, 1), n, of_rows + done);
    }
    float* const spread = spread_.get<float>(region.size());
    RowBatch(region.columns).for_each(region.rows, [=](int64_t i, auto count, auto of_row) {
      store(spread + i, of_row(of_rows), count);
    });
    return {spread};
  }

 private:
  const float* floats(int64_t begin, int64_t columns, int64_t times) {
    const int64_t n = columns * times;
    if (begin == begin_ && n <= size_) return floats_;
    begin_ = begin;
    size_ = n;
    const void* values = reader_->read(begin, columns, times);
    const auto convert = [&]<class T>(T) {
      const T* from = static_cast<const T*>(values);
      auto* to = buffer_.get<float>(n);
      for_each_vector(
          n, [=](int64_t i, auto count) { store(to + i, to_float(load(from + i, count)), count); });
      return floats_ = to;
    };
    if (reader_->dtype() == DType::kInt8) return convert(std::int8_t());
    if (reader_->dtype() == DType::kUInt8) return convert(std::uint8_t());
    if (reader_->dtype() == DType::kInt32) return convert(int32_t());
    return floats_ = widen({values, reader_->dtype(), n}, buffer_);
  }

  const Problem& problem_;
  std::optional<Reader> reader_;
  Buffer buffer_;
  Buffer of_rows_;
  Buffer spread_;
  int64_t begin_ = 0;
  int64_t size_ = 0;
  const float* floats_ = nullptr;
};

void quantize_tiles(const Call& call, const TileGrid& tiles, int64_t first, int64_t last) {
  const Problem problem(call);
  const auto dtype = call.attr<DType>(kDstType);
  const bool divides = call.attr<bool>(kDivMode);
  Reader x(call.input(kX));
  Parameter scales(&call.input(kScale), problem);
  Parameter offsets(call.input_if_any(kOffset), problem);
  Writer y(call.output(kY));
  Quantizer quantizer(call.output(kY), {dtype});

  const auto quantize = [&](const TileRegion& region) {
    const int64_t begin = region.begin(problem.width);
    const Tile tile{x.read(begin, region.size()), x.dtype(), region.size()};
    const auto scaled = [divides, scale = scales.at(region), offset = offsets.at(region)](
                            F32 v, int64_t i, auto count) {
      return affine(v, scale.at(i, count), offset.at(i, count), divides);
    };
    const auto write_as = [&]<class T>(T) {
      y.write<T>(begin, tile.size, [&](T* codes) {
        visit_floats(tile.data, tile.dtype, [&](const auto* v) {
          for_each_vector(tile.size, [=](int64_t i, auto count) {
            store(codes + i, nearest_saturated(scaled(load(v + i, count), i, count)), count);
          });
        });
      });
    };
    if (dtype == DType::kUInt8) return write_as(std::uint8_t());
    if (dtype == DType::kInt32) return write_as(int32_t());
    quantizer.map(begin, tile, tile.size,
                  [=](F32 v, int64_t i, auto count) { return sanitize(scaled(v, i, count)); });
  };
  for (int64_t index = first; index < last; ++index) quantize(tiles[index]);
}

}  // namespace

void run(const Call& call) {
  const TileGrid tiles = tiles_of(call);
  parallel_for(*call.executor, tiles.split(*call.executor),
               [&](int64_t first, int64_t last) { quantize_tiles(call, tiles, first, last); });
}

}  // namespace quantize
FOOTHILL_END_TARGET
