// What several operators' profiles say alike, for `foothill ops` to print.
#pragma once

#include <string>
#include <vector>

namespace foothill::ops {

// Returns the switches that the newer chips register together.
inline std::vector<std::string> dynamic_compilation_facts() {
  return {"dynamic shape, dynamic rank and dynamic format are on",
          "static compilation of dynamic shapes and precision reduction are on",
          "no extra support check"};
}

}  // namespace foothill::ops
