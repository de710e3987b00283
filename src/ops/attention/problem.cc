#include "ops/attention/problem.h"

#include <cmath>
#include <utility>

#include "cpu/flat.h"

namespace foothill::ops::attention {
namespace {

// It exceeds every length, and a few such numbers can be added without overflow.
constexpr int64_t kEndless = int64_t{1} << 58;

// Returns the number of sequences that the queries or the unpaged keys have.
int64_t count_sequences(const Call& call, const Side& side) {
  if (!call.has(side.cu_seqlens)) return call.shape(side.tensor)[0];
  const int64_t entries = call.shape(side.cu_seqlens)[0];
  return is_known(entries) ? entries - 1 : kUnknown;
}

void check_packing(const Call& call, const Side& side) {
  const Shape& shape = call.shape(side.tensor);
  const bool packed = call.has(side.cu_seqlens);
  call.require(!shape.ranked() || shape.rank() == (packed ? 3 : 4), call.name(side.tensor),
               "must have rank ", packed ? "3 with " : "4 without ",
               call.spelled(call.name(side.cu_seqlens)), ", got shape ", shape);
  if (!packed) return;
  const Shape& totals = call.shape(side.cu_seqlens);
  call.require(!is_known(totals[0]) || totals[0] >= 2, call.name(side.cu_seqlens),
               "must describe at least one sequence, got shape ", totals);
}

void check_paging(const Call& call, const Inputs& inputs, int64_t sequences) {
  const Shape& cache = call.shape(kKey);
  call.require(cache.rank() != 3 && cache[1] != 0, "key",
               "must be [blocks, P, Hk, D] with P > 0, as block_table is given, got shape ", cache);
  call.require(!call.has(inputs.keys.cu_seqlens), "cu_seqlens_k",
               "must not be given with block_table");
  call.require(call.has(inputs.keys.seqlens), "seqlens_k", "must be given with block_table");
  call.require_shape(*inputs.block_table, {{sequences, kUnknown}}, ", a row per sequence");
}

void check_heads(const Call& call) {
  const Shape &key = call.shape(kKey), &value = call.shape(kValue);
  const HeadShape q = head_shape_of(call.shape(kQuery)), k = head_shape_of(key);
  call.require(q.size != 0, "query", "must have a positive head size, got shape ",
               call.shape(kQuery));
  call.require(agree(k.size, q.size), "key", "must have query's head size, ", q.size, ", got ",
               k.size);
  call.require(k.heads != 0 && (!is_known(k.heads) || divisible(q.heads, k.heads)), "key",
               "must have a number of heads that divides query's ", q.heads, ", got ", k.heads);
  call.require_shape(kValue, {any_head_size(key)}, ", that of key but for the head size");
  call.require(head_shape_of(value).size != 0, "value",
               "must have a positive head size, got shape ", value);
}

// Refuses a mask or a bias whose `axis` neither broadcasts nor has `length` entries or more.
void require_cover(const Call& call, int input, int axis, int64_t length) {
  if (!call.has(input)) return;
  const int64_t dim = call.shape(input)[axis];
  call.require(dim == 1 || !is_known(dim) || dim >= length, call.name(input), "must cover ", length,
               axis == 2 ? " queries" : " keys", ", got shape ", call.shape(input));
}

// Returns where sequence b lies by the tables, without regard to `seqlens`.
Span room_of(const Call& call, const Side& side, int64_t b) {
  if (!call.has(side.cu_seqlens)) return {.batch = b, .length = call.shape(side.tensor)[1]};
  const cpu::Flat totals(call.input(side.cu_seqlens));
  const int64_t rows = call.shape(side.tensor)[0];
  const int64_t begin = std::clamp<int64_t>(totals.integer_at(b), 0, rows);
  return {.begin = begin, .length = std::clamp(totals.integer_at(b + 1), begin, rows) - begin};
}

// Returns how many keys a row of the block table has room for.
int64_t paged_room(const Call& call, int block_table) {
  const int64_t blocks = call.shape(block_table)[1], block_size = call.shape(kKey)[1];
  return blocks > kEndless / block_size ? kEndless : blocks * block_size;
}

int64_t length_of(const Call& call, const Side& side, int64_t b, int64_t room) {
  return call.has(side.seqlens) ? cpu::Flat(call.input(side.seqlens)).integer_at(b) : room;
}

void check_totals(const Call& call, const Side& side) {
  if (!call.has(side.cu_seqlens)) return;
  const cpu::Flat totals(call.input(side.cu_seqlens));
  const std::string_view name = call.name(side.cu_seqlens);
  const int64_t rows = call.shape(side.tensor)[0];
  call.require(totals.integer_at(0) == 0, name, "must start with 0, got ", totals.integer_at(0));
  for (int64_t i = 1; i < call.shape(side.cu_seqlens)[0]; ++i) {
    const int64_t before = totals.integer_at(i - 1), total = totals.integer_at(i);
    call.require(total >= before, name, "must not decrease, got ", total, " after ", before);
    call.require(total <= rows, name, "must not pass the ", rows, " rows of ",
                 call.name(side.tensor), ", got ", total);
  }
}

void check_blocks(const Call& call, int block_table, int64_t b, int64_t length) {
  const cpu::Flat table(call.input(block_table));
  const int64_t blocks = call.shape(kKey)[0], used = ceil_div(length, call.shape(kKey)[1]);
  for (int64_t i = 0; i < used; ++i) {
    const int64_t block = table.integer_at(b * call.shape(block_table)[1] + i);
    call.require(block >= 0 && block < blocks, "block_table", "must name one of the ", blocks,
                 " blocks of the cache, got ", block, " at [", b, ", ", i, "]");
  }
}

// Returns the spans of the queries (axis 2 of a mask) or of the keys (axis 3), clamped.
std::vector<Span> spans_of(const Call& call, const Inputs& inputs, const Side& side, int axis) {
  const bool paged = side.tensor == kKey && inputs.paged(call);
  const int64_t rows = call.shape(side.tensor)[0];
  int64_t longest = paged && rows == 0 ? 0 : kEndless;
  for (const int input : {inputs.hide_mask, inputs.bias}) {
    if (call.has(input) && call.shape(input)[axis] != 1)
      longest = std::min(longest, call.shape(input)[axis]);
  }
  std::vector<Span> spans(count_sequences(call, inputs.queries));
  for (int64_t b = 0, reached = 0; b < std::ssize(spans); ++b) {
    Span& span = spans[b];
    span = paged ? Span{.length = paged_room(call, *inputs.block_table)} : room_of(call, side, b);
    span.extent = span.length;
    if (call.has(side.cu_seqlens)) {
      const int64_t end = std::max(reached, span.begin + span.length);
      span.begin = std::exchange(reached, end);
      span.length = end - span.begin;
      span.extent = (b + 1 < std::ssize(spans) ? end : rows) - span.begin;
    }
    span.length = std::clamp<int64_t>(length_of(call, side, b, span.length), 0,
                                      std::min(span.length, longest));
  }
  return spans;
}

int64_t window_of(const Call& call, int attribute) {
  if (!call.has_attr(attribute)) return kEndless;
  return std::clamp(call.attr<int64_t>(attribute), -kEndless, kEndless);
}

}  // namespace

HeadShape head_shape_of(const Shape& shape) {
  if (shape.rank() != 5) return {shape[-2], shape[-1]};
  return {shape[2], is_known(shape[3]) && is_known(shape[4]) ? shape[3] * shape[4] : kUnknown};
}

Shape any_head_size(const Shape& shape) {
  return (shape.rank() == 5 ? shape.with(-2, kUnknown) : shape).with(-1, kUnknown);
}

void check_shapes(const Call& call, const Inputs& inputs) {
  check_packing(call, inputs.queries);
  const int64_t sequences = count_sequences(call, inputs.queries);
  if (inputs.paged(call)) {
    check_paging(call, inputs, sequences);
  } else {
    check_packing(call, inputs.keys);
    const int64_t others = count_sequences(call, inputs.keys);
    call.require(agree(others, sequences),
                 call.has(inputs.keys.cu_seqlens) ? "cu_seqlens_k" : "key",
                 "must have as many sequences as query, ", sequences, ", got ", others);
  }
  check_heads(call);
  for (const int input : {inputs.queries.seqlens, inputs.keys.seqlens}) {
    call.require_shape(input, {{sequences}}, ", a length per sequence");
  }
  const int64_t heads = call.shape(kQuery)[-2];
  for (const int input : {inputs.hide_mask, inputs.bias}) {
    if (!call.has(input)) continue;
    const Shape& shape = call.shape(input);
    call.require(
        (shape[0] == 1 || agree(shape[0], sequences)) && (shape[1] == 1 || agree(shape[1], heads)),
        call.name(input), "must have 1 or ", sequences, " sequences and 1 or ", heads,
        " heads, got shape ", shape);
  }
  if (call.has_attr(kScale)) {
    call.require(std::isfinite(call.attr<float>(kScale)), "scale", "must be finite, got ",
                 call.attr<double>(kScale));
  }
}

void check_tables(const Call& call, const Inputs& inputs) {
  for (const auto& [side, axis] : {std::pair(inputs.queries, 2), std::pair(inputs.keys, 3)}) {
    check_totals(call, side);
    const bool paged = side.tensor == kKey && inputs.paged(call);
    // Without a table all sequences are alike, and an empty tensor may have any number of them.
    const bool varied = call.has(side.cu_seqlens) || call.has(side.seqlens);
    const int64_t sequences = count_sequences(call, inputs.queries);
    for (int64_t b = 0; b < (varied ? sequences : std::min<int64_t>(sequences, 1)); ++b) {
      const int64_t room =
          paged ? paged_room(call, *inputs.block_table) : room_of(call, side, b).length;
      const int64_t length = length_of(call, side, b, room);
      call.require(length >= 0 && length <= room, call.name(side.seqlens), "must be from 0 to the ",
                   room, " tokens that sequence ", b, " has room for, got ", length);
      for (const int input : {inputs.hide_mask, inputs.bias})
        require_cover(call, input, axis, length);
      if (paged) check_blocks(call, *inputs.block_table, b, length);
    }
  }
}

Shape result_shape_of(const Call& call, int64_t head_size) {
  const Shape& query = call.shape(kQuery);
  if (!query.ranked()) return query;
  std::vector<int64_t> dims(query.dims().begin(), query.dims().end());
  dims.back() = head_size;
  return call.checked_shape("value", dims);
}

Shape lse_shape_of(const Call& call) {
  const Shape& query = call.shape(kQuery);
  if (!query.ranked()) return query;
  const Shape shape =
      query.rank() == 3 ? Shape{query[1], query[0]} : Shape{query[0], query[2], query[1]};
  if (!call.attr<bool>(kSplitLse)) return shape;
  std::vector<int64_t> dims(shape.dims().begin(), shape.dims().end());
  dims.push_back(2);
  return call.checked_shape("query", dims);
}

std::vector<Sequence> sequences_of(const Call& call, const Inputs& inputs) {
  const std::vector<Span> queries = spans_of(call, inputs, inputs.queries, 2);
  const std::vector<Span> keys = spans_of(call, inputs, inputs.keys, 3);
  const int64_t left = window_of(call, kWindowLeft);
  const int64_t right =
      std::min(window_of(call, kWindowRight), call.attr<bool>(kCausal) ? int64_t{0} : kEndless);
  std::vector<Sequence> sequences;
  sequences.reserve(queries.size());
  for (int64_t b = 0; b < std::ssize(queries); ++b) {
    const int64_t shift = call.attr<bool>(kTopLeft) ? 0 : keys[b].length - queries[b].length;
    sequences.push_back({b, queries[b], keys[b], shift - left, shift + right + 1});
  }
  return sequences;
}

float scale_of(const Call& call, int64_t depth) {
  if (call.has_attr(kScale)) return call.attr<float>(kScale);
  return static_cast<float>(1 / std::sqrt(static_cast<double>(depth)));
}

Notes explain_tiles(const Call& call, std::string_view work) {
  const int64_t group = call.shape(kQuery)[-2] / head_shape_of(call.shape(kKey)).heads;
  return {{"tile", concat("up to ", kTileRows, " rows by ", kKeyBlock, " keys")},
          {"group", concat(counted(group, "query head"), " per key head")},
          {"work", concat("each thread takes ", work)}};
}

}  // namespace foothill::ops::attention
