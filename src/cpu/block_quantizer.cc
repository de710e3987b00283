#include "cpu/block_quantizer.h"

#include "numerics/block_fitting.h"

FOOTHILL_BEGIN_TARGET
namespace {

// Finds the key of the largest magnitude in each of some whole blocks. Each block is brought down
// to one vector, and all of those are then halved together. 16-bit floats are compared as their
// bits, two to a lane, and only the winners are widened.
template <class T>
FOOTHILL_LOOP void largest_of_blocks(const T* v, int64_t blocks, int64_t size, int32_t* keys) {
  constexpr bool kHalves = sizeof(T) == 2;
  constexpr int kPerVector = kHalves ? 2 * kLanes : kLanes;
  const auto larger = [](I32 a, I32 b) { return kHalves ? max_halves(a, b) : max(a, b); };
  const auto largest_of_step = [=](const T* from) {
    const auto magnitudes = [=](int k) {
      return load_words(from + k * kPerVector) & (kHalves ? 0x7FFF7FFF : 0x7FFFFFFF);
    };
    I32 best = magnitudes(0);
    unrolled<kBlockStep / kPerVector - 1>([&](int k) { best = larger(best, magnitudes(k + 1)); });
    return best;
  };
  for (int64_t block = 0; block < blocks; ++block, v += size) {
    I32 best = largest_of_step(v);
    for (int64_t i = kBlockStep; i < size; i += kBlockStep) {
      best = larger(best, largest_of_step(v + i));
    }
    store(keys + block * kLanes, best, Full());
  }
  for (int64_t slot = kLanes / 2; slot > 0; slot /= 2) {
    for (int64_t i = 0; i < blocks * slot; i += kLanes) {
      const auto [even, odd] = deinterleave(keys + 2 * i);
      store(keys + i, larger(even, odd), Full());
    }
  }
  for (int64_t i = 0; kHalves && i < blocks; i += kLanes) {
    const I32 pair = load(keys + i, Full());
    const I32 bits = max(pair >> 16, pair & 0xFFFF);
    store(keys + i, as_int(std::is_same_v<T, Float16> ? widen_float16(bits) : widen_bfloat16(bits)),
          Full());
  }
}

}  // namespace

const int32_t* BlockQuantizer::measure_blocks(const Tile& tile) {
  const int64_t size = grid_.block_columns;
  const int64_t whole = tile.size / size;
  auto* keys = of_blocks_.get<int32_t>((whole + 2) * kLanes);
  visit_floats(tile.data, tile.dtype, [&](const auto* v) {
    largest_of_blocks(v, whole, size, keys);
    if (const int64_t rest = tile.size - whole * size; rest > 0) {
      keys[whole] = bounds_of({v + whole * size, tile.dtype, rest}, /*symmetric=*/true).high;
    }
  });
  return keys;
}

BlockQuantizer::Scales BlockQuantizer::fit(const int32_t* keys, int64_t blocks) {
  const int64_t room = blocks + kLanes;
  float* const scale = scales_.get<float>(2 * room);
  float* const reciprocal = scale + room;
  bool ordinary = true;
  for_each_vector(blocks, [&, rule = rule_](int64_t i, auto count) {
    const F32 fitted = block_scale(load(keys + i, count), rule);
    ordinary &= all(count, is_ordinary(fitted));
    store(scale + i, fitted, Full());
    store(reciprocal + i, 1.0f / fitted, Full());
  });
  return {scale, reciprocal, ordinary};
}

void BlockQuantizer::record(int64_t first, int64_t blocks, const float* scale) {
  if (!rule_.is_mx()) return scale_.scatter(first, blocks, scale);
  scale_.write<std::uint8_t>(first, blocks, [=](std::uint8_t* codes) {
    for_each_vector(blocks, [=](int64_t i, auto count) {
      store(codes + i, e8m0_code(load(scale + i, count)), count);
    });
  });
}

void BlockQuantizer::encode(int64_t begin, const Tile& tile, int64_t columns,
                            const Scales& scales) {
  // pick(array, i, count) gives the entries of the blocks that the vector at column i lies in.
  const auto encode_by = [&, scale = scales.scale, reciprocal = scales.reciprocal](auto pick) {
    if (!scales.ordinary) {
      y_.map(begin, tile, columns, [=](F32 v, int64_t i, auto count) {
        return rescale(v, pick(scale, i, count), kNoOffset);
      });
    } else if (rule_.is_mx()) {
      y_.map(begin, tile, columns,
             [=](F32 v, int64_t i, auto count) { return v * pick(reciprocal, i, count); });
    } else {
      y_.map(begin, tile, columns, [=](F32 v, int64_t i, auto count) {
        return Divisor(pick(scale, i, count), pick(reciprocal, i, count)).divide(v);
      });
    }
  };
  if (grid_.block_columns == 1) {
    return encode_by([](const float* of, int64_t i, auto count) { return load(of + i, count); });
  }
  // No vector spans two blocks. This gives i / block_columns exactly for i below 2^16.
  const int64_t inverse = ceil_div(int64_t{1} << 32, grid_.block_columns);
  encode_by([=](const float* of, int64_t i, auto /*count*/) { return F32(of[i * inverse >> 32]); });
}

void BlockQuantizer::quantize(int64_t band, int64_t column, int64_t columns, Reader& x,
                              int64_t x_row) {
  const int64_t width = grid_.width;
  const BlockGrid::Band rows = grid_.band(band / grid_.bands, band % grid_.bands);
  const auto for_each_part = [&](const auto& visit) {
    for_each_tile(0, rows.rows, columns == width ? kTile / width : 1, [&](int64_t row, int64_t n) {
      const int64_t first = (x_row + row) * width + column;
      const int64_t next = first + (grid_.block_rows == 1 ? columns : n * width);
      visit((rows.row + row) * width + column,
            Tile{x.read(first, n * columns), x.dtype(), n * columns, x.address(next)});
    });
  };

  const int32_t* keys = nullptr;
  if (grid_.block_rows == 1 && grid_.block_columns > 1) {
    for_each_part([&](int64_t /*begin*/, const Tile& tile) { keys = measure_blocks(tile); });
  } else {
    auto* high = of_columns_.get<int32_t>(columns);
    std::fill_n(high, columns, 0);
    for_each_part([&](int64_t /*begin*/, const Tile& tile) {
      include_columns(tile, columns, /*symmetric=*/true, {high, high});
    });
    // The key of a magnitude is its float32.
    keys = grid_.block_columns == 1 ? high : measure_blocks({high, DType::kFloat32, columns});
  }

  const int64_t before = column / grid_.block_columns;
  const int64_t blocks = ceil_div(columns, grid_.block_columns);
  const int64_t first = band * grid_.per_band + before;
  const Scales scales = fit(keys, blocks);
  record(first, blocks, scales.scale);
  if (column + columns == width && before + blocks < grid_.per_band) {
    scale_.clear(first + blocks, 1);
  }
  for_each_part([&](int64_t begin, const Tile& tile) { encode(begin, tile, columns, scales); });
}

FOOTHILL_END_TARGET
