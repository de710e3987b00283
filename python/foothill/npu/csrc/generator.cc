#include "generator.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>

#include <utility>
#include <vector>

#include "device.h"

namespace foothill::npu {
namespace {

class Generator final : public c10::GeneratorImpl {
 public:
  Generator(c10::Device device, at::Generator source)
      : GeneratorImpl(device, c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)),
        backing(std::move(source)) {}

  void set_current_seed(uint64_t seed) override { backing.set_current_seed(seed); }
  uint64_t current_seed() const override { return backing.current_seed(); }
  uint64_t seed() override { return backing.seed(); }

  void set_offset(uint64_t offset) override { with_offset().set_offset(offset); }
  uint64_t get_offset() const override { return with_offset().get_offset(); }

  void set_state(const c10::TensorImpl& state) override {
    backing.unsafeGetGeneratorImpl()->set_state(state);
  }
  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    return backing.unsafeGetGeneratorImpl()->get_state();
  }

  at::Generator backing;

 private:
  Generator* clone_impl() const override { return new Generator(device(), backing.clone()); }

  at::Generator with_offset() const {
    TORCH_CHECK_NOT_IMPLEMENTED(!settings.backing.is_cpu(),
                                "Foothill's npu generator has no offset. Use get_state, set_state");
    return backing;
  }
};

at::Generator new_backing_generator() {
  if (settings.backing.is_cpu()) return at::detail::createCPUGenerator();
  const auto& hooks = at::globalContext().getAcceleratorHooksInterface(settings.backing.type());
  return hooks.getNewGenerator(settings.backing.index());
}

}  // namespace

at::Generator new_generator(c10::Device device) {
  return at::make_generator<Generator>(resolve(device), new_backing_generator());
}

const at::Generator& default_generator(c10::Device device) {
  static const auto* generators = [] {  // Never freed, since Python objects may point at them.
    auto* all = new std::vector<at::Generator>;
    for (c10::DeviceIndex index = 0; index < kMaxDevices; ++index) {
      all->push_back(
          at::make_generator<Generator>(c10::Device(kNpu, index), new_backing_generator()));
      // A program may have called torch.manual_seed before there was an npu to seed.
      all->back().set_current_seed(at::detail::getDefaultCPUGenerator().current_seed());
    }
    return all;
  }();
  return (*generators)[resolve(device).index()];
}

const at::Generator& unwrap(const at::Generator& generator) {
  return generator.get<Generator>()->backing;
}

}  // namespace foothill::npu
