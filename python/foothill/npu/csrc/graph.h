// A graph is a list of the backing device's kernels, tied to the memory that they read and wrote
// when they were captured. An NPU runs nothing during a capture. Here each kernel has to run, to be
// checked and to give its results their shapes, so its effects are undone when the capture ends.
#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/stack.h>

#include <atomic>
#include <functional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace foothill::npu {

// Replaces the arguments on the stack by the results. Its tensors are backing tensors.
using Kernel = std::function<void(torch::jit::Stack&)>;

class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  ~Graph();

  // Return the graph that this thread captures or updates, or null.
  static Graph* capturing() { return capturing_; }
  static Graph* updating() { return updating_; }

  void begin_capture();
  void end_capture();

  // Runs `kernel` on `stack` and records it. `written` holds the arguments that it changes.
  void capture(const std::string& name, Kernel kernel, torch::jit::Stack& stack,
               c10::ArrayRef<at::Tensor> written);

  // The kernel that is being captured may offer a quicker way to repeat itself, which reads the
  // same arguments and writes the same results.
  void offer_shortcut(std::function<void()> shortcut) { offered_ = std::move(shortcut); }

  // Records `work` without running it, as for a collective, which needs the other ranks.
  void defer(const std::string& name, std::function<void()> work,
             c10::ArrayRef<at::Tensor> written);

  // Notes memory that was allocated during the capture, and so holds nothing until a replay.
  void allocated(const at::Tensor& backing);

  size_t size() const { return steps_.size(); }
  bool writes(const c10::Storage& backing) const {
    return written_.contains(backing.unsafeGetStorageImpl());
  }

  // Runs the steps from `first` up to `last`.
  void replay(size_t first, size_t last);

  // Between these, calls do not run: each gives new arguments to the next of the steps from
  // `first` up to `last`, and gets that step's results.
  void begin_update(size_t first, size_t last);
  void end_update();
  void update(const std::string& name, torch::jit::Stack& stack);

  // While a replay is paused at an event, what the graph writes is not ready.
  void set_paused(bool paused);
  static bool any_paused() { return paused_count_ > 0; }
  static void check_ready(const std::string& op, const at::Tensor& backing);

 private:
  struct Step {
    std::string name;
    Kernel kernel;
    torch::jit::Stack arguments;
    torch::jit::Stack results;
    std::vector<at::Tensor> outputs;  // One for each tensor in `results`, undefined unless new.
    std::function<void()> shortcut{};
    std::vector<std::pair<c10::Storage, const void*>> addresses{};  // where the shortcut looks

    bool has_shortcut() const;
  };

  struct Memory {
    c10::Storage storage;
    at::Tensor allocated;  // The tensor that it was allocated for, if that was during the capture.
    at::Tensor saved;      // The part of it that was saved last.
  };

  Memory& memory_of(const at::Tensor& backing);
  void save(const at::Tensor& backing);
  void save(const at::Generator& generator);

  static inline thread_local Graph* capturing_ = nullptr;
  static inline thread_local Graph* updating_ = nullptr;
  static inline std::atomic<int> paused_count_ = 0;

  std::vector<Step> steps_;
  std::unordered_map<const c10::StorageImpl*, Memory> written_;
  std::vector<std::function<void()>> undo_;
  std::function<void()> offered_;
  size_t next_update_ = 0, last_update_ = 0;
  bool was_multithreaded_ = false;
};

}  // namespace foothill::npu
