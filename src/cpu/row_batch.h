// Short rows go through the stages several at a time, as one dense tile: a row batch. These are the
// steps that must know where its rows end.
#pragma once

#include "cpu/stages.h"

FOOTHILL_BEGIN_TARGET

// Works on dense [rows, width] tiles, with a range or a parameter for each row.
class RowBatch {
 public:
  // A row narrower than a vector gets a slot of a power of two lanes, and shares the vector.
  explicit RowBatch(int64_t width)
      : width_(width), slot_(std::bit_ceil<std::uint64_t>(std::min(width, kLanes))) {
    for (int64_t lane = 0; lane < kLanes && width <= kLanes; ++lane) {
      row_of_lane_[lane] = static_cast<int32_t>(lane / width_);
      lane_of_slot_[lane] =
          static_cast<int32_t>(lane / slot_ * width_ + std::min(lane % slot_, width_ - 1));
    }
  }

  // Returns memory for one float per row, with the padding that `for_each` needs after it.
  static float* per_row(Buffer& buffer, int64_t rows) { return buffer.get<float>(rows + kLanes); }

  // Returns the bounds of each row of the tile. They are valid until the next call.
  Keys measure(const Tile& tile, bool symmetric) {
    const int64_t rows = tile.size / width_;
    const int64_t room = rows * slot_ + 2 * kLanes;
    int32_t* const high = keys_.get<int32_t>(2 * room);
    int32_t* const low = high + room;
    const auto larger = [](I32 a, I32 b) { return max(a, b); };
    if (symmetric) {
      reduce(
          tile, high, [](F32 v) { return magnitude_key(v); }, larger);
      return {high, high};
    }
    const auto key = [](F32 v) { return key_of(v); };
    reduce(tile, high, key, larger);
    reduce(tile, low, key, [](I32 a, I32 b) { return min(a, b); });
    return {high, low};
  }

  // Calls visit(i, count, of_row) for vectors that cover `rows` rows; a few elements may be visited
  // twice. Given one value per row, of_row(values) returns that of each lane's row, and may read a
  // vector past their end.
  template <class Visitor>
  FOOTHILL_LOOP void for_each(int64_t rows, Visitor visit) const {
    if (width_ <= kLanes) {
      const I32 lanes = load(row_of_lane_.data(), Full());
      return for_each_narrow(rows, [=](int64_t row, int64_t i, auto count) {
        visit(i, count, [=](const float* values) {
          return as_float(permute(as_int(load(values + row, Full())), lanes));
        });
      });
    }
    for (int64_t row = 0, width = width_; row < rows; ++row) {
      const auto of_row = [=](const float* values) { return F32(values[row]); };
      const int64_t last = (row + 1) * width - kLanes;
      for (int64_t i = row * width; i < last; i += kLanes) visit(i, Full(), of_row);
      visit(last, Full(), of_row);
    }
  }

  // Applies function(v, of_row) to each vector of the tile, and returns a float32 tile in `buffer`.
  template <class Function>
  Tile map(const Tile& tile, Buffer& buffer, Function function) const {
    auto* t = buffer.get<float>(tile.size);
    visit_floats(tile.data, tile.dtype, [&](const auto* v) {
      for_each(tile.size / width_, [=, next = tile.to_fetch()](int64_t i, auto count, auto of_row) {
        prefetch(next, 2 * i);
        store(t + i, function(load(v + i, count), of_row), count);
      });
    });
    return {t, DType::kFloat32, tile.size, tile.next};
  }

  // Encodes function(v, of_row), which must be sanitized, as the codes of y from `begin` on.
  template <class Function>
  void encode(Quantizer& y, int64_t begin, const Tile& tile, Function function) {
    if (width_ % kLanes != 0) return y.multiply(begin, map(tile, mapped_, function), 1.0f);
    // No vector spans two rows. Its row is i / width, which this gives exactly for i below 2^16.
    static_assert(kTile <= 1 << 16);
    const int64_t inverse = ceil_div(int64_t{1} << 32, width_);
    y.map(begin, tile, tile.size, [=](F32 v, int64_t i, auto /*count*/) {
      return function(v, [=](const float* values) { return F32(values[i * inverse >> 32]); });
    });
  }

 private:
  template <class Visitor>
  FOOTHILL_LOOP void for_each_narrow(int64_t rows, Visitor visit) const {
    const int64_t width = width_;
    const int64_t step = kLanes / slot_;
    int64_t row = 0;
    for (; row * width + kLanes <= rows * width; row += step) visit(row, row * width, Full());
    for (; row < rows; row += step) visit(row, row * width, Partial{(rows - row) * width});
  }

  // Brings each row down to its slot, then halves all the slots together until one key is left.
  template <class Key, class Pick>
  FOOTHILL_LOOP void reduce(const Tile& tile, int32_t* keys, Key key, Pick pick) const {
    const int64_t width = width_;
    const int64_t rows = tile.size / width;
    visit_floats(tile.data, tile.dtype, [&](const auto* v) {
      if (width <= kLanes) {
        const I32 lanes = load(lane_of_slot_.data(), Full());
        return for_each_narrow(rows, [=, slot = slot_](int64_t row, int64_t i, auto count) {
          store(keys + row * slot, permute(key(load(v + i, count)), lanes), Full());
        });
      }
      for (int64_t row = 0; row < rows; ++row, v += width) {
        prefetch(tile.to_fetch(), 2 * row * width);
        I32 best = key(load(v + width - kLanes, Full()));
        for (int64_t i = 0; i < width - kLanes; i += kLanes) {
          best = pick(best, key(load(v + i, Full())));
        }
        store(keys + row * kLanes, best, Full());
      }
    });
    for (int64_t n = rows * slot_ / 2; n >= rows; n /= 2) {
      for (int64_t i = 0; i < n; i += kLanes) {
        const auto [even, odd] = deinterleave(keys + 2 * i);
        store(keys + i, pick(even, odd), Full());
      }
    }
  }

  int64_t width_;
  int64_t slot_;
  std::array<int32_t, kLanes> row_of_lane_{};
  std::array<int32_t, kLanes> lane_of_slot_{};
  Buffer keys_;
  Buffer mapped_;
};

FOOTHILL_END_TARGET
