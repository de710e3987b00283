// What attention and its gradient share: how a call's tensors divide into sequences, and which keys
// a query sees. Both operators have query, key, value and their attributes in the same positions.
#pragma once

#include <vector>

#include "ops/attention/attention/signature.h"

namespace foothill::ops::attention {

// Keys are taken in blocks of this many, which start at its multiples within a sequence. It is the
// only size that affects the bits of attention's result.
inline constexpr int64_t kKeyBlock = 64;

// This many rows, at most, share the work of reading a block. A row is one head of one query.
inline constexpr int64_t kTileRows = 192;

inline constexpr DTypes kTableTypes = {DType::kInt32, DType::kInt64};
inline constexpr DTypes kMaskTypes = {DType::kBool, DType::kInt8, DType::kUInt8};

// Holds the positions in a Call of the inputs that describe the queries, or the keys.
struct Side {
  int tensor;
  int cu_seqlens;
  int seqlens;
};

// Holds the positions of the inputs that the two operators have in different places.
struct Inputs {
  Side queries;
  Side keys;
  int hide_mask;
  int bias;
  std::optional<int> block_table{};

  bool paged(const Call& call) const { return block_table && call.has(*block_table); }
};

// Locates one sequence's queries or keys, along the batch axis and the token axis of their tensor.
struct Span {
  int64_t batch = 0;
  int64_t begin = 0;
  int64_t length = 0;  // tokens in use
  int64_t extent = 0;  // tokens up to the next sequence, in use or not
};

struct Range {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
};

struct Sequence {
  int64_t index;
  Span queries;
  Span keys;
  // The band: query i may see the keys from i + low up to, but not including, i + high.
  int64_t low;
  int64_t high;

  // These return the keys in the band of any of some queries, and the reverse.
  Range keys_of(Range some) const {
    return within(some.begin + low, some.end - 1 + high, keys.length);
  }
  Range queries_of(Range some) const {
    return within(some.begin + 1 - high, some.end - low, queries.length);
  }

 private:
  static Range within(int64_t begin, int64_t end, int64_t length) {
    const int64_t first = std::clamp<int64_t>(begin, 0, length);
    return {first, std::clamp(end, first, length)};
  }
};

// Gives the number of heads of a query, key or value tensor, and their size.
struct HeadShape {
  int64_t heads;
  int64_t size;
};

HeadShape head_shape_of(const Shape& shape);

// Returns the shape of such a tensor, with the head size unknown.
Shape any_head_size(const Shape& shape);

// Makes the checks that need no table's contents.
void check_shapes(const Call& call, const Inputs& inputs);

// Checks the lengths and the block table.
void check_tables(const Call& call, const Inputs& inputs);

// These return the shape of y, whose heads have this size, and that of lse.
Shape result_shape_of(const Call& call, int64_t head_size);
Shape lse_shape_of(const Call& call);

// Lists the sequences. Whatever the tables hold, they do not overlap, and lie within every tensor.
std::vector<Sequence> sequences_of(const Call& call, const Inputs& inputs);

// Returns the factor of dot products of this many terms.
float scale_of(const Call& call, int64_t depth);

// Describes the tiles, and the `work` that a thread takes.
Notes explain_tiles(const Call& call, std::string_view work);

}  // namespace foothill::ops::attention
