// The npu's memory. An npu storage only points at its bytes: they belong to a storage of the
// backing device, which it keeps alive. So views, offsets and lifetimes are torch's own business.
#pragma once

#include <c10/core/Allocator.h>
#include <c10/core/Storage.h>

namespace foothill::npu {

constexpr int kNoFormat = -1;

// Allocates on the thread's current npu, and keeps the statistics.
c10::Allocator* device_allocator();

// Lowers the bytes that may be allocated on a device to a share of its total.
void set_memory_fraction(c10::Device device, double fraction);

// Returns a storage on the npu `device` for the bytes of `backing`, which count as allocated.
c10::Storage adopt(c10::Storage backing, c10::Device device);

// Returns the storage of the backing device that has the bytes of an npu storage.
c10::Storage backing_of(const c10::Storage& storage);

// Points an npu storage at `backing` again, after a kernel may have resized that.
void follow(const c10::Storage& storage, const c10::Storage& backing);

// Warns or throws if the device had no room for the `bytes` that `follow` has just added.
void check_growth(c10::Device device, int64_t bytes);

void resize_storage(const c10::Storage& storage, size_t bytes);

// A storage's format, such as FRACTAL_NZ, is a tag that changes no value.
int format_of(const c10::Storage& storage);
void set_format(const c10::Storage& storage, int format);

// No transfer is asynchronous, so pinned memory is ordinary memory that is known to be pinned.
c10::Allocator* pinned_allocator();
bool is_pinned(const void* data);

}  // namespace foothill::npu
