#include "status.h"

#include <array>
#include <cstdio>

namespace foothill::acl {
namespace {

// A message has a fixed size, so that running out of memory can be reported too.
using Message = std::array<char, 1024>;

thread_local Message pending;
thread_local Message last_read;

}  // namespace

int report(std::string_view function, int status, const char* reason) noexcept {
  std::snprintf(pending.data(), pending.size(), "%.*s: %s", static_cast<int>(function.size()),
                function.data(), reason);
  return status;
}

extern "C" const char* aclGetRecentErrMsg() {
  if (pending[0] == '\0') return nullptr;
  last_read = pending;
  pending[0] = '\0';
  return last_read.data();
}

}  // namespace foothill::acl
