// Dividing work among a GPU's threads. Plans depend on the call alone, and not on the device.
#pragma once

#include <string>

#include "core/op_def.h"
#include "cuda/layout.h"

namespace foothill::cuda {

inline constexpr int kWarp = 32;
inline constexpr int kUsualBlock = 256;
inline constexpr int kLargestBlock = 1024;

// A thread asks for this many vectors of elements before it uses any, to keep memory busy.
inline constexpr int kVecsPerThread = 2;

// Gives the size of a launch. Shared memory is counted in 32-bit words.
struct Grid {
  int64_t blocks = 0;
  int threads = kUsualBlock;
  int shared_words = 0;

  static Grid of_threads(int64_t count) { return {ceil_div(count, kUsualBlock)}; }
};

std::string text(const Grid& grid);
std::string describe_access(bool aligned);
std::string describe_passes(bool twice);

// Gives a thread to each vector of `vec` consecutive elements of a [rows, width] matrix.
struct VecGrid {
  VecGrid(int64_t row_count, int64_t row_width, int elements, bool tensors_aligned);

  struct Place {
    int64_t row;  // past the last if the thread has nothing to do
    int64_t column;
  };

  constexpr Place place_of(int64_t thread) const {
    const int64_t column = vec_of_row.take(thread) * vec;
    return {thread, column};
  }

  int64_t rows;
  int64_t width;
  int vec;
  bool aligned;
  Radix vec_of_row;
  Grid grid;
};

Notes describe(const VecGrid& vecs);

// Divides a [rows, width] matrix among teams. A team of threads holds a piece of a row in its
// registers. A short row is one piece for a few threads of a warp, a long one for a whole block,
// and a very long one is many pieces.
struct Teams {
  Teams(int64_t row_count, int64_t row_width, int vec, int largest = kLargestBlock);

  int64_t rows;
  int64_t width;
  int size;        // threads in a team: a power of two up to a warp, or all of a block
  int size_bits;   // log2 of that, rounded up
  int per_block;   // teams
  int64_t pieces;  // per row
  Radix piece_of;
  Grid grid;
};

std::string describe(const Teams& teams);

}  // namespace foothill::cuda
