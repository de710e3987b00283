// The library's entry point, and each node as ONNX Runtime's table of functions.
#include <deque>
#include <map>
#include <memory>
#include <mutex>

#include "kernel.h"

namespace foothill::onnx {
namespace {

constexpr std::uint32_t kApiVersion = 19;  // of ONNX Runtime 1.19
constexpr const char* kRegistered = "foothill.registered";

// Runs body() and returns what it throws as a status, so that no exception crosses into ONNX
// Runtime.
template <class Body>
OrtStatus* guarded(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const std::invalid_argument& refusal) {
    return Ort::GetApi().CreateStatus(ORT_INVALID_ARGUMENT, refusal.what());
  } catch (const std::exception& failure) {
    return Ort::GetApi().CreateStatus(ORT_FAIL, failure.what());
  }
}

OrtCustomOpInputOutputCharacteristic characteristic_of(Arity arity) {
  if (arity == Arity::kList) return INPUT_OUTPUT_VARIADIC;
  return arity == Arity::kOptional ? INPUT_OUTPUT_OPTIONAL : INPUT_OUTPUT_REQUIRED;
}

// Inputs may have any type, so that it is the OpDef that refuses one, by name. There is no shape
// function, which ONNX Runtime would call with a null type for an input that is named "".
class CustomOp : public OrtCustomOp {
 public:
  explicit CustomOp(Node node) : OrtCustomOp{}, node_(std::move(node)) {
    version = kApiVersion;
    GetName = [](Self op) { return of(op).name.c_str(); };
    GetExecutionProviderType = [](Self) { return "CPUExecutionProvider"; };
    describe_inputs();
    describe_outputs();
    CreateKernelV2 = [](Self op, const OrtApi*, const OrtKernelInfo* info, void** kernel) {
      return guarded([&] { *kernel = make_kernel(of(op), Ort::ConstKernelInfo(info)).release(); });
    };
    KernelComputeV2 = [](void* kernel, OrtKernelContext* context) {
      return guarded([&] { static_cast<const Kernel*>(kernel)->compute(context); });
    };
    KernelDestroy = [](void* kernel) { delete static_cast<Kernel*>(kernel); };
  }

  const std::string& domain() const { return node_.domain; }

 private:
  using Self = const OrtCustomOp*;

  static const Node& of(Self op) { return static_cast<const CustomOp*>(op)->node_; }

  // ONNX Runtime names the node when it fails to run, but not when it fails to load.
  static std::unique_ptr<Kernel> make_kernel(const Node& node, Ort::ConstKernelInfo info) {
    try {
      return std::make_unique<Kernel>(node, info);
    } catch (const Error& refusal) {
      const std::string name = info.GetNodeName();
      throw std::invalid_argument(concat(node.name, name.empty() ? " node that makes '" : " node '",
                                         name.empty() ? info.GetOutputName(0) : name,
                                         "': ", refusal.what()));
    }
  }

  void describe_inputs() {
    GetInputTypeCount = [](Self op) { return of(op).inputs; };
    GetInputType = [](Self, std::size_t) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED; };
    GetInputCharacteristic = [](Self op, std::size_t i) {
      return characteristic_of(of(op).op->inputs[i].arity);
    };
    GetInputMemoryType = [](Self, std::size_t) { return OrtMemTypeDefault; };
    GetVariadicInputMinArity = [](Self) { return 1; };
    GetVariadicInputHomogeneity = [](Self) { return 1; };
  }

  // ONNX Runtime uses the types that a model declares only for a variadic list of outputs that need
  // not be alike.
  void describe_outputs() {
    GetOutputTypeCount = [](Self op) { return of(op).declared_types ? 1 : of(op).outputs; };
    GetOutputType = [](Self op, std::size_t i) {
      const auto dtype = of(op).declared_types ? std::nullopt : default_dtype(*of(op).op, i);
      return dtype ? element_type_of(*dtype) : ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
    };
    GetOutputCharacteristic = [](Self op, std::size_t i) {
      return characteristic_of(of(op).declared_types ? Arity::kList : of(op).op->outputs[i].arity);
    };
    GetVariadicOutputMinArity = [](Self) { return 1; };
    GetVariadicOutputHomogeneity = [](Self op) { return of(op).declared_types ? 0 : 1; };
  }

  Node node_;
};

// Sessions point into this for as long as the process lives.
struct Catalogue {
  Catalogue() {
    for (Node& node : nodes()) {
      const CustomOp& op = ops.emplace_back(std::move(node));
      domains.try_emplace(op.domain(), op.domain().c_str()).first->second.Add(&op);
    }
  }

  std::deque<CustomOp> ops;
  std::map<std::string, Ort::CustomOpDomain> domains;
};

void add_domains(Ort::UnownedSessionOptions options) {
  static auto* const catalogue = new Catalogue();
  if (options.HasConfigEntry(kRegistered)) return;  // a domain must not be added twice
  for (auto& [name, domain] : catalogue->domains) options.Add(domain);
  options.AddConfigEntry(kRegistered, "1");
}

}  // namespace
}  // namespace foothill::onnx

// NOLINTNEXTLINE(readability-identifier-naming): ONNX Runtime looks for this name
extern "C" OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) {
  using namespace foothill::onnx;
  const OrtApi* api = base->GetApi(kApiVersion);
  if (api == nullptr) {
    return base->GetApi(1)->CreateStatus(ORT_FAIL, "Foothill needs ONNX Runtime 1.19 or later");
  }
  static std::once_flag initialised;
  std::call_once(initialised, [&] { Ort::InitApi(api); });
  return guarded([&] { add_domains(Ort::UnownedSessionOptions(options)); });
}
