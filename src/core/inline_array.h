#pragma once

#include <array>
#include <cstddef>
#include <vector>

namespace foothill {

// An array whose size is fixed when it is made. Up to kInline elements it allocates nothing, which
// matters to a call that takes a microsecond in all.
template <class T, std::size_t kInline>
class InlineArray {
 public:
  explicit InlineArray(std::size_t size) : spilled_(size > kInline ? size : 0), size_(size) {}

  std::size_t size() const { return size_; }
  T* begin() { return size_ > kInline ? spilled_.data() : inline_.data(); }
  const T* begin() const { return size_ > kInline ? spilled_.data() : inline_.data(); }
  T* end() { return begin() + size_; }
  const T* end() const { return begin() + size_; }
  T& operator[](std::size_t index) { return begin()[index]; }
  const T& operator[](std::size_t index) const { return begin()[index]; }

 private:
  std::array<T, kInline> inline_{};
  std::vector<T> spilled_;
  std::size_t size_;
};

}  // namespace foothill
