// The npu as torch sees it: a few devices of the type PrivateUse1, with streams and events. Work
// runs in the order of its calls, on the CPU or on one GPU, which is called the backing device.
#pragma once

#include <c10/core/Device.h>
#include <c10/core/DispatchKey.h>

#include <cstdint>

namespace foothill::npu {

constexpr c10::DeviceType kNpu = c10::DeviceType::PrivateUse1;
constexpr int kMaxDevices = 16;

// Returns the part of a dispatch key that stands for the npu or for a backing device.
constexpr c10::BackendComponent backend_of(c10::DeviceType type) {
  using enum c10::BackendComponent;
  return type == kNpu ? PrivateUse1Bit : type == c10::kCUDA ? CUDABit : CPUBit;
}

// What `install` was asked for.
struct Settings {
  c10::Device backing = c10::kCPU;
  int devices = 1;
  int64_t memory = 0;  // The bytes that each device reports as its total.
  bool poison = false;
  bool strict = false;
  uint64_t revision = 0;  // Counts the changes, so that what was learnt under others is forgotten.
};

inline Settings settings;

// Returns `device` with its index, which is the thread's current one if it has none. Throws if
// there is no such npu.
c10::Device resolve(c10::Device device);
c10::Device device_at(int64_t index);

// Makes npu:0 current if the thread's current device is no longer there.
void reset_current_device();

// Notes that this process uses the npu. A chip refuses that in a child that was forked after its
// parent had used it.
void claim_device();
bool is_in_bad_fork();

// Waits for the backing device. Throws during a capture, and while a replay is paused.
void synchronize();

// Gives torch the device guard and the hooks.
void register_device();

}  // namespace foothill::npu
