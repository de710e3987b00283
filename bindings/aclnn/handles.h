// The pointers that programs hold are serial numbers, never used twice. So an object that was
// destroyed is known to be, and destroying it again harms no other.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "status.h"

namespace foothill::acl {

inline std::atomic<std::uintptr_t> last_serial = 0x1000;

template <class Object>
class Handles {
 public:
  static void* add(Object object) {
    auto shared = std::make_shared<Object>(std::move(object));
    void* handle = reinterpret_cast<void*>(last_serial += 16);  // NOLINT(performance-no-int-to-ptr)
    const std::lock_guard lock(table().mutex);
    table().objects.emplace(handle, std::move(shared));
    return handle;
  }

  // These two give null for a handle that is not live.
  static std::shared_ptr<Object> find(const void* handle) {
    const std::lock_guard lock(table().mutex);
    const auto found = table().objects.find(handle);
    return found != table().objects.end() ? found->second : nullptr;
  }
  static std::shared_ptr<Object> remove(const void* handle) {
    const std::lock_guard lock(table().mutex);
    auto entry = table().objects.extract(handle);
    return entry ? std::move(entry.mapped()) : nullptr;
  }

  static std::shared_ptr<Object> get(const void* handle, std::string_view name,
                                     int if_null = ACLNN_ERR_PARAM_NULLPTR,
                                     int if_unknown = ACLNN_ERR_PARAM_INVALID) {
    require(handle != nullptr, if_null, name, " must not be null");
    std::shared_ptr<Object> object = find(handle);
    require(object != nullptr, if_unknown, name, " has been freed, or was never created");
    return object;
  }

 private:
  struct Table {
    std::mutex mutex;
    std::unordered_map<const void*, std::shared_ptr<Object>> objects;
  };

  // The table is never destroyed: a program's own static destructors may still call in.
  static Table& table() {
    static auto* const instance = new Table();
    return *instance;
  }
};

}  // namespace foothill::acl
