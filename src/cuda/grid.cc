#include "cuda/grid.h"

#include <bit>

namespace foothill::cuda {

std::string text(const Grid& grid) {
  return concat(counted(grid.blocks, "block"), " of ", grid.threads, " threads");
}

std::string describe_access(bool aligned) { return aligned ? "vectors" : "single elements"; }

std::string describe_passes(bool twice) { return twice ? "one to measure, one to encode" : "one"; }

VecGrid::VecGrid(int64_t row_count, int64_t row_width, int elements, bool tensors_aligned)
    : rows(row_count),
      width(row_width),
      vec(elements),
      aligned(tensors_aligned && width % vec == 0),
      vec_of_row(ceil_div(width, vec)),
      grid(Grid::of_threads(rows * ceil_div(width, vec))) {}

Notes describe(const VecGrid& vecs) {
  return {{"traversal", concat("a thread per vector: ", vecs.vec, " columns")},
          {"access", describe_access(vecs.aligned)},
          {"grid", text(vecs.grid)}};
}

Teams::Teams(int64_t row_count, int64_t row_width, int vec, int largest)
    : rows(row_count), width(row_width) {
  const int64_t threads = ceil_div(width, vec * kVecsPerThread);
  size = static_cast<int>(threads <= kWarp     ? std::bit_ceil<std::uint64_t>(threads)
                          : threads <= largest ? round_up(threads, kWarp)
                                               : kUsualBlock);
  pieces = ceil_div(threads, size);
  piece_of = Radix(pieces);
  size_bits = static_cast<int>(std::bit_width(static_cast<unsigned>(size - 1)));
  per_block = size <= kWarp ? kUsualBlock / size : 1;
  grid = {ceil_div(rows * pieces, per_block), per_block * size, 2 * per_block * size / kWarp};
}

std::string describe(const Teams& teams) {
  if (teams.pieces > 1) return concat("several blocks per row: ", teams.pieces);
  if (teams.size > kWarp) return "a block per row";
  return concat("several rows per block: ", teams.per_block);
}

}  // namespace foothill::cuda
