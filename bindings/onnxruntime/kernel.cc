#include "kernel.h"

#include <exception>
#include <mutex>

#include "attributes.h"
#include "packed_weights.h"

namespace foothill::onnx {
namespace {

// Runs tasks on the session's threads. The session does not say how many it has, so work is divided
// for get_num_threads().
class SessionThreads : public Executor {
 public:
  explicit SessionThreads(Ort::KernelContext context) : context_(context) {}

  int num_threads() const override { return get_num_threads(); }

  void parallel_for(int64_t count, const std::function<void(int64_t)>& task) override {
    struct Job {
      const std::function<void(int64_t)>& task;
      std::once_flag failed{};
      std::exception_ptr failure{};
    } job{task};
    const auto run_task = [](void* data, std::size_t index) {
      auto& shared = *static_cast<Job*>(data);
      try {
        shared.task(static_cast<int64_t>(index));
      } catch (...) {
        std::call_once(shared.failed, [&] { shared.failure = std::current_exception(); });
      }
    };
    context_.ParallelFor(run_task, count, 0, &job);
    if (job.failure) std::rethrow_exception(job.failure);
  }

 private:
  Ort::KernelContext context_;
};

DType dtype_for(const Call& call, std::string_view name, ONNXTensorElementDataType type) {
  const std::optional<DType> dtype = dtype_of(type);
  if (!dtype) call.refuse_type(name, "must not have ONNX's element type ", static_cast<int>(type));
  return *dtype;
}

Tensor view(const Call& call, std::string_view name, Ort::ConstValue value) {
  const auto type = value.GetTensorTypeAndShapeInfo();
  const std::vector<int64_t> dims = type.GetShape();
  const std::string fault = fault_of(dims);
  call.require(fault.empty(), name, fault);
  void* data = nullptr;  // GetTensorRawData would need ONNX Runtime 1.23
  Ort::ThrowOnError(Ort::GetApi().GetTensorMutableData(
      const_cast<OrtValue*>(static_cast<const OrtValue*>(value)), &data));
  return {data, dtype_for(call, name, type.GetElementType()), Shape(dims)};
}

// Returns the element type of a node's input or output. One that is named "" has none.
std::optional<ONNXTensorElementDataType> type_at(auto lookup, Ort::ConstKernelInfo info,
                                                 std::size_t position) {
  OrtTypeInfo* found = nullptr;
  if (!Ort::Status(lookup(info, position, &found)).IsOK()) return std::nullopt;
  return Ort::TypeInfo(found).GetTensorTypeAndShapeInfo().GetElementType();
}

}  // namespace

Kernel::Kernel(const Node& node, Ort::ConstKernelInfo info) : node_(node), prototype_(*node.op) {
  read_attributes(info, prototype_);
  for (const auto& [name, value] : node.presets) {
    const auto found = std::ranges::find(node.op->attrs, name, &AttrDef::name);
    prototype_.attrs[found - node.op->attrs.begin()] = value;
  }
  check_signature(info);
  pack_constant_weights(info);
}

void Kernel::pack_constant_weights(Ort::ConstKernelInfo info) {
  for (std::size_t i = 0; i < std::min(info.GetInputCount(), node_.inputs); ++i) {
    const InputDef& def = node_.op->inputs[i];
    int is_constant = 0;
    if (!def.may_be_packed) continue;
    const Ort::ConstValue value = info.GetTensorConstantInput(i, &is_constant);
    if (is_constant == 0) continue;
    const Tensor weight = view(prototype_, def.name, value);
    if (weight.rank() == 2) prototype_.inputs[i] = {*packed_.emplace_back(packed_once(weight))};
  }
}

// Checks the node's types and its number of outputs. Shapes are left out: ONNX Runtime reports an
// unknown rank as that of a scalar.
void Kernel::check_signature(Ort::ConstKernelInfo info) const {
  const OpDef& op = *node_.op;
  Call call = prototype_;
  for (std::size_t i = 0; i < info.GetInputCount(); ++i) {
    const std::size_t input = operand_of(op.inputs, i);
    const auto type = type_at(Ort::GetApi().KernelInfo_GetInputTypeInfo, info, i);
    if (!type || (node_.empty_is_absent && i > 0)) continue;
    call.inputs[input].emplace_back(dtype_for(call, op.inputs[input].name, *type),
                                    Shape::unranked());
  }
  check(call);

  const bool is_list = op.outputs[0].arity == Arity::kList;
  const std::size_t most = is_list ? call.outputs[0].size() : node_.outputs;
  call.require(is_list ? info.GetOutputCount() == most : info.GetOutputCount() <= most, "the node",
               "must have ", counted(static_cast<int64_t>(most), "output"), ", got ",
               info.GetOutputCount());
  for (std::size_t i = 0; i < info.GetOutputCount(); ++i) {
    if (info.GetOutputName(i).empty()) continue;
    const std::size_t output = operand_of(op.outputs, i);
    const std::string_view name = op.outputs[output].name;
    call.require(!call.outputs[output].empty(), name, "is not made with these attributes");
    const DType made = call.outputs[output][0].dtype();
    if (type_at(Ort::GetApi().KernelInfo_GetOutputTypeInfo, info, i) == element_type_of(made))
      continue;
    if (node_.declared_types) call.refuse_type(name, "must be declared as ", made);
    call.refuse_type(name, "would be ", made, ", for which use foothill::", op.cann_name,
                     "Typed, or load the model with foothill.onnx.InferenceSession");
  }
}

void Kernel::compute(OrtKernelContext* context) const {
  const OpDef& op = *node_.op;
  const Ort::KernelContext node(context);
  SessionThreads threads(node);
  Call call = prototype_;
  call.executor = &threads;
  for (std::size_t i = 0; i < node.GetInputCount(); ++i) {
    const Ort::ConstValue value = node.GetInput(i);
    const std::size_t input = operand_of(op.inputs, i);
    if (value == nullptr || prototype_.has(static_cast<int>(input))) continue;
    if (node_.empty_is_absent && i > 0 && value.GetTensorTypeAndShapeInfo().GetElementCount() == 0)
      continue;
    call.inputs[input].push_back(view(call, op.inputs[input].name, value));
  }
  prepare(call);

  std::size_t position = 0;
  for (Operand& output : call.outputs) {
    for (Tensor& y : output) {
      const auto dims = y.shape().dims();
      Ort::UnownedValue value(nullptr);
      if (position < node.GetOutputCount())
        value = node.GetOutput(position, dims.data(), dims.size());
      y = value != nullptr ? Tensor(value.GetTensorMutableRawData(), y.dtype(), y.shape())
                           : Tensor::empty(y.dtype(), y.shape());  // nobody wants it
      ++position;
    }
  }
  run(call);
}

}  // namespace foothill::onnx
