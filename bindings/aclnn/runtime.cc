// Devices, contexts, streams and events. Work is done when it is queued, so there is no waiting.
#include "runtime.h"

#include <chrono>

#include "aclnn/aclnn_base.h"
#include "core/soc.h"
#include "handles.h"

namespace foothill::acl {
namespace {

struct Context {};
struct Stream {};

using Clock = std::chrono::steady_clock;

// One thread may ask about an event while another records it.
struct Event {
  std::atomic_ref<Clock::rep> ticks() { return std::atomic_ref(recorded_at); }

  Clock::rep recorded_at = 0;  // 0 until it is recorded
};

enum class Phase { kUnstarted, kStarted, kFinished };

std::atomic<Phase> phase = Phase::kUnstarted;
thread_local aclrtContext current_context = nullptr;

aclrtContext default_context() {
  static void* const context = Handles<Context>::add({});
  return context;
}

template <class T>
T& result(T* pointer, std::string_view name) {
  return pointee(pointer, name, ACL_ERROR_INVALID_PARAM);
}

template <class Object>
std::shared_ptr<Object> live(const void* handle, std::string_view name) {
  return Handles<Object>::get(handle, name, ACL_ERROR_INVALID_PARAM, ACL_ERROR_RT_PARAM_INVALID);
}

template <class Object>
void create(void** handle, std::string_view name) {
  void*& created = result(handle, name);
  require_context();
  created = Handles<Object>::add({});
}

template <class Object>
void destroy(const void* handle, std::string_view name) {
  live<Object>(handle, name);
  Handles<Object>::remove(handle);
}

void require_device(int32_t id) {
  require(id == 0, ACL_ERROR_RT_INVALID_DEVICEID, "deviceId must be 0, got ", id);
}

Clock::duration time_of(aclrtEvent event, std::string_view name) {
  const Clock::rep ticks = live<Event>(event, name)->ticks();
  require(ticks != 0, ACL_ERROR_RT_PARAM_INVALID, name, " has not been recorded");
  return Clock::duration(ticks);
}

}  // namespace

std::string_view selected_soc() {
  const char* name = std::getenv("FOOTHILL_SOC");
  return name != nullptr ? name : "";
}

void require_context() {
  require(Handles<Context>::find(current_context) != nullptr, ACL_ERROR_RT_CONTEXT_NULL,
          "this thread has no context: call aclrtSetDevice first");
}

bool is_stream(aclrtStream stream) { return Handles<Stream>::find(stream) != nullptr; }

void require_stream(aclrtStream stream) {
  if (stream == nullptr) return require_context();
  require(is_stream(stream), ACL_ERROR_RT_STREAM_CONTEXT,
          "stream has been freed, or was never created");
}

extern "C" {

aclError aclInit(const char* /*configPath*/) {
  return guarded(__func__, [&] {
    require(phase.exchange(Phase::kStarted) != Phase::kStarted, ACL_ERROR_REPEAT_INITIALIZE,
            "it has been called already");
  });
}

aclError aclFinalize() {
  return guarded(__func__, [&] {
    require(phase.exchange(Phase::kFinished) != Phase::kFinished, ACL_ERROR_REPEAT_FINALIZE,
            "it has been called already");
  });
}

aclnnStatus aclnnInit(const char* /*configPath*/) { return ACLNN_SUCCESS; }
aclnnStatus aclnnFinalize() { return ACLNN_SUCCESS; }

const char* aclrtGetSocName() {
  const char* name = nullptr;
  guarded(__func__, [&] {
    // These are in the order of Soc.
    constexpr std::array kDevices = {"Ascend310P1", "Ascend910B1", "Ascend910_9391",
                                     "Ascend950",   "KirinX90",    "Kirin9030"};
    const std::string_view selected = selected_soc();
    const Soc soc =
        selected.empty() ? Soc::kAscend910B : soc_from_name(selected).value_or(Soc::kOther);
    const bool is_family =
        selected.empty() || std::islower(static_cast<unsigned char>(selected[0])) != 0;
    name = is_family && soc != Soc::kOther ? kDevices[static_cast<int>(soc)] : selected.data();
  });
  return name;
}

aclError aclrtGetDeviceCount(uint32_t* count) {
  return guarded(__func__, [&] { result(count, "count") = 1; });
}

aclError aclrtGetRunMode(aclrtRunMode* runMode) {
  return guarded(__func__, [&] { result(runMode, "runMode") = ACL_HOST; });
}

aclError aclrtSetDevice(int32_t deviceId) {
  return guarded(__func__, [&] {
    require_device(deviceId);
    current_context = default_context();
  });
}

aclError aclrtGetDevice(int32_t* deviceId) {
  return guarded(__func__, [&] {
    int32_t& id = result(deviceId, "deviceId");
    require_context();
    id = 0;
  });
}

aclError aclrtResetDevice(int32_t deviceId) {
  return guarded(__func__, [&] {
    require_device(deviceId);
    current_context = nullptr;
  });
}

aclError aclrtSynchronizeDevice() { return guarded(__func__, require_context); }

aclError aclrtCreateContext(aclrtContext* context, int32_t deviceId) {
  return guarded(__func__, [&] {
    aclrtContext& created = result(context, "context");
    require_device(deviceId);
    current_context = created = Handles<Context>::add({});
  });
}

aclError aclrtDestroyContext(aclrtContext context) {
  return guarded(__func__, [&] {
    require(context != default_context(), ACL_ERROR_RT_PARAM_INVALID,
            "context must be one that aclrtCreateContext made");
    destroy<Context>(context, "context");
  });
}

aclError aclrtSetCurrentContext(aclrtContext context) {
  return guarded(__func__, [&] {
    live<Context>(context, "context");
    current_context = context;
  });
}

aclError aclrtGetCurrentContext(aclrtContext* context) {
  return guarded(__func__, [&] {
    aclrtContext& current = result(context, "context");
    require_context();
    current = current_context;
  });
}

aclError aclrtCreateStream(aclrtStream* stream) {
  return guarded(__func__, [&] { create<Stream>(stream, "stream"); });
}

aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t /*priority*/,
                                     uint32_t /*flag*/) {
  return guarded(__func__, [&] { create<Stream>(stream, "stream"); });
}

aclError aclrtDestroyStream(aclrtStream stream) {
  return guarded(__func__, [&] { destroy<Stream>(stream, "stream"); });
}

aclError aclrtDestroyStreamForce(aclrtStream stream) {
  return guarded(__func__, [&] { destroy<Stream>(stream, "stream"); });
}

aclError aclrtSynchronizeStream(aclrtStream stream) {
  return guarded(__func__, [&] { require_stream(stream); });
}

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t timeout) {
  return guarded(__func__, [&] {
    require(timeout >= -1, ACL_ERROR_RT_PARAM_INVALID, "timeout must be -1 or more, got ", timeout);
    require_stream(stream);
  });
}

aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus* status) {
  return guarded(__func__, [&] {
    require_stream(stream);
    result(status, "status") = ACL_STREAM_STATUS_COMPLETE;
  });
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) {
  return guarded(__func__, [&] {
    live<Event>(event, "event");
    require_stream(stream);
  });
}

aclError aclrtCreateEvent(aclrtEvent* event) {
  return guarded(__func__, [&] { create<Event>(event, "event"); });
}

aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t /*flag*/) {
  return guarded(__func__, [&] { create<Event>(event, "event"); });
}

aclError aclrtDestroyEvent(aclrtEvent event) {
  return guarded(__func__, [&] { destroy<Event>(event, "event"); });
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
  return guarded(__func__, [&] {
    require_stream(stream);
    live<Event>(event, "event")->ticks() = Clock::now().time_since_epoch().count();
  });
}

aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream) {
  return guarded(__func__, [&] {
    require_stream(stream);
    live<Event>(event, "event")->ticks() = 0;
  });
}

aclError aclrtSynchronizeEvent(aclrtEvent event) {
  return guarded(__func__, [&] { live<Event>(event, "event"); });
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus* status) {
  return guarded(__func__, [&] {
    result(status, "status") = live<Event>(event, "event")->ticks() != 0
                                   ? ACL_EVENT_RECORDED_STATUS_COMPLETE
                                   : ACL_EVENT_RECORDED_STATUS_NOT_READY;
  });
}

aclError aclrtEventElapsedTime(float* ms, aclrtEvent startEvent, aclrtEvent endEvent) {
  return guarded(__func__, [&] {
    const auto start = time_of(startEvent, "startEvent");
    const std::chrono::duration<float, std::milli> elapsed = time_of(endEvent, "endEvent") - start;
    result(ms, "ms") = elapsed.count();
  });
}

}  // extern "C"

}  // namespace foothill::acl
