// Python's arrays as Tensors, and back, without copies.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <string_view>

#include "core/dims.h"
#include "core/text.h"
#include "foothill/error.h"
#include "foothill/tensor.h"

namespace foothill::python {

namespace nb = nanobind;

// A refusal of one member of a list, whose parameter reads "list[index]".
struct MemberError : Error {
  MemberError(const Error& error, std::string_view list_name, std::size_t member)
      : Error(error), list(list_name), index(member) {}

  std::string_view list;
  std::size_t index;
};

// The parameter that an error about an argument names.
struct Parameter {
  std::string_view function;
  std::string_view name;
  std::optional<std::size_t> member{};  // its index, if it is in a list

  std::string label() const { return member ? concat(name, "[", *member, "]") : text(name); }

  [[noreturn, gnu::cold]] void raise(Error::Kind kind, const std::string& reason) const {
    if (member) throw MemberError({kind, function, label(), reason}, name, *member);
    throw Error(kind, function, name, reason);
  }
  template <class... Pieces>
  [[noreturn, gnu::cold]] void refuse(const Pieces&... why) const {
    raise(Error::Kind::kValue, concat(why...));
  }
  template <class... Pieces>
  [[noreturn, gnu::cold]] void refuse_type(const Pieces&... why) const {
    raise(Error::Kind::kType, concat(why...));
  }
  [[noreturn, gnu::cold]] void expected(std::string_view what, nb::handle got) const {
    refuse_type("must be ", what, ", got ", got.is_none() ? "None" : Py_TYPE(got.ptr())->tp_name);
  }

  Shape shape(std::span<const int64_t> dims) const {
    if (const std::string fault = fault_of(dims); !fault.empty()) refuse(fault);
    return Shape(dims);
  }
};

enum class Use { kRead, kWrite };

// An array library. Results are made by the one that the first input came from.
struct Framework {
  bool (*owns)(nb::handle);
  Tensor (*view)(nb::handle, Use, const Parameter&);
  // Returns a new array like `tensor`, which then views it, on the device of the array `beside`.
  nb::object (*allocate)(Tensor& tensor, Device device, nb::handle beside);
  void (*mark_written)(const nb::list& arrays);
};

extern const Framework kNumpy;
extern const Framework kTorch;

// Scratch memory did not fit on a GPU. Python sees torch.OutOfMemoryError.
struct TorchOutOfMemory : CudaError {
  using CudaError::CudaError;
};

// Returns torch's current stream and its allocator, for a GPU. Only torch's tensors can be on one.
Context context_on(Device device);

void import_numpy();
bool is_numpy_bool(nb::handle object);
// Returns a 0-d array with the scalar's value, or null for anything but a NumPy scalar.
nb::object array_from_numpy_scalar(nb::handle object);
// Returns the name of a NumPy dtype or scalar type, or nothing for any other object.
std::optional<std::string> numpy_dtype_name(nb::handle object);

struct PackedWeight {
  Tensor tensor;
};

// Returns the library that an array belongs to, or null for anything but an array.
const Framework* framework_of(nb::handle object);

// Views an array or a PackedWeight, which must outlive the result.
Tensor view(nb::handle object, Use use, const Parameter& parameter);

}  // namespace foothill::python
