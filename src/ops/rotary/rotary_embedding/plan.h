#pragma once

#include "ops/rotary/rotary_embedding/signature.h"
#include "ops/rotary/rotation.h"

namespace foothill::ops::rotary_embedding {

// Holds the positions of the query or the key, and of its result.
struct Side {
  Input x;
  Output y;
};

inline constexpr std::array kSides{Side{kQuery, kQueryOut}, Side{kKey, kKeyOut}};

// Views [T, heads * head_size] as [T, heads, head_size].
inline Tensor as_heads(const Tensor& x, int64_t head_size) {
  if (x.rank() == 3) return x;
  const int64_t heads = x.shape()[1] / head_size;
  return {x.data(),
          x.dtype(),
          {x.shape()[0], heads, head_size},
          {x.stride(0), heads > 0 ? head_size * x.stride(1) : 0, x.stride(1)},
          x.device()};
}

inline rotary::Sections sections_of(const Call& call) {
  if (!call.has_attr(kSections)) return {};
  const Ints& sizes = call.ints(kSections);
  rotary::Sections sections{static_cast<int>(sizes.size()), call.attr<bool>(kInterleaveSections)};
  std::ranges::copy(sizes, sections.sizes.begin());
  return sections;
}

inline rotary::Rotation rotation_of(const Call& call, const Side& side) {
  const auto head_size = call.attr<int64_t>(kHeadSize);
  const Tensor x = as_heads(call.input(side.x), head_size);
  return {.x = x,
          .y = as_heads(call.output(side.y), head_size),
          .tokens = x.shape()[0],
          .heads = x.shape()[1],
          .mode = call.attr<RotaryMode>(kMode),
          .cos = call.input(kCosSinCache),
          .sin = call.input(kCosSinCache),
          .positions = &call.input(kPositions),
          .sections = sections_of(call)};
}

}  // namespace foothill::ops::rotary_embedding
