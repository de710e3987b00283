#include "ops/rotary/rotation.h"

#include "cpu/dispatch.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(rotary, rotate_tiles, const ops::rotary::Rotation&, int64_t, int64_t)
}  // namespace foothill

namespace foothill::ops::rotary {

Rotation by_tables(const Tensor& x, const Tensor& cos, const Tensor& sin, const Tensor& y,
                   RotaryMode mode) {
  // The heads are those of the innermost axes along which the tables do not vary.
  Shape tokens = x.shape().with(-1, 1);
  int64_t heads = 1;
  for (int axis = -2; axis >= -x.rank() && (axis < -cos.rank() || cos.shape()[axis] == 1); --axis) {
    heads *= tokens[axis];
    tokens = tokens.with(axis, 1);
  }
  const Shape table = tokens.with(-1, cos.shape()[-1]);
  return {.x = x,
          .y = y,
          .tokens = tokens.size(),
          .heads = heads,
          .mode = mode,
          .cos = broadcast(cos, table),
          .sin = broadcast(sin, table)};
}

void check_tables(const Call& call, int x, int cos, int sin) {
  const Shape& whole = call.shape(x);
  const Shape& table = call.shape(cos);
  call.require(divisible(table[-1], 2), call.name(cos),
               "must have an even number of columns, got shape ", table);
  call.require(!is_known(whole[-1]) || table[-1] <= whole[-1], call.name(cos),
               "must have at most the ", whole[-1], " columns of a head, got shape ", table);
  bool broadcasts = !whole.ranked() || table.rank() <= whole.rank();
  for (int axis = -table.rank(); broadcasts && axis < -1; ++axis) {
    broadcasts = table[axis] == 1 || agree(table[axis], whole[axis]);
  }
  call.require(broadcasts, call.name(cos), "must broadcast against the leading axes of ", whole,
               ", got shape ", table);
  call.require_shape(sin, {table}, ", that of the cosines");
}

TileGrid tiles_of(const Rotation& rotation) {
  const int64_t most_heads =
      std::max<int64_t>(2 * kTile / std::max<int64_t>(rotation.head_size, 1), 1);
  const int64_t heads = std::clamp<int64_t>(rotation.heads, 1, most_heads);
  return {.rows = rotation.tokens,
          .width = rotation.heads,
          .cost = 2 * rotation.head_size,
          .batch_rows = std::max<int64_t>(most_heads / 2 / heads, 1),
          .tile = heads};
}

cuda::VecGrid vecs_of(const Rotation& rotation) {
  const std::array tensors{&rotation.x, &rotation.y, &rotation.cos, &rotation.sin};
  const bool aligned =
      rotation.head_size % kVecSize == 0 &&
      std::ranges::all_of(tensors, [](const Tensor* each) { return cuda::is_aligned(*each); });
  return {rotation.tokens * rotation.heads, rotation.pairs, kVecSize, aligned};
}

void rotate_on_cpu(const Rotation& rotation, Executor& executor) {
  const auto kernel = cpu::rotary::rotate_tiles();
  parallel_for(executor, tiles_of(rotation).split(executor),
               [&](int64_t first, int64_t last) { kernel(rotation, first, last); });
}

}  // namespace foothill::ops::rotary
