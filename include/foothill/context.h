#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "foothill/api.h"
#include "foothill/device.h"

namespace foothill {

// Supplies the threads that a call runs on. A host with a pool of its own implements this.
class FOOTHILL_API Executor {
 public:
  virtual ~Executor() = default;

  virtual int num_threads() const = 0;

  // Calls task(0) ... task(count - 1), in any order and on any threads, and waits for them all.
  virtual void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& task) = 0;
};

// Says how a call runs. It never changes what the call computes.
struct Context {
  Executor* executor = nullptr;  // null for Foothill's own pool
  // Receives a warning for each size that the named chip may not have room for.
  std::function<void(const std::string&)> warn{};

  // A call on GPU tensors queues its work on this stream, and returns without waiting.
  Stream stream = nullptr;
  // Supplies GPU memory. If it is null, memory comes from cudaMallocAsync and is freed on `stream`,
  // which must outlive it.
  Allocator* allocator = nullptr;
};

// These get and set the size of Foothill's own pool, the caller included: 1 to 1024. It starts as
// FOOTHILL_NUM_THREADS, or else as the number of CPUs that the process may use: those of its
// affinity mask, or its container's quota if that is less.
FOOTHILL_API int get_num_threads();
FOOTHILL_API void set_num_threads(std::int64_t n);

// Instruction sets, from least to most capable. All give the same bits.
enum class Isa { kPortable, kNeon, kAvx2, kAvx512 };

FOOTHILL_API std::string_view name_of(Isa isa);
FOOTHILL_API std::vector<Isa> available_isas();

// These get and set the instruction set in use. It starts as the best one available that
// FOOTHILL_ISA allows.
FOOTHILL_API Isa get_isa();
FOOTHILL_API void set_isa(Isa isa);

}  // namespace foothill
