#include "allocator.h"

#include <ATen/ops/from_blob.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/impl/alloc_cpu.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <mutex>
#include <unordered_set>
#include <utility>

#include "device.h"
#include "graph.h"
#include "rules.h"

namespace foothill::npu {
namespace {

// Counters are atomic, since a lock could be held by another thread when the process forks.
struct Counter {
  std::atomic<int64_t> current, peak, allocated, freed;

  void add(int64_t amount) {
    allocated += amount;
    const int64_t now = current += amount;
    for (int64_t seen = peak; seen < now && !peak.compare_exchange_weak(seen, now);) {
    }
  }
  void subtract(int64_t amount) {
    freed += amount;
    current -= amount;
  }
  c10::CachingAllocator::Stat read() const { return {current, peak, allocated, freed}; }
};

// torch reports all blocks, those of up to 1 MiB, and the larger ones, in this order.
constexpr int kAllPools = 0;
int pool_of(int64_t bytes) { return bytes <= (1 << 20) ? 1 : 2; }

struct Usage {
  std::array<Counter, 3> bytes, blocks;
  std::atomic<int64_t> refusals;
  double fraction = 1;
};

std::array<Usage, kMaxDevices> usages;

// `counted` of the `bytes` are in the statistics already.
void check_room(c10::Device device, int64_t bytes, int64_t counted = 0) {
  Usage& usage = usages[device.index()];
  const int64_t used = usage.bytes[kAllPools].current - counted;
  const auto limit = static_cast<int64_t>(static_cast<double>(settings.memory) * usage.fraction);
  if (used + bytes <= limit) [[likely]]
    return;
  if (used > limit && !settings.strict) return;  // The block that passed the limit has warned.

  const std::string shortage =
      c10::str("tried to allocate ", bytes, " bytes on ", device, ", which has ", used, " of ",
               limit, " in use. Foothill has more when it is installed with memory= or --memory");
  usage.refusals += settings.strict;
  TORCH_CHECK_WITH(OutOfMemoryError, !settings.strict, "NPU out of memory: ", shortage);
  warn("out of memory", shortage);
}

// What the pointer of an npu storage owns. Its bytes count as allocated for as long as it lives.
class Block {
 public:
  static c10::DataPtr make(c10::Storage backing, c10::Device device) {
    claim_device();
    check_room(device, static_cast<int64_t>(backing.nbytes()));
    return make_unchecked(std::move(backing), device);
  }

  static c10::DataPtr make_unchecked(c10::Storage backing, c10::Device device) {
    void* data = backing.mutable_data();
    return {data, new Block(std::move(backing), usages[device.index()]), destroy, device};
  }

  // Returns null for a storage that borrows its bytes, as a slice of another does.
  static Block* of(const c10::Storage& storage) {
    return storage.data_ptr().cast_context<Block>(destroy);
  }

  const c10::Storage backing;
  int format = kNoFormat;

 private:
  Block(c10::Storage storage, Usage& usage)
      : backing(std::move(storage)), bytes_(static_cast<int64_t>(backing.nbytes())), usage_(usage) {
    count(&Counter::add);
  }
  ~Block() { count(&Counter::subtract); }

  static void destroy(void* block) { delete static_cast<Block*>(block); }

  void count(void (Counter::*change)(int64_t)) const {
    if (bytes_ == 0) return;
    for (const int pool : {kAllPools, pool_of(bytes_)}) {
      (usage_.bytes[pool].*change)(bytes_);
      (usage_.blocks[pool].*change)(1);
    }
  }

  const int64_t bytes_;
  Usage& usage_;
};

c10::Allocator* backing_allocator() { return c10::GetAllocator(settings.backing.type()); }

c10::Storage new_backing(size_t bytes, c10::Device device) {
  // With `strict`, a huge request fails as on a chip, and not in the host's allocator.
  if (settings.strict) check_room(device, static_cast<int64_t>(bytes));
  c10::OptionalDeviceGuard guard;
  if (!settings.backing.is_cpu()) guard.reset_device(settings.backing);
  return {c10::Storage::use_byte_size_t(), bytes, backing_allocator(), /*resizable=*/true};
}

void copy_backing_bytes(void* to, const void* from, size_t count) {
  const auto bytes = [count](const void* data) {
    const auto options = at::TensorOptions(settings.backing).dtype(at::kByte);
    return at::from_blob(const_cast<void*>(data), static_cast<int64_t>(count), options);
  };
  if (count > 0) bytes(to).copy_(bytes(from));
}

// Nothing is cached or rounded up, so reserved, active and requested bytes are the allocated ones.
struct DeviceAllocator final : c10::DeviceAllocator {
  c10::DataPtr allocate(size_t bytes) override {
    const c10::Device device = resolve(kNpu);
    return Block::make(new_backing(bytes, device), device);
  }
  void copy_data(void* to, const void* from, size_t count) const override {
    copy_backing_bytes(to, from, count);
  }
  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t /*pool*/) override {}
  void recordStream(const c10::DataPtr& /*data*/, c10::Stream /*stream*/) override {}

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex index) override {
    const Usage& usage = usage_of(index);
    c10::CachingDeviceAllocator::DeviceStats stats;
    std::ranges::transform(usage.bytes, stats.allocated_bytes.begin(), &Counter::read);
    std::ranges::transform(usage.blocks, stats.allocation.begin(), &Counter::read);
    stats.reserved_bytes = stats.active_bytes = stats.requested_bytes = stats.allocated_bytes;
    stats.segment = stats.active = stats.allocation;
    stats.num_device_alloc = stats.allocation[kAllPools].allocated;
    stats.num_device_free = stats.allocation[kAllPools].freed;
    stats.num_ooms = usage.refusals;
    return stats;
  }
  void resetAccumulatedStats(c10::DeviceIndex index) override {
    for_each_counter(index, [](Counter& counter) { counter.allocated = counter.freed = 0; });
    usage_of(index).refusals = 0;
  }
  void resetPeakStats(c10::DeviceIndex index) override {
    for_each_counter(index, [](Counter& counter) { counter.peak = counter.current.load(); });
  }
  std::pair<size_t, size_t> getMemoryInfo(c10::DeviceIndex index) override {
    const int64_t free = settings.memory - usage_of(index).bytes[kAllPools].current;
    return {std::max<int64_t>(free, 0), settings.memory};
  }

  static Usage& usage_of(c10::DeviceIndex index) { return usages[resolve({kNpu, index}).index()]; }
  static void for_each_counter(c10::DeviceIndex index, void (*change)(Counter&)) {
    std::ranges::for_each(usage_of(index).bytes, change);
    std::ranges::for_each(usage_of(index).blocks, change);
  }
};

class PinnedAllocator final : public c10::Allocator {
 public:
  static PinnedAllocator& instance() {
    static auto* allocator = new PinnedAllocator;  // Tensors may outlive static objects.
    return *allocator;
  }

  c10::DataPtr allocate(size_t bytes) override {
    void* data = c10::alloc_cpu(bytes);
    const std::lock_guard lock(mutex_);
    if (data != nullptr) live_.insert(data);
    return {data, data, release, c10::kCPU};
  }
  void copy_data(void* to, const void* from, size_t count) const override {
    default_copy_data(to, from, count);
  }
  bool owns(const void* data) {
    const std::lock_guard lock(mutex_);
    return live_.contains(data);
  }

 private:
  // A DataLoader forks its workers while its other thread pins, so a fork waits for the lock.
  PinnedAllocator() {
    const auto unlock = [] { instance().mutex_.unlock(); };
    pthread_atfork([] { instance().mutex_.lock(); }, unlock, unlock);
  }

  static void release(void* data) {
    const std::lock_guard lock(instance().mutex_);
    instance().live_.erase(data);
    c10::free_cpu(data);
  }

  std::mutex mutex_;
  std::unordered_set<const void*> live_;
};

void point(const c10::Storage& storage, c10::DataPtr block, size_t bytes) {
  const int format = format_of(storage);
  storage.set_data_ptr_noswap(std::move(block));
  storage.set_nbytes(bytes);
  set_format(storage, format);
}

}  // namespace

c10::Allocator* device_allocator() {
  static auto* allocator = new DeviceAllocator;
  return allocator;
}

void set_memory_fraction(c10::Device device, double fraction) {
  usages[resolve(device).index()].fraction = fraction;
}

c10::Storage adopt(c10::Storage backing, c10::Device device) {
  if (!backing.resizable()) {  // Foothill's operators lend their results, which must still grow.
    backing.unsafeGetStorageImpl()->set_allocator(backing_allocator());
    backing.unsafeGetStorageImpl()->set_resizable(true);
  }
  const size_t bytes = backing.nbytes();
  return {c10::Storage::use_byte_size_t(), bytes, Block::make(std::move(backing), device),
          device_allocator(), /*resizable=*/true};
}

c10::Storage backing_of(const c10::Storage& storage) {
  if (const Block* block = Block::of(storage)) [[likely]]
    return block->backing;
  const auto release = [](void* lender) { delete static_cast<c10::Storage*>(lender); };
  return {
      c10::Storage::use_byte_size_t(), storage.nbytes(),
      c10::DataPtr(storage.mutable_data(), new c10::Storage(storage), release, settings.backing)};
}

void follow(const c10::Storage& storage, const c10::Storage& backing) {
  if (storage.data() != backing.data() || storage.nbytes() != backing.nbytes()) {
    point(storage, Block::make_unchecked(backing, storage.device()), backing.nbytes());
  }
}

void check_growth(c10::Device device, int64_t bytes) { check_room(device, bytes, bytes); }

void resize_storage(const c10::Storage& storage, size_t bytes) {
  TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
  c10::Storage backing = new_backing(bytes, storage.device());
  const c10::Storage old = backing_of(storage);
  const size_t kept = std::min(bytes, old.nbytes());
  const auto copy = [=] { copy_backing_bytes(backing.mutable_data(), old.data(), kept); };
  copy();
  // The steps that have been captured so far will write to the old memory again.
  Graph* graph = Graph::capturing();
  if (graph != nullptr && kept > 0 && graph->writes(old)) graph->defer("resize_", copy, {});
  point(storage, Block::make(std::move(backing), storage.device()), bytes);
}

int format_of(const c10::Storage& storage) {
  const Block* block = Block::of(storage);
  return block == nullptr ? kNoFormat : block->format;
}

void set_format(const c10::Storage& storage, int format) {
  Block* block = Block::of(storage);
  TORCH_CHECK(block != nullptr, "a tensor that borrows its memory has no format, so clone() it");
  block->format = format;
}

c10::Allocator* pinned_allocator() { return &PinnedAllocator::instance(); }

bool is_pinned(const void* data) { return PinnedAllocator::instance().owns(data); }

}  // namespace foothill::npu
