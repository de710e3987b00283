#pragma once

#include <utility>

namespace foothill {

// Moves a value to where it is never destroyed, for `static T& name = immortal(...)`. An operator
// may be called while the process exits: from atexit, a static's destructor or a detached thread.
template <class T>
T& immortal(T value) {
  return *new T(std::move(value));
}

}  // namespace foothill
