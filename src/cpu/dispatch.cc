#include "cpu/dispatch.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <optional>

#include "core/text.h"
#include "foothill/error.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__linux__)
#include <sys/auxv.h>
#endif

namespace foothill {
namespace {

constexpr auto kIsaNames = std::to_array<std::string_view>({"portable", "neon", "avx2", "avx512"});

Isa initial_isa() {
  const char* variable = std::getenv("FOOTHILL_ISA");
  const std::string_view setting =
      variable != nullptr && *variable != 0 ? variable : kIsaNames.back();
  const auto cap = std::ranges::find(kIsaNames, setting) - kIsaNames.begin();
  if (cap == std::ssize(kIsaNames)) {
    throw Error(Error::Kind::kValue, "foothill", "FOOTHILL_ISA",
                concat("must be ", any_of(kIsaNames), ", got '", setting, "'"));
  }
  std::vector<Isa> allowed = available_isas();
  std::erase_if(allowed, [&](Isa isa) { return isa > static_cast<Isa>(cap); });
  return allowed.back();
}

constexpr int kUnset = -1;
std::atomic<int> chosen_isa = kUnset;

}  // namespace

std::string_view name_of(Isa isa) { return kIsaNames.at(static_cast<std::size_t>(isa)); }

std::vector<Isa> available_isas() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi2");
  const bool avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512cd");
  if (!avx2) return {Isa::kPortable};
  if (!avx512) return {Isa::kPortable, Isa::kAvx2};
  return {Isa::kPortable, Isa::kAvx2, Isa::kAvx512};
#else
  return {Isa::kPortable, Isa::kNeon};
#endif
}

Isa get_isa() {
  if (int unset = kUnset; chosen_isa == unset) {
    chosen_isa.compare_exchange_strong(unset, static_cast<int>(initial_isa()));
  }
  return static_cast<Isa>(chosen_isa.load());
}

void set_isa(Isa isa) {
  const std::vector<Isa> available = available_isas();
  if (std::ranges::find(available, isa) == available.end()) {
    throw Error(Error::Kind::kValue, "set_isa", "isa",
                concat("must be one that this machine has, got ", name_of(isa)));
  }
  chosen_isa = static_cast<int>(isa);
}

bool cpu::has_dot_product(Isa isa) {
#if defined(__x86_64__)
  static const bool avx_vnni = [] {
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    return __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) != 0 && (eax >> 4 & 1) != 0;
  }();
  return isa == Isa::kAvx512 ? __builtin_cpu_supports("avx512vnni") : isa == Isa::kAvx2 && avx_vnni;
#elif defined(__linux__)
  return isa == Isa::kNeon && (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#elif defined(__ARM_FEATURE_DOTPROD)
  return isa == Isa::kNeon;
#else
  return false;
#endif
}

}  // namespace foothill
