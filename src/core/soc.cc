#include "core/soc.h"

#include <algorithm>
#include <array>

namespace foothill {
namespace {

constexpr auto kSocNames =
    std::to_array<std::string_view>({"ascend310p", "ascend910b", "ascend910_93", "ascend950",
                                     "kirinx90", "kirin9030", "another chip", "any chip"});

}  // namespace

std::string text(Soc soc) { return std::string(kSocNames[static_cast<std::size_t>(soc)]); }

std::optional<Soc> soc_from_name(std::string_view name) {
  std::string lower(name);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  if (lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") != std::string::npos ||
      !(lower.starts_with("ascend") || lower.starts_with("kirin"))) {
    return std::nullopt;
  }
  if (lower.starts_with("ascend910_95")) return Soc::kAscend950;
  const auto* found =
      std::ranges::find_if(kSocNames, [&](auto family) { return lower.starts_with(family); });
  return found == kSocNames.end() ? Soc::kOther : static_cast<Soc>(found - kSocNames.begin());
}

}  // namespace foothill
