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

// Values of any float type.
struct Tile {
  const void* data;
  DType dtype;
  int64_t size;
  // As many 16-bit values that will be wanted next, which are fetched while this tile is encoded.
  const void* next = nullptr;
};

// A parameter with one value per column of a tile, or one for all.
struct Columns {
  const float* values = nullptr;
  float value = 0;

  FOOTHILL_LANE F32 at(int64_t i, auto count) const {
    return values != nullptr ? load(values + i, count) : F32(value);
  }
};

// The tile as float32: where it lies if it is that already, else in `buffer`.
const float* widen(const Tile& tile, Buffer& buffer);

Bounds bounds_of(const Tile& tile, bool symmetric);

// The Bounds of many slices.
struct Keys {
  int32_t* high;
  int32_t* low;
};

// Widens bounds that are kept per column, for a tile of rows of this width.
void include_columns(const Tile& tile, int64_t width, bool symmetric, Keys keys);

// Scales tiles, encodes them and writes the codes. Positions count codes, however they are packed.
class Quantizer {
 public:
  Quantizer(const Tensor& y, Encoding encoding) : y_(y), encoding_(encoding) {}

  // scaled(v, i, count), which must be sanitized, of each vector v. Its place i is a multiple of
  // kLanes, and starts again from 0 every `period` values.
  template <class Scaled>
  void map(int64_t begin, const Tile& tile, int64_t period, Scaled scaled);
  // v / scale + offset.
  void divide(int64_t begin, const Tile& tile, Columns scale, Columns offset);
  // The same, faster, for a scale and an offset that came from the range of these values.
  void divide_fitted(int64_t begin, const Tile& tile, float scale, float offset);
  // v * factor, which must be sanitized. 16-bit values can only go to int8.
  void multiply(int64_t begin, const Tile& tile, float factor);
  void clear(int64_t begin, int64_t n);

 private:
  template <class Encode>
  void emit(int64_t begin, int64_t n, const Encode& encode);

  template <class T, class Scaled>
  void map_to_int8(const T* v, const void* next, int64_t n, Scaled scaled,
                   std::int8_t* codes) const;

  static constexpr int64_t kWorthStreaming = 1024;  // codes in a run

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
      const auto* next = static_cast<const std::uint16_t*>(tile.next != nullptr ? tile.next : v);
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
  const bool streamed = y_.streams() && n >= kWorthStreaming &&
                        reinterpret_cast<std::uintptr_t>(codes) % kCacheLine == 0;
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
