// foothill._native. It knows no operator by name: the typed functions are in
// foothill/_operators.py.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "arguments.h"
#include "describe.h"
#include "errors.h"
#include "foothill/foothill.h"
#include "gil.h"
#include "ops/registry.h"

namespace foothill::python {
namespace {

using namespace nb::literals;

nb::handle soc_warning;

nb::object invoke(const OpDef& op, const nb::tuple& values, nb::handle soc, nb::handle out) {
  Arguments arguments(op, values, soc);
  prepare(arguments.call);
  if (!out.is_none()) arguments.bind(out);
  for (const std::string& warning : arguments.call.warnings) warn(soc_warning, warning);
  nb::object result = out.is_none() ? arguments.allocate() : nb::borrow(out);
  arguments.mark_written();
  arguments.call.set_context(context_on(arguments.call.device()));
  const GilReleased unlocked;
  run(arguments.call);
  return result;
}

// A call that has been checked once, and can run again and again on the same memory.
struct BoundCall {
  Call call;
  nb::object arrays;  // which own that memory
};

BoundCall bind_call(const OpDef& op, const nb::tuple& values, nb::handle soc, nb::handle out) {
  Arguments arguments(op, values, soc);
  prepare(arguments.call);
  if (!op.outputs.empty()) arguments.bind(out);
  return {arguments.call, nb::make_tuple(values, out)};
}

void run_again(BoundCall& bound) {
  bound.call.set_context(context_on(bound.call.device()));
  const GilReleased unlocked;
  run(bound.call);
}

PackedWeight pack(nb::handle w) {
  const Tensor tensor = view(w, Use::kRead, {"pack_weight", "w"});
  const Context context = context_on(tensor.device());
  const GilReleased unlocked;
  return {pack_weight(tensor, context)};
}

std::vector<std::string_view> isa_names() {
  std::vector<std::string_view> names;
  for (const Isa isa : available_isas()) names.push_back(name_of(isa));
  return names;
}

void choose_isa(nb::handle name) {
  for (const Isa isa : available_isas()) {
    if (nb::cast(name_of(isa)).equal(name)) return set_isa(isa);
  }
  Parameter{"set_isa", "isa"}.refuse("must be ", any_of(isa_names()), " on this machine, got ",
                                     nb::repr(name).c_str());
}

void define(nb::module_& m) {
  import_numpy();
  m.attr("__version__") = version();
  define_errors(m);

  soc_warning = PyErr_NewExceptionWithDoc("foothill.SocWarning",
                                          "The named chip may not have room for this size.",
                                          PyExc_UserWarning, nullptr);
  m.attr("SocWarning") = soc_warning;

  nb::class_<BoundCall>(m, "BoundCall").def("run", kParked<run_again>);
  nb::class_<OpDef>(m, "Operator")
      .def("bind", kParked<bind_call>, "values"_a, "soc"_a.none(), "out"_a.none())
      .def("run", kParked<invoke>, "values"_a, "soc"_a.none(), "out"_a.none())
      .def("explain", kParked<explain>, "values"_a, "soc"_a.none(), "device"_a.none(),
           "buffer_bytes"_a.none(), "cores"_a.none())
      .def("infer", kParked<infer>, "values"_a, "soc"_a.none(), "evaluate"_a)
      .def("chip_results", kParked<describe_chip_results>, "values"_a, "soc"_a.none())
      .def("describe", describe);
  nb::dict operators;
  for (const OpDef* op : ops::registry()) {
    operators[nb::cast(op->name)] = nb::cast(op, nb::rv_policy::reference);
  }
  m.attr("operators") = operators;
  m.def("onnx_nodes", describe_onnx_nodes);
  std::vector<std::string> chips;
  for (const Soc soc : kKnownSocs.members()) chips.push_back(text(soc));
  m.attr("chips") = nb::tuple(nb::cast(chips));

  const auto shape = [](const PackedWeight& w) { return to_python(w.tensor.shape()); };
  nb::class_<PackedWeight>(m, "PackedWeight", "An int8 weight in quant_matmul's own layout.")
      .def_prop_ro("shape", shape)
      .def_prop_ro("device", [](const PackedWeight& w) { return text(w.tensor.device()); })
      .def("__repr__",
           [](const PackedWeight& w) { return concat("PackedWeight(", w.tensor.shape(), ")"); })
      .def("__copy__", [](nb::handle self) { return self; })  // it never changes
      .def("__deepcopy__", [](nb::handle self, nb::handle /*memo*/) { return self; })
      .def("__reduce_ex__", [](nb::handle /*self*/, nb::handle /*protocol*/) {
        throw nb::type_error(
            "a PackedWeight lives in memory only: save the weight, and pack it again");
      });
  m.def("pack_weight", kParked<pack>, "w"_a.none(),
        "Copies int8 w, [K, N] or [E, K, N], into the layout that quant_matmul reads fastest.");

  m.def(
      "dtype_name",
      [](nb::handle dtype, std::string_view parameter) {
        return name_of(dtype_from(dtype, {"dtype_name", parameter}));
      },
      "dtype"_a, "parameter"_a);

  m.def("get_num_threads", get_num_threads, "The most threads that one call may use.");
  m.def(
      "set_num_threads",
      [](nb::handle n) {
        set_num_threads(integer_from(n, {"set_num_threads", "n"}));
      },
      "n"_a.none(), "Sets the most threads that one call may use. Results do not depend on it.");
  m.def("built_with_cuda", built_with_cuda,
        "Whether this build has the CUDA kernels. It does not look for a driver.");
  m.def("available_isas", isa_names, "This machine's instruction sets, the best one last.");
  m.def(
      "get_isa", [] { return name_of(get_isa()); }, "The instruction set in use.");
  m.def("set_isa", choose_isa, "isa"_a.none(),
        "Switches to one of available_isas(). Results do not depend on it.");
}

}  // namespace
}  // namespace foothill::python

NB_MODULE(_native, m) {
  nanobind::set_leak_warnings(false);  // daemon threads may hold objects at exit
  foothill::python::define(m);
}
