#pragma once

#include <cstdint>
#include <memory>

#include "foothill/api.h"

struct CUstream_st;

namespace foothill {

// Says where a tensor's memory is, and so where the operators that read it run.
struct Device {
  enum class Kind : std::uint8_t { kCpu, kCuda };

  Kind kind = Kind::kCpu;
  int index = 0;

  static constexpr Device cuda(int index = 0) { return {Kind::kCuda, index}; }
  constexpr bool is_cuda() const { return kind == Kind::kCuda; }

  bool operator==(const Device&) const = default;
};

// A cudaStream_t. Null is the legacy default stream.
using Stream = CUstream_st*;

// Supplies the memory for a GPU's results and scratch. A host with a pool of its own implements
// this.
class FOOTHILL_API Allocator {
 public:
  virtual ~Allocator() = default;

  // Returns memory aligned to 16 bytes, or throws. Scratch is released while work on it is still
  // queued, so it may be reused at once on `stream` alone.
  virtual std::shared_ptr<void> allocate(std::int64_t bytes, Device device, Stream stream) = 0;
};

// Says whether this build has the CUDA kernels. It does not look for a driver.
FOOTHILL_API bool built_with_cuda();

}  // namespace foothill
