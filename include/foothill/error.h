#pragma once

#include <new>
#include <stdexcept>
#include <string>
#include <string_view>

#include "foothill/api.h"

namespace foothill {

// Reports a refused call. It is thrown before anything is written, and reads "operator: parameter
// must ..., got ...".
class FOOTHILL_API Error : public std::invalid_argument {
 public:
  enum class Kind { kValue, kType };

  Error(Kind kind, std::string_view function, std::string_view parameter, std::string_view reason)
      : std::invalid_argument(
            std::string(function).append(": ").append(parameter).append(" ").append(reason)),
        kind_(kind),
        function_(function),
        parameter_(parameter),
        reason_(reason) {}

  Kind kind() const { return kind_; }
  // These return the three parts of the message. The function is usually an operator.
  const std::string& function() const { return function_; }
  const std::string& parameter() const { return parameter_; }
  const std::string& reason() const { return reason_; }

 private:
  Kind kind_;
  std::string function_;
  std::string parameter_;
  std::string reason_;
};

// Reports that a result, or a kernel's scratch, does not fit in the host's memory. After scratch,
// the outputs may be partly written.
class FOOTHILL_API OutOfMemory : public std::bad_alloc {
 public:
  OutOfMemory(std::string_view function, std::string_view result, std::string_view reason)
      : message_(Error::Kind::kValue, function, result, reason) {}  // NOLINT(bugprone-throw-*)

  const char* what() const noexcept override { return message_.what(); }

 private:
  Error message_;  // unlike a string, it is copied without throwing
};

// Reports a failure of the CUDA runtime or of cuBLAS. The outputs may be partly written.
class FOOTHILL_API CudaError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace foothill
