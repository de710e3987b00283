// Any strided tensor as one row-major sequence of elements, read and written a tile at a time.
// A tile that is contiguous in memory is used where it lies; any other goes through a buffer. So
// kernels see only dense arrays, and need no more room than a tile.
#pragma once

#include <cstddef>
#include <optional>

#include "core/axes.h"
#include "core/memory.h"
#include "foothill/tensor.h"

namespace foothill::cpu {

// Scratch memory, allocated when it is first asked for.
class Buffer {
 public:
  template <class T>
  T* get(int64_t count) {
    const auto bytes = count * static_cast<int64_t>(sizeof(T));
    if (bytes > capacity_) {
      memory_ = Allocation(bytes);
      capacity_ = bytes;
    }
    return static_cast<T*>(memory_.data());
  }

 private:
  Allocation memory_;
  int64_t capacity_ = 0;
};

// Addresses the elements of a strided tensor by their row-major index.
class Flat {
 public:
  explicit Flat(const Tensor& tensor);

  DType dtype() const { return dtype_; }
  int64_t item_size() const { return item_size_; }

  // Returns the address of an element. Past the end it is only good for prefetching.
  std::byte* address(int64_t index) const {
    return axes_.rank == 1 ? data_ + index * axes_.steps[0] : locate(index);
  }

  template <class T>
  T& at(int64_t index) const {
    return *reinterpret_cast<T*>(address(index));
  }

  // Reads an entry of an int32 or int64 table.
  int64_t integer_at(int64_t index) const {
    return item_size_ == 8 ? at<int64_t>(index) : at<int32_t>(index);
  }

  // Says whether the n elements from `begin` on are contiguous in memory.
  bool dense(int64_t begin, int64_t n) const {
    return axes_.steps[0] == item_size_ &&
           (axes_.rank == 1 || begin % axes_.dims[0] + n <= axes_.dims[0]);
  }

  // These copy n elements to a dense array, copy them from one, and set them to zero.
  void gather(int64_t begin, int64_t n, void* to) const;
  void scatter(int64_t begin, int64_t n, const void* from) const;
  void clear(int64_t begin, int64_t n) const;

 protected:
  Axes axes_;

 private:
  std::byte* locate(int64_t index) const;

  template <class Visitor>
  void for_each_block(int64_t begin, int64_t n, const Visitor& visit) const;

  std::byte* data_;
  int64_t item_size_;
  DType dtype_;
};

// Gives one thread dense tiles of a tensor.
class Reader : public Flat {
 public:
  struct Span {
    int64_t begin;
    int64_t end;
  };

  // The reader may read ahead of what it is asked for, but only the elements `within` a span.
  Reader(const Tensor& tensor, Span within) : Flat(tensor), within_(within) {}
  explicit Reader(const Tensor& tensor) : Reader(tensor, {0, tensor.size()}) {}

  // Makes a reader that never reads ahead, for rows that are picked in no order.
  static Reader at_random(const Tensor& tensor) { return {tensor, {tensor.size(), 0}}; }

  // Returns the n elements from `begin` on as a dense array, repeated `times` times. It is valid
  // until the next read. A parameter that every row asks for is gathered only once.
  template <class T = void>
  const T* read(int64_t begin, int64_t n, int64_t times = 1) {
    return reinterpret_cast<const T*>(times > 1         ? stage_repeated(begin, n, times)
                                      : dense(begin, n) ? address(begin)
                                                        : stage(begin, n));
  }

 private:
  Span worth_staging(Span wanted) const;
  const std::byte* stage(int64_t begin, int64_t n);
  const std::byte* stage_repeated(int64_t begin, int64_t n, int64_t times);

  Span within_;
  Buffer buffer_;
  Span staged_{};
  int64_t repeats_ = 1;
  int64_t reached_ = 0;
};

inline std::optional<Reader> reader_of(const Tensor* tensor) {
  return tensor != nullptr ? std::optional<Reader>(*tensor) : std::nullopt;
}

// Lets one thread write dense tiles of a tensor.
class Writer : public Flat {
 public:
  explicit Writer(const Tensor& tensor)
      : Flat(tensor),
        streams_(dense(0, tensor.size()) && tensor.size() * item_size() >= kBeyondCache) {}
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer();

  // Says whether the tensor would leave the cache before anyone read it. Stores that go past the
  // cache then save fetching each line only to overwrite it.
  bool streams() const { return streams_; }
  // These also ask that a tile of n elements be long enough, and that it start a cache line.
  bool streams(int64_t n) const { return streams_ && n >= kWorthStreaming; }
  bool streams(const void* tile, int64_t n) const {
    return streams(n) && reinterpret_cast<std::uintptr_t>(tile) % kCacheLine == 0;
  }

  // Calls fill(T*) to produce a dense array, which becomes the n elements from `begin` on.
  template <class T, class Fill>
  void write(int64_t begin, int64_t n, const Fill& fill) {
    const bool direct = dense(begin, n);
    std::byte* tile = direct ? address(begin) : buffer_.get<std::byte>(n * item_size());
    fill(reinterpret_cast<T*>(tile));
    if (!direct) scatter(begin, n, tile);
  }

 private:
  static constexpr int64_t kBeyondCache = 16 << 20;
  static constexpr int64_t kWorthStreaming = 1024;

  bool streams_;
  Buffer buffer_;
};

// Calls body(begin, n) on consecutive pieces of [first, last), none longer than `tile`.
template <class Body>
void for_each_tile(int64_t first, int64_t last, int64_t tile, const Body& body) {
  for (int64_t begin = first; begin < last; begin += tile)
    body(begin, std::min(tile, last - begin));
}

}  // namespace foothill::cpu
