// The angles of a tile's tokens are first laid out as float32, whatever their source. One loop then
// serves every operator.
#include "cpu/float_tiles.h"
#include "ops/rotary/cpu_columns.h"

FOOTHILL_BEGIN_TARGET
namespace rotary {
namespace {

using ops::rotary::Rotation;

// Holds a table's entries for the first and the second column of each pair. A token's entries begin
// 2 * pairs floats after those of the one before.
struct Table {
  const float* a;
  const float* b;

  FOOTHILL_LANE Pair at(int64_t i, auto count) const {
    return {load(a + i, count), load(b + i, count)};
  }
};

struct Angles {
  Table cos;
  Table sin;
};

// Reads the angles of some tokens from tables that have an entry for each column.
class TableReader {
 public:
  explicit TableReader(const Rotation& rotation)
      : rotation_(rotation), cos_(rotation.cos), sin_(rotation.sin) {}

  Angles read(int64_t first, int64_t tokens) {
    const int64_t width = 2 * rotation_.pairs;
    const int64_t n = tokens * width;
    return {arrange(cos_.read(first * width, n), n, /*transposes=*/false, cos_buffer_),
            arrange(sin_.read(first * width, n), n, rotation_.transposes, sin_buffer_)};
  }

 private:
  Table arrange(const float* from, int64_t n, bool transposes, Buffer& buffer) const {
    const int64_t pairs = rotation_.pairs;
    if (rotation_.mode == RotaryMode::kHalf && !transposes) return {from, from + pairs};
    auto* to = buffer.get<float>(n);
    visit_pairing(rotation_.mode, pairs, [=](auto pairing) {
      for (int64_t row = 0; row < n; row += 2 * pairs) {
        for_each_vector(pairs, [=](int64_t i, auto count) {
          const Pair entry = pairing.get(from + row, i, count);
          Halves{pairs}.put(to + row, i, transposes ? transposed(entry) : entry, count);
        });
      }
    });
    return {to, to + pairs};
  }

  const Rotation& rotation_;
  FloatReader cos_;
  FloatReader sin_;
  Buffer cos_buffer_;
  Buffer sin_buffer_;
};

// Reads the angles of some tokens from the rows of the cache that their positions name.
class CacheReader {
 public:
  CacheReader(const Rotation& rotation, const Tensor& positions)
      : rotation_(rotation), positions_(positions), cache_(Reader::at_random(rotation.cos)) {}

  Angles read(int64_t first, int64_t tokens) {
    const int64_t pairs = rotation_.pairs;
    auto* rows = buffer_.get<float>((tokens + 1) * 2 * pairs);
    float* const other = rows + tokens * 2 * pairs;
    for (int64_t token = first; token < first + tokens; ++token) {
      float* const row = rows + (token - first) * 2 * pairs;
      look_up(0, token, row);
      for (int section = 1; section < rotation_.sections.count; ++section) {
        look_up(section, token, other);
        for (int64_t pair = 0; pair < pairs; ++pair) {
          if (rotation_.sections.row_of(pair) != section) continue;
          row[pair] = other[pair];
          row[pairs + pair] = other[pairs + pair];
        }
      }
    }
    return {{rows, rows}, {rows + pairs, rows + pairs}};
  }

 private:
  // Returns where the row for one of a token's positions begins in the cache.
  int64_t begin_of(int section, int64_t token) const {
    const int64_t position = positions_.integer_at(section * rotation_.tokens + token);
    return std::clamp<int64_t>(position, 0, rotation_.cos.shape()[0] - 1) * 2 * rotation_.pairs;
  }

  // Widens that row into `to`, and prefetches a later token's, which may lie anywhere.
  void look_up(int section, int64_t token, float* to) {
    constexpr int64_t kTokensAhead = 2;
    const int64_t n = 2 * rotation_.pairs;
    const std::byte* later =
        cache_.address(begin_of(section, std::min(token + kTokensAhead, rotation_.tokens - 1)));
    visit_floats(cache_.read(begin_of(section, token), n), cache_.dtype(),
                 [=]<class T>(const T* from) {
                   for_each_vector(n, [=](int64_t i, auto count) {
                     prefetch(later, i * int64_t{sizeof(T)});
                     store(to + i, load(from + i, count), count);
                   });
                 });
  }

  const Rotation& rotation_;
  Flat positions_;
  Reader cache_;
  Buffer buffer_;
};

// Turns the heads of a tile. A vector of angles stays in registers while it serves all of a token's
// heads, and the memory that follows is fetched in its own order. Inlined, this runs out of
// registers.
template <class T, class Pairing>
[[gnu::noinline, gnu::flatten]] void rotate_heads(const Rotation& rotation, const TileRegion region,
                                                  Pairing pairing, Angles angles, const T* x,
                                                  T* y) {
  const int64_t pairs = rotation.pairs;
  const int64_t size = rotation.head_size;
  const int64_t per_token = region.columns * size;
  for (int64_t token = 0; token < region.rows; ++token, x += per_token, y += per_token) {
    for_each_vector(pairs, [=](int64_t i, auto count) {
      const Pair cos = angles.cos.at(token * 2 * pairs + i, count);
      const Pair sin = angles.sin.at(token * 2 * pairs + i, count);
      int64_t ahead = region.size() * size + 2 * i * region.columns;
      for (int64_t head = 0; head < per_token; head += size, ahead += 2 * kLanes) {
        prefetch(x, ahead * int64_t{sizeof(T)});
        prefetch(y, ahead * int64_t{sizeof(T)});
        pairing.put(y + head, i, rotated(pairing.get(x + head, i, count), cos, sin), count);
      }
    });
  }
}

// Copies the columns that do not turn, bit for bit.
template <class T>
void copy_rest(const Rotation& rotation, int64_t heads, const T* x, T* y) {
  const int64_t turned = 2 * rotation.pairs;
  if (x == y || turned == rotation.head_size) return;
  for (int64_t i = turned; i < heads * rotation.head_size; i += rotation.head_size) {
    std::copy_n(x + i, rotation.head_size - turned, y + i);
  }
}

}  // namespace

void rotate_tiles(const Rotation& rotation, int64_t first, int64_t last) {
  const TileGrid tiles = tiles_of(rotation);
  const auto begin_of = [&](const TileRegion& region) {
    return std::min(region.begin(rotation.heads) * rotation.head_size, rotation.x.size());
  };
  // In place, the reader must not look ahead into what another thread writes.
  Reader in(rotation.x, {begin_of(tiles[first]), begin_of(tiles[last])});
  Writer out(rotation.y);
  TableReader tables(rotation);
  std::optional<CacheReader> cache;
  if (rotation.positions != nullptr && rotation.pairs > 0)
    cache.emplace(rotation, *rotation.positions);
  for (int64_t index = first; index < last; ++index) {
    const TileRegion region = tiles[index];
    const Angles angles =
        cache ? cache->read(region.row, region.rows) : tables.read(region.row, region.rows);
    const int64_t n = region.size() * rotation.head_size;
    visit_floats(in.read(begin_of(region), n), in.dtype(), [&]<class T>(const T* x) {
      out.write<T>(begin_of(region), n, [&](T* y) {
        visit_pairing(rotation.mode, rotation.pairs,
                      [&](auto pairing) { rotate_heads(rotation, region, pairing, angles, x, y); });
        copy_rest(rotation, region.size(), x, y);
      });
    });
  }
}

}  // namespace rotary
FOOTHILL_END_TARGET
