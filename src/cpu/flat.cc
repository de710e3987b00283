#include "cpu/flat.h"

#include <bit>

#include "cpu/copy.h"

namespace foothill::cpu {

Flat::Flat(const Tensor& tensor)
    : axes_(tensor),
      data_(tensor.data<std::byte>()),
      item_size_(tensor.item_size()),
      dtype_(tensor.dtype()) {}

std::byte* Flat::locate(int64_t index) const {
  int64_t offset = 0;
  for (int axis = 0; axis < axes_.rank - 1; ++axis) {
    offset += index % axes_.dims[axis] * axes_.steps[axis];
    index /= axes_.dims[axis];
  }
  return data_ + offset + index * axes_.steps[axes_.rank - 1];
}

// Calls visit(block, done, rows, columns) for each piece that lies within the two innermost axes.
template <class Visitor>
void Flat::for_each_block(int64_t begin, int64_t n, const Visitor& visit) const {
  const int64_t run = axes_.dims[0];
  for (int64_t done = 0; done < n;) {
    const int64_t index = begin + done;
    const int64_t columns = std::min(n - done, run - index % run);
    const int64_t rows =
        columns == run && axes_.rank > 1
            ? std::min((n - done) / run, axes_.dims[1] - index / run % axes_.dims[1])
            : 1;
    visit(Lattice(address(index), axes_.steps[1], axes_.steps[0]), done, rows, columns);
    done += rows * columns;
  }
}

void Flat::gather(int64_t begin, int64_t n, void* to) const {
  for_each_block(begin, n, [&](Lattice block, int64_t done, int64_t rows, int64_t columns) {
    const Lattice dense(to, columns * item_size_, item_size_);
    copy(dense.from(0, done), block, rows, columns, item_size_);
  });
}

void Flat::scatter(int64_t begin, int64_t n, const void* from) const {
  for_each_block(begin, n, [&](Lattice block, int64_t done, int64_t rows, int64_t columns) {
    const Lattice dense(from, columns * item_size_, item_size_);
    copy(block, dense.from(0, done), rows, columns, item_size_);
  });
}

void Flat::clear(int64_t begin, int64_t n) const {
  static constexpr std::array<std::byte, 8> kZero{};
  for_each_block(begin, n, [&](Lattice block, int64_t /*done*/, int64_t rows, int64_t columns) {
    copy(block, {kZero.data(), 0, 0}, rows, columns, item_size_);
  });
}

// Returns the span to copy into the buffer, which may exceed the one wanted. In a transposed matrix
// one cache line holds a column of several rows. A reader that goes on from one row to the next,
// and skips little, will soon ask for them.
Reader::Span Reader::worth_staging(Span wanted) const {
  // The buffer should stay in the second-level cache. But long rows may outgrow that, rather than
  // use less than half of each line.
  constexpr int64_t kCachedBytes = 512 << 10;
  constexpr int64_t kMostBytes = 32 << 20;
  const int64_t run = axes_.dims[0];
  const int64_t skipped = wanted.begin - reached_;
  const bool onward =
      skipped >= 0 && skipped <= wanted.end - wanted.begin && wanted.end > round_up(reached_, run);
  if (axes_.rank == 1 || axes_.steps[1] != item_size() || !onward) return wanted;
  const int64_t per_column =
      std::min(std::clamp(kCachedBytes / run, kCacheLine / 2, 2 * kCacheLine), kMostBytes / run);
  const int64_t rows = std::bit_floor<std::uint64_t>(per_column / item_size());
  if (rows < 2) return wanted;
  const int64_t top = wanted.begin / run;
  const int64_t bottom = std::min(top + rows, round_up(top + 1, axes_.dims[1]));
  return {std::min(wanted.begin, std::max(top * run, within_.begin)),
          std::max(wanted.end, std::min(bottom * run, within_.end))};
}

const std::byte* Reader::stage(int64_t begin, int64_t n) {
  if (repeats_ != 1 || begin < staged_.begin || begin + n > staged_.end) {
    staged_ = worth_staging({begin, begin + n});
    repeats_ = 1;
    const int64_t size = staged_.end - staged_.begin;
    gather(staged_.begin, size, buffer_.get<std::byte>(size * item_size()));
  }
  reached_ = begin + n;
  return buffer_.get<std::byte>(0) + (begin - staged_.begin) * item_size();
}

const std::byte* Reader::stage_repeated(int64_t begin, int64_t n, int64_t times) {
  const int64_t bytes = n * item_size();
  auto* first = buffer_.get<std::byte>(times * bytes);
  if (repeats_ < times || begin != staged_.begin || begin + n != staged_.end) {
    staged_ = {begin, begin + n};
    repeats_ = times;
    gather(begin, n, first);
    copy({first + bytes, bytes, 1}, {first, 0, 1}, times - 1, bytes, 1);
  }
  return first;
}

// Only x86 has streamed stores, and other threads may not see them without a fence.
Writer::~Writer() {
#ifdef __x86_64__
  if (streams_) __builtin_ia32_sfence();
#endif
}

}  // namespace foothill::cpu
