#include "graph.h"

#include <ATen/core/LegacyTypeDispatch.h>
#include <c10/core/AutogradState.h>
#include <malloc.h>

#include <algorithm>
#include <mutex>
#include <unordered_set>

#include "tensor.h"

namespace foothill::npu {
namespace {

std::mutex paused_mutex;
std::unordered_set<const Graph*> paused_graphs;

// A graph writes to memory, and torch's bookkeeping never hears of it.
using Unobserved = at::AutoDispatchBelowADInplaceOrView;

std::vector<at::Tensor> tensors_in(const torch::jit::Stack& stack) {
  std::vector<at::Tensor> tensors;
  for (const c10::IValue& value : stack) {
    for_each_tensor(value, [&](const at::Tensor& tensor) { tensors.push_back(tensor); });
  }
  return tensors;
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): this thread began the capture, so it may end it.
Graph::~Graph() {
  set_paused(false);
  if (capturing_ == this) end_capture();
  if (updating_ == this) updating_ = nullptr;
}

void Graph::begin_capture() {
  capturing_ = this;
  // A backward pass has to stay on this thread to be captured.
  c10::AutogradState& autograd = c10::AutogradState::get_tls_state();
  was_multithreaded_ = autograd.get_multithreading_enabled();
  autograd.set_multithreading_enabled(false);
}

void Graph::end_capture() {
  TORCH_CHECK(capturing_ == this, "capture_end: a capture must end on the thread that began it");
  capturing_ = nullptr;
  c10::AutogradState::get_tls_state().set_multithreading_enabled(was_multithreaded_);

  const Unobserved guard;
  for (auto undo = undo_.rbegin(); undo != undo_.rend(); ++undo) (*undo)();
  undo_.clear();
#ifdef __GLIBC__
  // The saved values, which may be a whole KV cache, lay between results that the graph keeps, so
  // malloc would not give their pages back by itself.
  malloc_trim(0);
#endif
  for (const auto& [address, memory] : written_) {
    if (memory.allocated.defined()) blank(memory.allocated);
  }
}

Graph::Memory& Graph::memory_of(const at::Tensor& backing) {
  Memory& memory = written_[backing.storage().unsafeGetStorageImpl()];
  memory.storage = backing.storage();
  return memory;
}

void Graph::allocated(const at::Tensor& backing) { memory_of(backing).allocated = backing; }

void Graph::save(const at::Tensor& backing) {
  if (backing.storage().nbytes() == 0) allocated(backing);  // The kernel is about to size it.
  Memory& memory = memory_of(backing);
  if (memory.allocated.defined() || (memory.saved.defined() && memory.saved.is_set_to(backing))) {
    return;
  }
  memory.saved = backing.alias();  // It keeps this shape even if the kernel resizes `backing`.
  undo_.emplace_back([place = memory.saved, values = backing.clone()] { place.copy_(values); });
}

void Graph::save(const at::Generator& generator) {
  undo_.emplace_back(
      [to = generator, state = generator.get_state()]() mutable { to.set_state(state); });
}

void Graph::capture(const std::string& name, Kernel kernel, torch::jit::Stack& stack,
                    c10::ArrayRef<at::Tensor> written) {
  const Unobserved guard;
  for (const at::Tensor& tensor : written) save(tensor);
  for (const c10::IValue& argument : stack) {
    if (argument.isGenerator()) save(argument.toGenerator());
  }

  Step step{name, std::move(kernel), stack, {}, {}};
  offered_ = nullptr;
  step.kernel(stack);
  step.results = stack;
  step.shortcut = std::exchange(offered_, nullptr);

  const std::vector<at::Tensor> inputs = tensors_in(step.arguments);
  const std::vector<at::Tensor> results = tensors_in(step.results);
  if (step.shortcut) {
    const auto note = [&](const at::Tensor& x) {
      step.addresses.emplace_back(x.storage(), x.storage().data());
    };
    std::ranges::for_each(inputs, note);
    std::ranges::for_each(results, note);
  }
  for (const at::Tensor& result : results) {
    const auto shares_memory = [&](const at::Tensor& input) { return input.is_alias_of(result); };
    const bool is_new = std::ranges::none_of(inputs, shares_memory);
    if (is_new) allocated(result);
    step.outputs.push_back(is_new ? result : at::Tensor());
  }
  steps_.push_back(std::move(step));
}

void Graph::defer(const std::string& name, std::function<void()> work,
                  c10::ArrayRef<at::Tensor> written) {
  for (const at::Tensor& tensor : written) memory_of(tensor);
  steps_.push_back({name, [work = std::move(work)](torch::jit::Stack&) { work(); }, {}, {}, {}});
}

// A storage that has been resized since the capture is no longer where the shortcut looks.
bool Graph::Step::has_shortcut() const {
  const auto is_there = [](const auto& entry) { return entry.first.data() == entry.second; };
  return shortcut && std::ranges::all_of(addresses, is_there);
}

void Graph::replay(size_t first, size_t last) {
  const Unobserved guard;
  for (size_t i = first; i < last; ++i) {
    const Step& step = steps_.at(i);
    if (any_paused()) {
      for (const at::Tensor& operand : tensors_in(step.arguments)) check_ready(step.name, operand);
    }
    if (step.has_shortcut()) {
      step.shortcut();
      continue;
    }
    torch::jit::Stack stack = step.arguments;
    step.kernel(stack);
    const std::vector<at::Tensor> results = tensors_in(stack);
    for (size_t j = 0; j < step.outputs.size(); ++j) {
      if (step.outputs[j].defined()) step.outputs[j].copy_(results.at(j));
    }
  }
}

void Graph::begin_update(size_t first, size_t last) {
  TORCH_CHECK(updating_ == nullptr && capturing_ == nullptr,
              "graph_task_update_begin: a capture or another update is under way");
  updating_ = this;
  next_update_ = first;
  last_update_ = last;
}

void Graph::end_update() {
  updating_ = nullptr;
  TORCH_CHECK(next_update_ == last_update_, "graph_task_update_end: the task group goes on with ",
              steps_.at(next_update_).name, ", which was not called");
}

void Graph::update(const std::string& name, torch::jit::Stack& stack) {
  TORCH_CHECK(next_update_ < last_update_ && steps_.at(next_update_).name == name, name,
              ": an update must repeat the calls of its task group, which has ",
              next_update_ < last_update_ ? steps_.at(next_update_).name : "no more", " here");
  Step& step = steps_.at(next_update_++);

  // A result that was an argument, such as `out`, is now the argument that takes its place.
  const std::vector<at::Tensor> before = tensors_in(step.arguments), after = tensors_in(stack);
  TORCH_CHECK(before.size() == after.size(), name,
              ": an update must pass as many tensors as the capture did, which is ", before.size(),
              ", got ", after.size());
  for (c10::IValue& result : step.results) {
    replace_tensors(result, [&](const at::Tensor& tensor) {
      const auto found = std::ranges::find_if(before, [&](auto& x) { return x.is_same(tensor); });
      return found == before.end() ? tensor : after[found - before.begin()];
    });
  }
  step.arguments = std::exchange(stack, step.results);
  step.shortcut = nullptr;
}

void Graph::set_paused(bool paused) {
  const std::lock_guard lock(paused_mutex);
  if (paused) {
    paused_graphs.insert(this);
  } else {
    paused_graphs.erase(this);
  }
  paused_count_ = static_cast<int>(paused_graphs.size());
}

void Graph::check_ready(const std::string& op, const at::Tensor& backing) {
  const std::lock_guard lock(paused_mutex);
  const auto writes_it = [&](const Graph* graph) { return graph->writes(backing.storage()); };
  TORCH_CHECK(std::ranges::none_of(paused_graphs, writes_it), op,
              ": an operand is written by a graph whose replay is paused at an ExternalEvent. "
              "Call the event's record() first");
}

}  // namespace foothill::npu
