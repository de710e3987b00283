// How a failure gets from a throw to a status code and aclGetRecentErrMsg.
#pragma once

#include <stdexcept>

#include "acl/acl.h"
#include "aclnn/opdev/op_errno.h"
#include "core/text.h"
#include "foothill/error.h"

namespace foothill::acl {

struct Failure : std::runtime_error {
  Failure(int code, const std::string& reason) : std::runtime_error(reason), status(code) {}

  int status;
};

template <class... Pieces>
void require(bool holds, int status, const Pieces&... why) {
  if (!holds) throw Failure(status, concat(why...));
}

// Dereferences a pointer parameter, or fails with `status` if it is null.
template <class T>
T& pointee(T* pointer, std::string_view name, int status = ACLNN_ERR_PARAM_NULLPTR) {
  if (pointer == nullptr) throw Failure(status, concat(name, " must not be null"));
  return *pointer;
}

// Keeps the message for this thread, and returns the status.
int report(std::string_view function, int status, const char* reason) noexcept;

// Runs the body of a C function, and turns what it throws into a status. Every one goes through
// this.
template <class Body>
int guarded(std::string_view function, const Body& body) noexcept {
  const bool is_runtime = function.starts_with("aclrt");
  try {
    body();
    return ACL_SUCCESS;
  } catch (const Failure& failure) {
    return report(function, failure.status, failure.what());
  } catch (const Error& refusal) {
    return report(function, ACLNN_ERR_PARAM_INVALID, refusal.what());
  } catch (const std::bad_alloc&) {
    return report(function, is_runtime ? ACL_ERROR_RT_MEMORY_ALLOCATION : ACLNN_ERR_INNER,
                  "out of memory");
  } catch (const std::exception& other) {
    return report(function, is_runtime ? ACL_ERROR_INTERNAL_ERROR : ACLNN_ERR_INNER, other.what());
  }
}

}  // namespace foothill::acl
