// Addresses of the rows in attention's tensors, whatever their ranks and strides.
#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "cpu/copy.h"
#include "ops/attention/problem.h"

namespace foothill::ops::attention {

// Names one head of one token. In a paged cache `batch` is a block, and `token` a place in it.
struct Place {
  int64_t batch;
  int64_t token;
  int64_t head;

  bool operator==(const Place&) const = default;
};

using Places = std::span<const Place>;

// Views a tensor as a row of values for each Place. Steps are in bytes.
class RowView {
 public:
  // Views a tensor that is laid out as query, key or value are.
  static RowView by_token(const Tensor& tensor) {
    const int token = tensor.rank() == 3 ? 0 : 1;
    RowView view(tensor, token - 1, token, token + 1, tensor.rank() - 1);
    if (tensor.rank() == 5) {
      view.runs = tensor.shape()[3];
      view.run_step_ = step_of(tensor, 3);
    }
    return view;
  }

  // Views lse, a mask or a bias: [B, H, S] or, if `packed`, [H, T], and perhaps an axis of values.
  static RowView by_head(const Tensor& tensor, bool packed = false) {
    const int head = packed ? 0 : 1;
    return {tensor, head - 1, head + 1, head, head + 2 < tensor.rank() ? head + 2 : kNoAxis};
  }

  // Views [H] or [H, D], which is the same for every token.
  static RowView per_head(const Tensor& tensor) {
    return {tensor, kNoAxis, kNoAxis, 0, tensor.rank() == 2 ? 1 : kNoAxis};
  }

  // Views n of each row's values, from `first` on.
  RowView columns(int64_t first, int64_t n) const {
    RowView view = *this;
    view.data_ += first * value_step_;
    view.run_size = n;
    return view;
  }

  int64_t width() const { return runs * run_size; }
  bool dense() const { return runs == 1 && (run_size == 1 || value_step_ == item_size); }

  std::byte* address(const Place& place) const {
    return data_ + place.batch * batch_step_ + place.token * token_step_ + place.head * head_step_;
  }

  // Copies rows to dense arrays that are `pitch` bytes apart. Consecutive tokens go together, a run
  // at a time, which is the order of an NZ cache's memory.
  void gather(Places places, std::byte* to, int64_t pitch) const {
    for (int64_t i = 0, n = 0; i < std::ssize(places); i += n) {
      const auto [batch, token, head] = places[i];
      for (n = 1; i + n < std::ssize(places) && places[i + n] == Place{batch, token + n, head};)
        ++n;
      for (int64_t run = 0; run < runs; ++run) {
        cpu::copy({to + i * pitch + run * run_size * item_size, pitch, item_size},
                  {address(places[i]) + run * run_step_, token_step_, value_step_}, n, run_size,
                  item_size);
      }
    }
  }

  // Copies a dense array to a row of one run.
  void scatter(const Place& place, const void* from) const {
    cpu::copy({address(place), 0, value_step_}, {from, 0, item_size}, 1, run_size, item_size);
  }

  DType dtype;
  int64_t item_size;
  int64_t runs = 1;
  int64_t run_size;

 private:
  static constexpr int kNoAxis = -1;

  // An axis of length 1 is broadcast. No axis is below kNoAxis, but GCC 14 warns unless it is told.
  static int64_t step_of(const Tensor& tensor, int axis) {
    if (axis <= kNoAxis || tensor.shape()[axis] == 1 || tensor.size() == 0) return 0;
    return tensor.stride(axis) * tensor.item_size();
  }

  RowView(const Tensor& tensor, int batch, int token, int head, int value)
      : dtype(tensor.dtype()),
        item_size(tensor.item_size()),
        run_size(value == kNoAxis ? 1 : tensor.shape()[value]),
        data_(tensor.data<std::byte>()),
        batch_step_(step_of(tensor, batch)),
        token_step_(step_of(tensor, token)),
        head_step_(step_of(tensor, head)),
        value_step_(step_of(tensor, value)) {}

  std::byte* data_;
  int64_t batch_step_;
  int64_t token_step_;
  int64_t head_step_;
  int64_t run_step_ = 0;
  int64_t value_step_;
};

// The query heads that share a key head are a group. Its rows are numbered token by token, so that
// consecutive rows see consecutive keys, and a single token's heads share the reading of them.
struct Grouping {
  explicit Grouping(const Call& call)
      : key_heads(head_shape_of(call.shape(kKey)).heads),
        size(call.shape(kQuery)[-2] / key_heads) {}

  Range tokens_of(Range rows) const { return {rows.begin / size, ceil_div(rows.end, size)}; }

  // Returns those of `rows` that belong to `tokens`.
  Range rows_of(Range tokens, Range rows) const {
    const int64_t begin = std::clamp(tokens.begin * size, rows.begin, rows.end);
    return {begin, std::clamp(tokens.end * size, begin, rows.end)};
  }

  // Writes the places of some rows of a key head's group, and returns them.
  Places locate(const Span& queries, int64_t key_head, Range rows, Place* to) const {
    int64_t token = rows.begin / size, member = rows.begin % size;
    for (int64_t i = 0; i < rows.size(); ++i) {
      to[i] = {queries.batch, queries.begin + token, key_head * size + member};
      if (++member == size) member = 0, ++token;
    }
    return {to, to + rows.size()};
  }

  int64_t key_heads;
  int64_t size;
};

// Finds where keys lie, through the block table if there is one.
class KeyLocator {
 public:
  KeyLocator(const Call& call, const Tensor* block_table)
      : table_(block_table), blocks_(call.shape(kKey)[0]), block_size_(call.shape(kKey)[1]) {}

  // Writes the places of some keys of one head, and returns them.
  Places locate(const Sequence& sequence, int64_t head, Range keys, Place* to) const {
    for (int64_t i = 0; i < keys.size();) {
      const int64_t key = keys.begin + i;
      Place place{sequence.keys.batch, sequence.keys.begin + key, head};
      int64_t end = keys.size();
      if (table_ != nullptr) {
        place = {block(sequence.index, key / block_size_), key % block_size_, head};
        end = std::min(end, i + block_size_ - place.token);
      }
      for (; i < end; ++i, ++place.token) to[i] = place;
    }
    return {to, to + keys.size()};
  }

 private:
  int64_t block(int64_t sequence, int64_t entry) const {
    const int64_t at = sequence * table_->stride(0) + entry * table_->stride(1);
    const bool wide = table_->dtype() == DType::kInt64;
    return std::clamp<int64_t>(wide ? table_->data<int64_t>()[at] : table_->data<int32_t>()[at], 0,
                               blocks_ - 1);
  }

  const Tensor* table_;
  int64_t blocks_;
  int64_t block_size_;
};

}  // namespace foothill::ops::attention
