// The stages that quantizers are made of. Each makes one pass over a dense tile.
#pragma once

#include "cpu/flat.h"
#include "cpu/tile_grid.h"
#include "cpu/vectors.h"
#include "numerics/scaling.h"

FOOTHILL_BEGIN_TARGET

using cpu::Buffer;
using cpu::Flat;
using cpu::for_each_tile;
using cpu::Reader;
using cpu::reader_of;
using cpu::Writer;

// Views `size` dense values of float32, float16 or bfloat16.
struct Tile {
  const void* data;
  DType dtype;
  int64_t size;
  // Points to the 2 * size bytes that will be wanted next, which are prefetched while this tile is
  // encoded.
  const void* next = nullptr;

  const void* to_fetch() const { return next != nullptr ? next : data; }
};

// Holds a parameter for a tile: `values` has one for each element, or is null if `value` serves
// them all.
struct Columns {
  const float* values = nullptr;
  float value = 0;

  FOOTHILL_LANE F32 at(int64_t i, auto count) const {
    return values != nullptr ? load(values + i, count) : F32(value);
  }
};

// Returns the tile as float32: in place if it is that already, and otherwise in `buffer`.
const float* widen(const Tile& tile, Buffer& buffer);

// Returns the range of a tile's values, or only their largest magnitude if `symmetric`.
Bounds bounds_of(const Tile& tile, bool symmetric);

// Holds the Bounds of many slices, as two arrays with an entry for each.
struct Keys {
  int32_t* high;
  int32_t* low;
};

// Widens the bounds of each of `width` columns to include a [rows, width] tile.
void include_columns(const Tile& tile, int64_t width, bool symmetric, Keys keys);

// Scales tiles, encodes them and writes the codes. `begin` is a row-major position in y that counts
// codes, even where several share an element.
class Quantizer {
 public:
  Quantizer(const Tensor& y, Encoding encoding) : y_(y), encoding_(encoding) {}

  // Encodes scaled(v, i, count), which must be sanitized, for each vector v of the tile. The tile
  // is cut into periods of `period` values, and i is the position of v in its period, a multiple of
  // kLanes.
  template <class Scaled>
  void map(int64_t begin, const Tile& tile, int64_t period, Scaled scaled);
  // Encodes v / scale + offset for each value v of the tile.
  void divide(int64_t begin, const Tile& tile, Columns scale, Columns offset);
  // Does what `divide` does, faster, for a scale and an offset that came from the range of these
  // values.
  void divide_fitted(int64_t begin, const Tile& tile, float scale, float offset);
  // Encodes v * factor, which must be sanitized. A tile of 16-bit floats can only go to int8.
  void multiply(int64_t begin, const Tile& tile, float factor);
  void clear(int64_t begin, int64_t n);

 private:
  template <class Encode>
  void emit(int64_t begin, int64_t n, const Encode& encode);

  template <class T, class Scaled>
  void map_to_int8(const T* v, const void* next, int64_t n, Scaled scaled,
                   std::int8_t* codes) const;

  Writer y_;
  Encoding encoding_;
  Buffer rescaled_;
  Buffer nibbles_;
};

// Only int8 is so cheap to encode that a pass of its own would show.
template <class Scaled>
void Quantizer::map(int64_t begin, const Tile& tile, int64_t period, Scaled scaled) {
  visit_floats(tile.data, tile.dtype, [&]<class T>(const T* v) {
    if (encoding_.dtype == DType::kInt8) {
      const auto* next = static_cast<const std::uint16_t*>(tile.to_fetch());
      return y_.write<std::int8_t>(begin, tile.size, [&](std::int8_t* codes) {
        for_each_tile(0, tile.size, period, [&](int64_t i, int64_t n) {
          map_to_int8(v + i, next + i, n, scaled, codes + i);
        });
      });
    }
    auto* t = rescaled_.get<float>(tile.size);
    for_each_periodic(tile.size, period, [=](int64_t i, int64_t place, auto count) {
      store(t + i, scaled(load(v + i, count), place, count), count);
    });
    multiply(begin, {t, DType::kFloat32, tile.size, tile.next}, 1.0f);
  });
}

template <class T, class Scaled>
FOOTHILL_LOOP void Quantizer::map_to_int8(const T* v, const void* next, int64_t n, Scaled scaled,
                                          std::int8_t* codes) const {
  constexpr int64_t kStep = 4 * kLanes;
  const bool streamed = y_.streams(codes, n);
  const auto code_at = [=](int64_t i, auto count) {
    return Int8Encoder()(scaled(load(v + i, count), i, count));
  };
  const int64_t last = n - n % kStep;
  for (int64_t i = 0; i < last; i += kStep) {
    unrolled<ceil_div(2 * kStep, kCacheLine)>(
        [=](int k) { prefetch(next, 2 * i + k * kCacheLine); });
    const I32 bytes = to_bytes([=](int64_t j) { return code_at(i + j, Full()); });
    streamed ? store_words(codes + i, bytes, Streamed()) : store_words(codes + i, bytes, Full());
  }
  for_each_vector(n - last, [=](int64_t j, auto count) {
    store(codes + last + j, code_at(last + j, count), count);
  });
}

FOOTHILL_END_TARGET
