#pragma once

#include <string_view>

#include "foothill/api.h"

// The version of these headers. CMake and the Python package read it from here.
#define FOOTHILL_VERSION_MAJOR 0
#define FOOTHILL_VERSION_MINOR 2
#define FOOTHILL_VERSION_PATCH 0

namespace foothill {

// Returns the version of the library that is linked, as "MAJOR.MINOR.PATCH".
FOOTHILL_API std::string_view version();

}  // namespace foothill
