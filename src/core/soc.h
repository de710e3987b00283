// The chips that a call can be checked against.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/enum_set.h"

namespace foothill {

enum class Soc {
  kAscend310P,
  kAscend910B,
  kAscend910_93,
  kAscend950,
  kKirinX90,
  kKirin9030,
  kOther,  // an Ascend or Kirin chip of which nothing is known here
  kAny,    // no chip named: accept what any of them accepts
};

using Socs = EnumSet<Soc>;

inline constexpr Socs kAscend910s = {Soc::kAscend910B, Soc::kAscend910_93};
inline constexpr Socs kKirins = {Soc::kKirinX90, Soc::kKirin9030};
inline constexpr Socs kKnownSocs = kAscend910s | kKirins | Soc::kAscend310P | Soc::kAscend950;

std::string text(Soc soc);

// Parses the name of a family or of one of its devices, such as Ascend910B4, in any letter case.
// ascend910_95 is ascend950.
std::optional<Soc> soc_from_name(std::string_view name);

}  // namespace foothill
