#include "core/call.h"

#include "core/float_environment.h"
#include "core/gpu_backend.h"
#include "core/overlap.h"
#include "core/thread_pool.h"

namespace foothill {
namespace {

void require_memory(const Call& call, std::string_view name, const Tensor& tensor) {
  if (tensor.device() != call.device()) {
    call.refuse(name, "must be on ", call.device(), " as ", call.name(0), " is, got ",
                tensor.device());
  }
  call.require(tensor.size() != kUnknown, name, "must have a known shape, got ", tensor.shape());
  call.require(tensor.data() != nullptr || tensor.size() == 0, name, "must have data");
  call.require(reinterpret_cast<std::uintptr_t>(tensor.data()) % tensor.item_size() == 0 ||
                   tensor.size() == 0,
               name, "must be aligned to the size of its elements");
}

void require_cuda_kernel(const Call& call, std::string_view blamed) {
  call.require(call.op.backends != Backends::kCpu, blamed, "must be on the CPU: ", call.op.name,
               " has no CUDA kernel");
}

void require_like(const Call& call, std::string_view output, const Tensor& out,
                  const Tensor& expected) {
  call.require(out.layout() == Tensor::Layout::kStrided, "out", "must not be a packed weight");
  if (out.dtype() != expected.dtype()) {
    call.refuse_type("out", "must be ", expected.dtype(), " for ", output, ", got ", out.dtype());
  }
  call.require(out.shape() == expected.shape(), "out", "must have shape ", expected.shape(),
               " for ", output, ", got ", out.shape());
  require_memory(call, "out", out);
  call.require(!overlaps_itself(out), "out", "must not repeat elements, as it does for ", output);
}

// Nothing that is written may share memory with any other tensor. Outputs count once they have
// memory of the caller's.
void require_disjoint(const Call& call, bool with_outputs) {
  std::vector<Access> accesses;
  const auto add = [&](const auto& def, const Operand& operand, std::size_t member, bool writes) {
    accesses.push_back({&operand[member], def.name, writes});
    if (def.arity == Arity::kList) accesses.back().member = member;
  };
  InlineArray<const Operand*, 8> replaced_by(call.inputs.size());
  for (std::size_t i = 0; with_outputs && i < call.op.outputs.size(); ++i) {
    const OutputDef& def = call.op.outputs[i];
    for (std::size_t member = 0; member < call.outputs[i].size(); ++member) {
      add(def, call.outputs[i], member, /*writes=*/true);
    }
    if (def.in_place_of && !call.outputs[i].empty())
      replaced_by[*def.in_place_of] = &call.outputs[i];
  }
  for (std::size_t i = 0; i < call.op.inputs.size(); ++i) {
    for (std::size_t member = 0; member < call.inputs[i].size(); ++member) {
      const Tensor& input = call.inputs[i][member];
      if (replaced_by[i] != nullptr && same_view(input, (*replaced_by[i])[member])) continue;
      add(call.op.inputs[i], call.inputs[i], member, call.op.inputs[i].mutated);
    }
  }
  if (const auto clash = find_clash(accesses)) {
    const auto label = [&](const Access* access) {
      return call.spelled(access->name) + (access->member ? concat("[", *access->member, "]") : "");
    };
    call.refuse(with_outputs ? "out" : clash->first->name, "must not share memory, but ",
                label(clash->first), " may overlap ", label(clash->second));
  }
}

}  // namespace

bool built_with_cuda() { return gpu_backend() != nullptr; }

Call::Call(const OpDef& def)
    : op(def),
      inputs(def.inputs.size()),
      attrs(def.attrs.size()),
      outputs(def.outputs.size()),
      executor(&default_executor()),
      output_dtypes(def.outputs.size()) {
  for (std::size_t i = 0; i < op.attrs.size(); ++i) attrs[i] = op.attrs[i].default_value;
}

void Call::set_context(const Context& context) {
  if (context.executor != nullptr) executor = context.executor;
  stream = context.stream;
  allocator = context.allocator;
}

void Call::set_soc(std::string_view name) {
  const std::optional<Soc> named = soc_from_name(name);
  if (!named || (!op.other_chips_unknown && op.profile_of(*named) == nullptr)) {
    const Socs socs = op.other_chips_unknown ? kKnownSocs : op.socs();
    refuse("soc", "must be ", socs, ", got '", name, "'");
  }
  soc = *named;
}

int64_t Call::derive(DimExpr::Kind kind, int64_t a, int64_t b) {
  using enum DimExpr::Kind;
  if (a == kUnknown || b == kUnknown) return kUnknown;
  if (is_named(a) || is_named(b)) return name_dimension({kind, a, b});
  if (kind == kSum) return a + b;
  if (kind == kDifference) return a - b;
  if (kind == kProduct) return a * b;
  if (kind == kQuotient) return a / b;
  return kind == kRoundedUp ? round_up(a, b) : std::min(a, b);
}

int Call::axis_attr(int index, const Shape& shape) const {
  const auto axis = attr<int64_t>(index);
  const int rank = shape.ranked() ? shape.rank() : kMaxRank;
  require(axis >= -rank && axis < rank, op.attrs[index].name, "must be from ", -rank, " to ",
          rank - 1, ", got ", axis);
  return static_cast<int>(axis);
}

Shape Call::checked_shape(std::string_view parameter, std::span<const int64_t> dims) const {
  const std::string fault = fault_of(dims);
  require(fault.empty(), parameter, "makes the result too large: it ", fault);
  return Shape(dims);
}

void prepare(Call& call) {
  check(call);
  bool mutates = false;
  for (std::size_t i = 0; i < call.op.inputs.size(); ++i) {
    const InputDef& def = call.op.inputs[i];
    for (const Tensor& input : call.inputs[i]) {
      require_memory(call, def.name, input);
      call.require(!def.mutated || !overlaps_itself(input), def.name,
                   "must not repeat elements, as it is written in place");
      mutates |= def.mutated;
    }
  }
  if (mutates) require_disjoint(call, /*with_outputs=*/false);
  if (call.device().is_cuda()) {
    require_cuda_kernel(call, call.name(0));
    call.require(built_with_cuda(), call.name(0), kBuiltWithoutCuda);
  }
}

void bind_out(Call& call, Outputs out) {
  for (std::size_t i = 0; i < call.op.outputs.size(); ++i) {
    const std::string_view name = call.op.outputs[i].name;
    const Operand& expected = call.outputs[i];
    call.require(out[i].empty() || !expected.empty(), "out", "must hold nothing for ", name,
                 ", which this call does not make");
    call.require(out[i].size() == expected.size(), "out", "must hold ", expected.size(),
                 expected.size() == 1 ? " tensor" : " tensors", " for ", name, ", got ",
                 out[i].size());
    for (std::size_t member = 0; member < expected.size(); ++member) {
      require_like(call, name, out[i][member], expected[member]);
    }
  }
  call.outputs = std::move(out);
  require_disjoint(call, /*with_outputs=*/true);
}

void allocate_outputs(Call& call) {
  for (std::size_t i = 0; i < call.op.outputs.size(); ++i) {
    for (Tensor& tensor : call.outputs[i]) {
      tensor = allocating(call.op.name, call.op.outputs[i].name, tensor, [&] {
        return Tensor::empty(tensor.dtype(), tensor.shape(), call.device(), call.context());
      });
    }
  }
}

std::vector<const Operand*> written_operands(const Call& call) {
  std::vector<const Operand*> written;
  for (const Operand& output : call.outputs) written.push_back(&output);
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    if (call.op.inputs[i].mutated) written.push_back(&call.inputs[i]);
  }
  return written;
}

void run(const Call& call) {
  const StandardFloats standard_floats;
  const bool on_gpu = call.device().is_cuda();
  if (!on_gpu && call.checks_values && call.op.check_values != nullptr) call.op.check_values(call);
  if (call.op.backends == Backends::kComposed) return call.op.compose(call);
  if (on_gpu) return gpu_backend()->run(call);
  try {
    call.op.run_on_cpu(call);
  } catch (const std::bad_alloc&) {
    throw OutOfMemory(call.op.name, "scratch", "does not fit in memory");
  }
}

std::vector<ChipResult> chip_results(const Call& call) {
  call.require(!call.device().is_cuda(), call.name(0), "must be on the CPU, got ", call.device());
  if (call.op.check_values != nullptr) call.op.check_values(call);
  std::vector<ChipResult> results;
  for (const Operand* operand : written_operands(call)) {
    const auto index = static_cast<int>(results.size());
    ChipResult result = call.op.chip_result ? call.op.chip_result(call, index) : ChipResult();
    if (operand->size() == 1) result.written = std::min(result.written, operand->front().size());
    results.push_back(result);
  }
  return results;
}

Explanation explain(const Call& call, Device device, const Machine& chip) {
  call.require(chip.buffer_bytes > 0, "buffer_bytes", "must be positive, got ", chip.buffer_bytes);
  call.require(chip.cores > 0, "cores", "must be positive, got ", chip.cores);
  for (const Operand& operand : call.inputs) {
    for (const Tensor& input : operand) {
      if (!input.shape().known()) return {};
    }
  }
  if (call.op.backends == Backends::kComposed)
    return {{{"kernel", "those of other operators"}}, {}};
  if (device.is_cuda()) require_cuda_kernel(call, "device");
  return {device.is_cuda() ? call.op.explain_cuda(call) : call.op.explain_cpu(call),
          call.op.tiling != nullptr ? call.op.tiling(call, chip) : std::nullopt};
}

}  // namespace foothill
