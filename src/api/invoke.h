// What the generated C++ functions are made of.
#pragma once

#include <algorithm>
#include <optional>
#include <type_traits>

#include "core/call.h"

namespace foothill {

inline Operand to_operand(const Tensor& tensor) { return {tensor}; }
inline Operand to_operand(const std::vector<Tensor>& list) { return list; }
inline Operand to_operand(const std::optional<Tensor>& tensor) {
  return tensor ? Operand{*tensor} : Operand();
}

// Moves an output into the type that a public function returns it as.
template <class Result>
Result from_operand(Operand& output) {
  if constexpr (std::is_same_v<Result, Operand>) {
    return std::move(output);
  } else if constexpr (std::is_same_v<Result, Tensor>) {
    return std::move(output[0]);
  } else {
    return output.empty() ? Result() : std::move(output[0]);
  }
}

template <class T>
Attr to_attr(const T& value) {
  if constexpr (std::is_enum_v<T> && !std::is_same_v<T, DType>) {
    return Choice(value);
  } else {
    return value;
  }
}
template <class T>
Attr to_attr(const std::optional<T>& value) {
  return value ? to_attr(*value) : Absent();
}

// Checks and runs a call. Its results go into `out`, or into new tensors if that is null.
inline void invoke(Call& call, Outputs* out, const Context& context) {
  call.set_context(context);
  prepare(call);
  out != nullptr ? bind_out(call, std::move(*out)) : allocate_outputs(call);
  if (context.warn) std::ranges::for_each(call.warnings, context.warn);
  run(call);
}

}  // namespace foothill
