#include "foothill/version.h"

#include <string>

#include "core/immortal.h"
#include "core/text.h"

namespace foothill {

std::string_view version() {
  static std::string& dotted = immortal(
      concat(FOOTHILL_VERSION_MAJOR, ".", FOOTHILL_VERSION_MINOR, ".", FOOTHILL_VERSION_PATCH));
  return dotted;
}

}  // namespace foothill
