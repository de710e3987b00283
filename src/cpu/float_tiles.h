// Tiles of any float dtype as float32. A kernel that reads and writes through these is compiled
// once, and not once for each dtype.
#pragma once

#include "cpu/pairs.h"
#include "cpu/stages.h"

FOOTHILL_BEGIN_TARGET

// Gives one thread dense float32 tiles of a tensor of floats or of int32.
class FloatReader {
 public:
  explicit FloatReader(const Tensor& tensor) : reader_(tensor) {}

  // Returns the n elements from `begin` on, which are valid until the next read. A parameter that
  // every row asks for is widened only once.
  const float* read(int64_t begin, int64_t n) {
    if (begin == begin_ && n == size_) return floats_;
    begin_ = begin;
    size_ = n;
    if (reader_.dtype() != DType::kInt32) {
      return floats_ = widen({reader_.read(begin, n), reader_.dtype(), n}, buffer_);
    }
    auto* to = buffer_.get<float>(n);
    for_each_vector(n, [=, from = reader_.read<int32_t>(begin, n)](int64_t i, auto count) {
      store(to + i, to_float(load(from + i, count)), count);
    });
    return floats_ = to;
  }

 private:
  Reader reader_;
  Buffer buffer_;
  int64_t begin_ = 0;
  int64_t size_ = 0;
  const float* floats_ = nullptr;
};

inline std::optional<FloatReader> float_reader_of(const Tensor* tensor) {
  return tensor != nullptr ? std::optional<FloatReader>(*tensor) : std::nullopt;
}

// Rounds the vectors value_at(i, count) to the tensor's dtype, as its n elements from `begin` on.
template <class ValueAt>
void write_floats(Writer& out, int64_t begin, int64_t n, ValueAt value_at) {
  visit_float(out.dtype(), [&]<class T>(T) {
    out.write<T>(begin, n, [=](T* to) { store_each(to, n, value_at); });
  });
}

FOOTHILL_END_TARGET
