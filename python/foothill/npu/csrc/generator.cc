#include "generator.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>

#include <array>
#include <atomic>
#include <cstring>
#include <vector>

#include "device.h"

namespace foothill::npu {
namespace {

// As on a chip, the state is a seed and an offset, which DTensor and vLLM move by hand. Each kernel
// draws from a fresh generator of the backing device, whose seed follows from those two.
class Generator final : public c10::GeneratorImpl {
 public:
  Generator(c10::Device device, uint64_t seed, uint64_t offset = 0)
      : GeneratorImpl(device, c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)),
        seed_(seed),
        offset_(offset) {}

  void set_current_seed(uint64_t seed) override { seed_ = seed, offset_ = 0; }
  uint64_t current_seed() const override { return seed_; }
  uint64_t seed() override {
    set_current_seed(c10::detail::getNonDeterministicRandom());
    return seed_;
  }

  void set_offset(uint64_t offset) override {
    TORCH_CHECK_VALUE(offset % kStep == 0, "offset must be a multiple of 4, got ", offset);
    offset_ = offset;
  }
  uint64_t get_offset() const override { return offset_; }

  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    const std::array<uint64_t, 2> words{seed_, offset_};
    const at::TensorBase state = at::detail::empty_cpu({sizeof words}, at::kByte);
    std::memcpy(state.mutable_data_ptr(), words.data(), sizeof words);
    return state.getIntrusivePtr();
  }

  void set_state(const c10::TensorImpl& state) override {
    at::detail::check_rng_state(state);
    std::array<uint64_t, 2> words;
    if (state.numel() == sizeof words) {
      std::memcpy(words.data(), state.data(), sizeof words);
    } else {  // A checkpoint may hold the state of a CPU generator, which npu tensors once shared.
      at::CPUGeneratorImpl cpu;
      cpu.set_state(state);
      words = {cpu.current_seed(), cpu.random() * kStep};
    }
    set_offset(words[1]);
    seed_ = words[0];
  }

  // The multiplier is odd, so the 32 bits of seed that the CPU uses repeat only after 2^32 kernels.
  uint64_t next_seed() { return seed_ + offset_.fetch_add(kStep) / kStep * 0x9E3779B97F4A7C15; }

 private:
  static constexpr uint64_t kStep = 4;

  Generator* clone_impl() const override { return new Generator(device(), seed_, offset_); }

  uint64_t seed_;
  std::atomic<uint64_t> offset_;
};

}  // namespace

at::Generator new_generator(c10::Device device) {
  return at::make_generator<Generator>(resolve(device), c10::default_rng_seed_val);
}

const at::Generator& default_generator(c10::Device device) {
  static const auto* generators = [] {  // Never freed, since Python objects may point at them.
    auto* all = new std::vector<at::Generator>;
    // A program may have called torch.manual_seed before there was an npu to seed.
    const uint64_t seed = at::detail::getDefaultCPUGenerator().current_seed();
    for (c10::DeviceIndex index = 0; index < kMaxDevices; ++index) {
      all->push_back(at::make_generator<Generator>(c10::Device(kNpu, index), seed));
    }
    return all;
  }();
  return (*generators)[resolve(device).index()];
}

at::Generator draw(const at::Generator& generator) {
  const uint64_t seed = generator.get<Generator>()->next_seed();
  if (settings.backing.is_cpu()) return at::detail::createCPUGenerator(seed);
  const auto& hooks = at::globalContext().getAcceleratorHooksInterface(settings.backing.type());
  at::Generator backing = hooks.getNewGenerator(settings.backing.index());
  backing.set_current_seed(seed);
  return backing;
}

}  // namespace foothill::npu
