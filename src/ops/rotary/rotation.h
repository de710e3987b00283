// What the rotary operators share on the host: their tensors by role, their checks and their plans.
#pragma once

#include "core/call.h"
#include "cpu/tile_grid.h"
#include "cuda/grid.h"
#include "cuda/kernel.h"
#include "foothill/rotary_mode.h"

namespace foothill::ops::rotary {

// Says from which row of the positions each pair takes its angle. By default that is row 0.
struct Sections {
  static constexpr int kMost = 4;

  int count = 1;
  bool interleaved = false;
  std::array<int64_t, kMost> sizes{};

  constexpr int row_of(int64_t pair) const {
    if (interleaved) return pair < 3 * sizes[1] ? static_cast<int>(pair % 3) : 0;
    int row = 0;
    for (; row < count - 1 && pair >= sizes[row]; ++row) pair -= sizes[row];
    return row;
  }
};

// Describes the rotation of x into y, which may be the same view. Both count as
// [tokens, heads, head_size], where the heads of a token share their angles.
struct Rotation {
  Tensor x;
  Tensor y;
  int64_t tokens;
  int64_t heads;
  RotaryMode mode;

  // Without positions these count as [tokens, 2 * pairs], with an entry for each column. With them
  // both are the cache, each of whose rows has a cosine for each pair and then a sine.
  Tensor cos;
  Tensor sin;
  const Tensor* positions = nullptr;  // [sections.count, tokens]
  Sections sections{};
  bool transposes = false;  // whether to apply the transpose, as a gradient does

  int64_t head_size = x.shape()[-1];
  int64_t pairs = cos.shape()[-1] / 2;
};

// Describes a rotation by tables that broadcast against the leading axes of x.
Rotation by_tables(const Tensor& x, const Tensor& cos, const Tensor& sin, const Tensor& y,
                   RotaryMode mode);

// Refuses tables that differ in shape, do not broadcast against x, are wider than it, or are odd.
void check_tables(const Call& call, int x, int cos, int sin);

// On a CPU a tile's rows are tokens, and its columns are whole heads.
TileGrid tiles_of(const Rotation& rotation);

// On a GPU a thread takes kVecSize pairs of a head.
inline constexpr int kVecSize = 8;
cuda::VecGrid vecs_of(const Rotation& rotation);

void rotate_on_cpu(const Rotation& rotation, Executor& executor);
void rotate_on_cuda(const Rotation& rotation, cuda::Queue& queue);

}  // namespace foothill::ops::rotary
