// The stages that quantizers are made of. Each makes one pass over a dense tile.
#pragma once

#include "core/patches.h"
#include "cpu/flat.h"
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

  // v / scale + offset.
  void divide(int64_t begin, const Tile& tile, Columns scale, Columns offset);
  // The same, faster, for a scale and an offset that came from the range of these values.
  void divide_fitted(int64_t begin, const Tile& tile, float scale, float offset);
  // v * factor, which must be tame. 16-bit values can only go to int8.
  void multiply(int64_t begin, const Tile& tile, float factor);
  void clear(int64_t begin, int64_t n);

 private:
  template <class Encode>
  void emit(int64_t begin, int64_t n, const Encode& encode);

  Writer y_;
  Encoding encoding_;
  Buffer rescaled_;
  Buffer unpacked_;
};

FOOTHILL_END_TARGET
