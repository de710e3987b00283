#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace foothill::testing {

enum class Outcome { kRefused, kOnlyPlanned, kRan };

struct Trial {
  std::string_view op;
  Outcome outcome;
};

// Reads any bytes as a call, with its shapes, strides, attributes and tables, and makes it against
// guard pages. Throws std::logic_error unless it is refused by name with nothing written, or gives
// the bits that the portable target gives on dense copies. One too large to run is only planned.
Trial try_arbitrary_call(std::span<const std::uint8_t> bytes);

}  // namespace foothill::testing
