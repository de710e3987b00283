#include "forward.h"

#include <ATen/PythonTorchFunctionTLS.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/ScopeExit.h>
#include <c10/util/SmallVector.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <span>

#include "allocator.h"
#include "device.h"
#include "generator.h"
#include "graph.h"
#include "rules.h"
#include "tensor.h"

namespace foothill::npu {
namespace {

using DispatchKey = c10::DispatchKey;
using Stack = torch::jit::Stack;

struct Parameter {
  bool is_written;
  bool from_anywhere;
  bool is_generator;
};

// The operands of one call, each beside its backing tensor.
class Operands {
 public:
  explicit Operands(const c10::FunctionSchema& schema) : schema_(schema) {}

  // The call runs on the npu that it names first.
  void place_on(c10::Device device) {
    if (!device_) device_ = device;
  }
  c10::Device device() const { return device_ ? *device_ : resolve(kNpu); }

  at::Tensor unwrap_argument(const at::Tensor& tensor, size_t position, Parameter parameter) {
    if (tensor.device() != device() && !parameter.from_anywhere)
      check_scalar(tensor, position, parameter);
    // Kernels recognise an operand that is passed twice, as in x.add_(x), by its identity.
    for (Pair& pair : std::span(pairs_.data(), std::min(pairs_.size(), kFew))) {
      if (!pair.given.is_same(tensor)) continue;
      pair.is_written |= parameter.is_written;
      return pair.backing;
    }
    pairs_.push_back(
        {tensor, tensor.is_privateuseone() ? unwrap(tensor) : tensor, parameter.is_written});
    return pairs_.back().backing;
  }

  std::vector<at::Tensor> written() const {
    std::vector<at::Tensor> tensors;
    for (const Pair& pair : pairs_) {
      if (pair.is_written) tensors.push_back(pair.backing);
    }
    return tensors;
  }

  void check_ready() const {
    for (const Pair& pair : pairs_) Graph::check_ready(schema_.name(), pair.backing);
  }

  // Returns by how many bytes the kernel has grown the tensors that it wrote.
  int64_t follow_writes() const {
    int64_t grown = 0;
    for (const Pair& pair : pairs_) {
      if (!pair.is_written || !pair.given.is_privateuseone()) continue;
      grown -= static_cast<int64_t>(pair.given.storage().nbytes());
      follow(pair.given, pair.backing);
      grown += static_cast<int64_t>(pair.given.storage().nbytes());
    }
    return grown;
  }

  at::Tensor wrap_result(const at::Tensor& result) {
    TORCH_CHECK_NOT_IMPLEMENTED(result.has_storage() && !result.is_quantized(), schema_.name(),
                                ": Foothill's npu has no sparse or quantized tensors. Use .cpu()");
    if (result.use_count() > 1 || !result.storage().unique()) {
      for (const Pair& pair : pairs_) {
        if (pair.backing.is_same(result)) return pair.given;
      }
      for (const Pair& pair : pairs_) {
        if (!pair.given.is_privateuseone() || !pair.backing.is_alias_of(result)) continue;
        return wrap(result, pair.given.storage());
      }
    }
    if (result.device() != settings.backing) return result;
    const bool is_shared = !result.storage().unique();
    at::Tensor wrapped = wrap(result, adopt(result.storage(), device()));
    if (is_shared) pairs_.push_back({wrapped, result, false});  // Another result may view it.
    return wrapped;
  }

 private:
  struct Pair {
    at::Tensor given;
    at::Tensor backing;
    bool is_written;
  };
  static constexpr size_t kFew = 8;

  // torch's own operators take a 0-d tensor that they only read from the host.
  void check_scalar(const at::Tensor& tensor, size_t position, Parameter parameter) const {
    const std::string& op = schema_.name();
    const std::string& name = schema_.arguments()[position].name();
    TORCH_CHECK(op.starts_with("aten::"), op.substr(op.find("::") + 2), ": ", name, " is on ",
                tensor.device(), ". Expected all tensors to be on the same device, ", device());
    TORCH_CHECK(tensor.is_cpu() && tensor.dim() == 0 && !parameter.is_written,
                "Expected all tensors to be on the same device, but found at least two devices, ",
                device(), " and ", tensor.device(), "! (", op, ": ", name, " is on ",
                tensor.device(), ")");
  }

  const c10::FunctionSchema& schema_;
  std::optional<c10::Device> device_;
  c10::SmallVector<Pair, kFew> pairs_;
};

// Calls the kernel under `key`, out of sight of autocast and of Python's modes.
void launch(const c10::OperatorHandle& op, DispatchKey key, Stack& stack) {
  for (c10::IValue& argument : std::span(stack).last(op.schema().arguments().size())) {
    // A generator of the backing device is taken as it is.
    if (argument.isGenerator() && argument.toGenerator().device().is_privateuseone())
      argument = draw(argument.toGenerator());
  }
  const c10::impl::ExcludeDispatchKeyGuard guard(c10::autocast_dispatch_keyset | c10::python_ks);
  if (key != kPythonKernel) [[likely]]
    return op.redispatchBoxed(c10::DispatchKeySet(key), &stack);

  using Modes = at::impl::PythonTorchFunctionTLS;
  const auto restore = c10::make_scope_exit(
      [state = Modes::get_disabled_state()] { Modes::set_disabled_state(state); });
  Modes::set_disabled_state(at::impl::ALL_DISABLED);
  op.redispatchBoxed(c10::DispatchKeySet(key), &stack);
}

// Says whether the host would have to wait for values from the device.
bool needs_the_host(const c10::OperatorHandle& op, std::span<const c10::IValue> arguments) {
  const std::string& name = op.schema().name();
  if (name == "aten::copy_")
    return !arguments[0].toTensor().is_privateuseone() && !arguments[2].toBool();
  if (name == "aten::repeat_interleave") return arguments[1].isNone();  // That is `output_size`.
  if (name == "aten::index") {
    bool has_mask = false;
    for_each_tensor(arguments[1], [&](const at::Tensor& x) { has_mask |= x.itemsize() == 1; });
    return has_mask;
  }
  return op.hasTag(at::Tag::data_dependent_output) || op.hasTag(at::Tag::dynamic_output_shape);
}

// Refuses what a graph cannot hold, and copies the host's values that a graph takes by value.
void prepare_capture(const c10::OperatorHandle& op, std::span<c10::IValue> arguments) {
  TORCH_CHECK(!needs_the_host(op, arguments), op.operator_name(),
              " makes the host wait, so a graph cannot capture it. Read values, as item(), print "
              "and masks do, before the capture or after a replay");
  if (op.schema().name() != "aten::copy_") {
    const auto by_value = [](const at::Tensor& x) {
      const bool may_change =
          x.is_cpu() && x.dim() == 0 && !x.unsafeGetTensorImpl()->is_wrapped_number();
      return may_change ? x.clone() : x;
    };
    for (c10::IValue& argument : arguments) replace_tensors(argument, by_value);
  } else if (const at::Tensor source = arguments[1].toTensor();
             source.is_cpu() && !arguments[2].toBool()) {
    refuse("copy_", "a blocking copy from the host during a capture");
    if (source.dim() == 0) arguments[1] = source.clone();
  }
}

class Forward final : public c10::OperatorKernel {
 public:
  Forward(const c10::OperatorHandle& op, const std::vector<std::string>& from_anywhere)
      : is_python_(op.hasKernelForDispatchKey(kPythonKernel)),
        keeps_format_(op.schema().name() == "aten::clone") {
    const auto generator = c10::OptionalType::create(c10::GeneratorType::get());
    for (const c10::Argument& argument : op.schema().arguments()) {
      const c10::AliasInfo* alias = argument.alias_info();
      // The schemas of batch norm do not admit that it updates its running statistics.
      const bool is_written =
          (alias && alias->isWrite()) || argument.name().starts_with("running_");
      parameters_.push_back({is_written, std::ranges::count(from_anywhere, argument.name()) > 0,
                             *argument.type() == *generator});
    }
  }

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack) const {
    const c10::FunctionSchema& schema = op.schema();
    const size_t base = stack->size() - parameters_.size();
    const std::span arguments = std::span(*stack).subspan(base);
    claim_device();
    review(schema, c10::ArrayRef(arguments.data(), arguments.size()));
    if (Graph::capturing() != nullptr) [[unlikely]]
      prepare_capture(op, arguments);
    const int format = keeps_format_ ? format_of(arguments[0].toTensor().storage()) : kNoFormat;

    Operands operands(schema);
    unwrap_arguments(arguments, operands);
    const DispatchKey key = backing_key(keys);
    try {
      if (Graph::capturing() != nullptr || Graph::updating() != nullptr) [[unlikely]] {
        record(op, key, *stack, operands);
      } else {
        if (Graph::any_paused()) [[unlikely]]
          operands.check_ready();
        launch(op, key, *stack);
      }
    } catch (...) {
      operands.follow_writes();  // The kernel may have moved `out` before it failed.
      throw;
    }

    if (const int64_t grown = operands.follow_writes(); grown > 0)
      check_growth(operands.device(), grown);
    for (c10::IValue& result : std::span(*stack).subspan(base)) {
      replace_tensors(result, [&](const at::Tensor& x) { return operands.wrap_result(x); });
    }
    if (format != kNoFormat) set_format(stack->back().toTensor().storage(), format);
  }

 private:
  DispatchKey backing_key(c10::DispatchKeySet keys) const {
    if (is_python_) return kPythonKernel;
    const bool is_nested = keys.has_any(c10::DispatchKeySet(DispatchKey::NestedTensor));
    return c10::toRuntimePerBackendFunctionalityKey(
        is_nested ? DispatchKey::NestedTensor : DispatchKey::Dense,
        backend_of(settings.backing.type()));
  }

  void unwrap_arguments(std::span<c10::IValue> arguments, Operands& operands) const {
    for (c10::IValue& argument : arguments) {
      for_each_tensor(argument, [&](const at::Tensor& x) {
        if (x.is_privateuseone()) operands.place_on(x.device());
      });
      if (argument.isDevice() && argument.toDevice().is_privateuseone()) {
        operands.place_on(resolve(argument.toDevice()));
        argument = settings.backing;
      }
    }
    for (size_t i = 0; i < arguments.size(); ++i) {
      c10::IValue& argument = arguments[i];
      replace_tensors(argument, [&](const at::Tensor& x) {
        return operands.unwrap_argument(x, i, parameters_[i]);
      });
      if (parameters_[i].is_generator && argument.isNone())
        argument = default_generator(operands.device());
    }
  }

  // Hands the call to the graph that this thread captures or updates.
  void record(const c10::OperatorHandle& op, DispatchKey key, Stack& stack,
              const Operands& operands) const {
    const std::string name = c10::toString(op.operator_name());
    Stack call = torch::jit::pop(stack, parameters_.size());
    if (Graph* graph = Graph::updating()) {
      graph->update(name, call);
    } else {
      const auto kernel = [op, key](Stack& arguments) { launch(op, key, arguments); };
      Graph::capturing()->capture(name, kernel, call, operands.written());
    }
    stack.insert(stack.end(), call.begin(), call.end());
  }

  std::vector<Parameter> parameters_;
  bool is_python_;
  bool keeps_format_;
};

void forward_unknown(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack) {
  const auto backend = backend_of(settings.backing.type());
  const auto key =
      c10::toRuntimePerBackendFunctionalityKey(keys.highestFunctionalityKey(), backend);
  TORCH_CHECK_NOT_IMPLEMENTED(op.hasComputedKernelForDispatchKey(key), op.operator_name(),
                              " is not implemented in Foothill, whose npu runs the operators that "
                              "have a kernel for ",
                              settings.backing.type());
  Forward(op, {})(op, keys, stack);
}

}  // namespace

torch::CppFunction forwarding_kernel(const c10::OperatorHandle& op,
                                     const std::vector<std::string>& from_anywhere) {
  return torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Forward>(op, from_anywhere));
}

torch::CppFunction forwarding_fallback() {
  return torch::CppFunction::makeFromBoxedFunction<&forward_unknown>();
}

}  // namespace foothill::npu
