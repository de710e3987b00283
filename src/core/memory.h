#pragma once

#include <cstdint>
#include <memory>

namespace foothill {

inline constexpr std::int64_t kCacheLine = 64;

// Uninitialised memory that starts on a cache line.
class Allocation {
 public:
  Allocation() = default;
  explicit Allocation(std::int64_t bytes);

  void* data() const { return data_; }

 private:
  std::unique_ptr<std::byte[]> block_;
  void* data_ = nullptr;
};

}  // namespace foothill
