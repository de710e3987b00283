// Conversion of Python's arguments to a Call.
#pragma once

#include <functional>
#include <vector>

#include "arrays.h"
#include "core/call.h"

namespace foothill::python {

using ReadTensor = std::function<Tensor(nb::handle, Use, const Parameter&)>;

class Arguments {
 public:
  // `values` holds the inputs, then the attributes, in the order of the OpDef.
  Arguments(const OpDef& op, const nb::tuple& values, nb::handle soc, ReadTensor read = view);

  // Makes `out` the call's outputs. It has the structure of the result: one output bare, several in
  // a tuple.
  void bind(nb::handle out);
  nb::object allocate();
  // Tells each library which of its arrays are about to change, so that autograd knows.
  void mark_written() const;

  Call call;

 private:
  Operand operand(nb::handle value, Arity arity, Use use, Parameter parameter);

  ReadTensor read_;
  nb::handle first_;               // the first array among the inputs
  std::vector<nb::object> alive_;  // another thread may empty a list while the kernel runs
  std::vector<nb::handle> written_;
};

DType dtype_from(nb::handle value, const Parameter& parameter);
int64_t integer_from(nb::handle value, const Parameter& parameter);

}  // namespace foothill::python
