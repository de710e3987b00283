#include "errors.h"

#include "arrays.h"

namespace foothill::python {
namespace {

nb::handle value_error_type;
nb::handle type_error_type;

// A message may quote bytes of the user's that are not UTF-8.
nb::object decoded(std::string_view bytes) {
  return nb::steal(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace"));
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::handle type = error.kind() == Error::Kind::kType ? type_error_type : value_error_type;
    const nb::object raised = type(decoded(error.what()));
    const auto* of_member = dynamic_cast<const MemberError*>(&error);
    raised.attr("operator") = decoded(error.function());
    raised.attr("parameter") = decoded(of_member != nullptr ? of_member->list : error.parameter());
    raised.attr("index") = of_member != nullptr ? nb::cast(of_member->index) : nb::none();
    raised.attr("reason") = decoded(error.reason());
    PyErr_SetObject(type.ptr(), raised.ptr());
  } catch (const TorchOutOfMemory& error) {
    const nb::object type = nb::module_::import_("torch").attr("OutOfMemoryError");
    PyErr_SetString(type.ptr(), error.what());
  }
}

}  // namespace

void define_errors(nb::module_& m) {
  const auto add = [&](std::string_view name, const char* doc, nb::handle bases) -> nb::handle {
    PyObject* type =
        PyErr_NewExceptionWithDoc(concat("foothill.", name).c_str(), doc, bases.ptr(), nullptr);
    m.attr(std::string(name).c_str()) = nb::handle(type);
    return type;
  };
  const nb::handle base =
      add("ArgumentError",
          "A bad argument, with the fields operator, parameter, index (within a list) and reason.",
          PyExc_Exception);
  value_error_type = add("ArgumentValueError", "An ArgumentError about a value or a shape.",
                         nb::make_tuple(base, nb::handle(PyExc_ValueError)));
  type_error_type = add("ArgumentTypeError", "An ArgumentError about a type or a dtype.",
                        nb::make_tuple(base, nb::handle(PyExc_TypeError)));
  nb::register_exception_translator(translate);
}

}  // namespace foothill::python
