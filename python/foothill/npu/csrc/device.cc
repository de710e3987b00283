#include "device.h"

#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <chrono>
#include <utility>

#include "allocator.h"
#include "generator.h"
#include "graph.h"
#include "rules.h"

namespace foothill::npu {
namespace {

enum class Owner { kNobody, kThisProcess, kParent };

std::atomic<Owner> owner = Owner::kNobody;
std::atomic<c10::StreamId> last_stream = 0;  // Stream 0 is each device's default.
thread_local c10::DeviceIndex current_device = 0;
thread_local std::array<c10::StreamId, kMaxDevices> current_streams{};

void wait_for_backing_device() {
  if (settings.backing.is_cpu()) return;
  c10::impl::VirtualGuardImpl(settings.backing.type()).synchronizeDevice(settings.backing.index());
}

// An event is the time of its last record, since everything before that has already run.
using Clock = std::chrono::steady_clock;
using Event = Clock::time_point;

struct Guard final : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return kNpu; }

  // Autograd sizes its queues by this once, and a later `install` may ask for more devices.
  c10::DeviceIndex deviceCount() const noexcept override { return kMaxDevices; }

  c10::Device getDevice() const override { return {kNpu, current_device}; }
  c10::Device exchangeDevice(c10::Device device) const override {
    return {kNpu, std::exchange(current_device, resolve(device).index())};
  }
  // Autograd's threads call this for every possible device, so `resolve` checks it when it is used.
  void setDevice(c10::Device device) const override { uncheckedSetDevice(device); }
  void uncheckedSetDevice(c10::Device device) const noexcept override {
    if (device.has_index()) current_device = device.index();
  }

  c10::Stream getStream(c10::Device device) const override {
    device = resolve(device);
    return c10::Stream(c10::Stream::UNSAFE, device, current_streams[device.index()]);
  }
  c10::Stream getDefaultStream(c10::Device device) const override {
    return c10::Stream(c10::Stream::DEFAULT, resolve(device));
  }
  c10::Stream getNewStream(c10::Device device, int /*priority*/) const override {
    return c10::Stream(c10::Stream::UNSAFE, resolve(device), ++last_stream);
  }
  c10::Stream getStreamFromGlobalPool(c10::Device device, bool /*urgent*/) const override {
    return getNewStream(device, 0);
  }
  c10::Stream exchangeStream(c10::Stream stream) const override {
    const c10::Stream previous = getStream(stream.device());
    current_streams[previous.device_index()] = stream.id();
    return previous;
  }
  bool queryStream(const c10::Stream& /*stream*/) const override { return !Graph::any_paused(); }
  void synchronizeStream(const c10::Stream& /*stream*/) const override { synchronize(); }
  void synchronizeDevice(c10::DeviceIndex /*device*/) const override { synchronize(); }

  void record(void** event, const c10::Stream& /*stream*/, c10::DeviceIndex /*device*/,
              c10::EventFlag flag) const override {
    if (flag != c10::EventFlag::PYTORCH_DEFAULT) wait_for_backing_device();  // It will be timed.
    if (*event == nullptr) *event = new Event;
    *static_cast<Event*>(*event) = Clock::now();
  }
  void destroyEvent(void* event, c10::DeviceIndex /*device*/) const noexcept override {
    delete static_cast<Event*>(event);
  }
  void block(void* /*event*/, const c10::Stream& /*stream*/) const override {}
  bool queryEvent(void* /*event*/) const override { return true; }
  void synchronizeEvent(void* /*event*/) const override { synchronize(); }
  double elapsedTime(void* start, void* end, c10::DeviceIndex /*device*/) const override {
    using Milliseconds = std::chrono::duration<double, std::milli>;
    return Milliseconds(*static_cast<Event*>(end) - *static_cast<Event*>(start)).count();
  }
};

struct Hooks final : at::PrivateUse1HooksInterface {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex index) const override { return index < settings.devices; }

  c10::DeviceIndex deviceCount() const override { return settings.devices; }
  c10::DeviceIndex getCurrentDevice() const override { return current_device; }
  void setCurrentDevice(c10::DeviceIndex index) const override { exchangeDevice(index); }
  c10::DeviceIndex exchangeDevice(c10::DeviceIndex index) const override {
    return Guard().exchangeDevice({kNpu, index}).index();
  }
  c10::DeviceIndex maybeExchangeDevice(c10::DeviceIndex index) const override {
    return exchangeDevice(index);
  }
  c10::Device getDeviceFromPtr(void* /*data*/) const override { return resolve(kNpu); }

  const at::Generator& getDefaultGenerator(c10::DeviceIndex index) const override {
    return default_generator({kNpu, index});
  }
  at::Generator getNewGenerator(c10::DeviceIndex index) const override {
    return new_generator({kNpu, index});
  }

  c10::Allocator* getPinnedMemoryAllocator() const override { return pinned_allocator(); }
  bool isPinnedPtr(const void* data) const override { return is_pinned(data); }
  void resizePrivateUse1Bytes(const c10::Storage& storage, size_t bytes) const override {
    resize_storage(storage, bytes);
  }
};

}  // namespace

c10::Device resolve(c10::Device device) {
  return device_at(device.has_index() ? device.index() : current_device);
}

c10::Device device_at(int64_t index) {
  const int last = settings.devices - 1;
  TORCH_CHECK(index >= 0 && index <= last, "device must be npu:0",
              last == 0 ? "" : c10::str(" to npu:", last), ", got npu:", index,
              ". Foothill has more when it is installed with devices=N or --devices N");
  return {kNpu, static_cast<c10::DeviceIndex>(index)};
}

void reset_current_device() {
  if (current_device >= settings.devices) current_device = 0;
}

void claim_device() {
  if (owner == Owner::kThisProcess) [[likely]]
    return;
  if (is_in_bad_fork()) {
    refuse("fork", "using the npu in a child that was forked, not spawned, after its parent did");
  }
  owner = Owner::kThisProcess;
}

bool is_in_bad_fork() { return owner == Owner::kParent; }

void synchronize() {
  TORCH_CHECK(Graph::capturing() == nullptr,
              "synchronize: the host cannot wait while a graph is being captured");
  TORCH_CHECK(!Graph::any_paused(),
              "synchronize: a replay is paused at an ExternalEvent, so the host would wait for "
              "ever. Call the event's record() first");
  wait_for_backing_device();
}

void register_device() {
  c10::impl::DeviceGuardImplRegistrar registrar(kNpu, new Guard);
  at::RegisterPrivateUse1HooksInterface(new Hooks);
  pthread_atfork(nullptr, nullptr, [] {
    if (owner == Owner::kThisProcess) owner = Owner::kParent;
  });
}

}  // namespace foothill::npu
