#include "packed_weights.h"

#include <map>
#include <mutex>
#include <tuple>

#include "core/dims.h"
#include "core/immortal.h"
#include "foothill/pack_weight.h"

namespace foothill::onnx {
namespace {

// Runs tasks on the calling thread. At load time the session's threads are out of reach, and ours
// should not start.
struct CallingThread : Executor {
  int num_threads() const override { return 1; }

  void parallel_for(int64_t count, const std::function<void(int64_t)>& task) override {
    for (int64_t index = 0; index < count; ++index) task(index);
  }
};

// Identifies a weight by its address, rows, columns and hash. Without the hash, one that was
// changed between two sessions, or that took the place of another, would get a stale copy.
using WeightKey = std::tuple<const void*, int64_t, int64_t, std::size_t>;

}  // namespace

std::shared_ptr<const Tensor> packed_once(const Tensor& weight) {
  static std::mutex mutex;
  static auto& copies = immortal(std::map<WeightKey, std::weak_ptr<const Tensor>>());
  const std::string_view bytes(weight.data<char>(), weight.size() * weight.item_size());
  const WeightKey key{weight.data(), weight.shape()[0], weight.shape()[1],
                      std::hash<std::string_view>()(bytes)};
  {
    const std::lock_guard lock(mutex);
    if (const auto found = copies.find(key); found != copies.end()) {
      if (auto copy = found->second.lock()) return copy;
    }
  }
  const auto forget = [key](const Tensor* packed) {
    delete packed;
    const std::lock_guard lock(mutex);
    copies.erase(key);
  };
  CallingThread alone;
  std::shared_ptr<const Tensor> copy(new Tensor(pack_weight(weight, {.executor = &alone})), forget);
  const std::lock_guard lock(mutex);
  copies[key] = copy;
  return copy;
}

}  // namespace foothill::onnx
