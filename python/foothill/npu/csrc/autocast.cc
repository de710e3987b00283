#include "autocast.h"

#include <ATen/core/dispatch/Dispatcher.h>

#include <memory>
#include <span>

#include "device.h"
#include "tensor.h"

// ATen/autocast_mode.h includes every operator, which would double the time to compile this module.
namespace at::autocast {
TORCH_API ScalarType get_autocast_dtype(DeviceType device_type);
TORCH_API Tensor cached_cast(ScalarType to_type, const Tensor& arg, DeviceType device_type);
}  // namespace at::autocast

namespace foothill::npu {
namespace {

bool is_castable(const at::Tensor& x) {
  return x.is_privateuseone() && x.is_floating_point() && x.dtype() != at::kDouble;
}

class Autocast final : public c10::OperatorKernel {
 public:
  explicit Autocast(Cast policy) : policy_(policy) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/,
                  torch::jit::Stack* stack) const {
    const c10::impl::ExcludeDispatchKeyGuard guard(c10::DispatchKey::AutocastPrivateUse1);
    const std::span arguments = std::span(*stack).last(op.schema().arguments().size());
    if (policy_ == Cast::kFloat32Result) {
      c10::IValue& dtype = arguments[*op.schema().argumentIndexWithName("dtype")];
      if (dtype.isNone() && is_castable(arguments[0].toTensor())) dtype = at::kFloat;
    } else {
      const at::ScalarType type = target(arguments);
      const auto cast = [type](const at::Tensor& x) {
        return at::autocast::cached_cast(type, x, kNpu);
      };
      for (c10::IValue& argument : arguments) replace_tensors(argument, cast);
    }
    op.callBoxed(stack);
  }

 private:
  at::ScalarType target(std::span<const c10::IValue> arguments) const {
    if (policy_ == Cast::kFloat32) return at::kFloat;
    at::ScalarType type = at::autocast::get_autocast_dtype(kNpu);
    if (policy_ == Cast::kLowerPrecision) return type;
    for (const c10::IValue& argument : arguments) {
      for_each_tensor(argument, [&](const at::Tensor& x) {
        if (is_castable(x)) type = c10::promoteTypes(type, x.scalar_type());
      });
    }
    return type;
  }

  Cast policy_;
};

}  // namespace

torch::CppFunction autocast_kernel(Cast policy) {
  return torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Autocast>(policy));
}

}  // namespace foothill::npu
