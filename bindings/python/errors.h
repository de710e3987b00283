// foothill::Error as a Python exception with the same fields.
#pragma once

#include <nanobind/nanobind.h>

namespace foothill::python {

// Adds ArgumentError and its two kinds to the module, and has Error raised as one of those.
void define_errors(nanobind::module_& m);

}  // namespace foothill::python
