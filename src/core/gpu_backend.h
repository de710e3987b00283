// What src/core needs from a GPU back end. Whoever links the library supplies `gpu_backend`.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "foothill/tensor.h"

namespace foothill {

struct Call;

struct GpuBackend {
  std::shared_ptr<void> (*allocate)(std::int64_t bytes, Device device, const Context& context);
  // Queues a prepared call on its stream.
  void (*run)(const Call& call);
  // Packs a weight on its GPU, and returns the memory that holds the result.
  Tensor (*pack_weight)(const Tensor& w, const Context& context);
};

// Returns null in a build without CUDA.
const GpuBackend* gpu_backend();

inline constexpr std::string_view kBuiltWithoutCuda =
    "must be on the CPU: this Foothill was built without CUDA";

}  // namespace foothill
