#include "arguments.h"

#include <nanobind/stl/string_view.h>

namespace foothill::python {
namespace {

bool is_bool(nb::handle value) { return PyBool_Check(value.ptr()) || is_numpy_bool(value); }
bool is_integer(nb::handle value) { return PyIndex_Check(value.ptr()) != 0 && !is_bool(value); }
bool is_sequence(nb::handle value) {
  return PyList_Check(value.ptr()) || PyTuple_Check(value.ptr());
}

std::string_view string_from(nb::handle value, const Parameter& parameter) {
  std::string_view string;
  if (!nb::try_cast(value, string)) parameter.expected("a string", value);
  return string;
}

bool bool_from(nb::handle value, const Parameter& parameter) {
  if (is_bool(value)) return PyObject_IsTrue(value.ptr()) != 0;
  if (!is_integer(value)) parameter.expected("a bool", value);
  return integer_from(value, parameter) != 0;
}

double real_from(nb::handle value, const Parameter& parameter) {
  const double real = PyFloat_AsDouble(value.ptr());
  if (real == -1 && PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    parameter.expected("a real number that fits in a float", value);
  }
  return real;
}

Choice choice_from(nb::handle value, const AttrDef& def, const Parameter& parameter) {
  std::string_view name;
  const bool is_string = nb::try_cast(value, name);
  const auto found = std::ranges::find(def.choices, name);
  if (found == def.choices.end()) {
    const std::string why =
        concat("must be ", any_of(def.choices), ", got ", nb::repr(value).c_str());
    is_string ? parameter.refuse(why) : parameter.refuse_type(why);
  }
  return Choice(found - def.choices.begin());
}

Ints ints_from(nb::handle value, Parameter parameter) {
  if (!is_sequence(value)) parameter.expected("a list of integers", value);
  Ints ints;
  for (const nb::handle member : nb::tuple(value)) {
    parameter.member = ints.size();
    ints.push_back(is_bool(member) ? bool_from(member, parameter)
                                   : integer_from(member, parameter));
  }
  return ints;
}

Attr attr_from(nb::handle value, const AttrDef& def, const Parameter& parameter) {
  if (value.is_none() && def.optional()) return Absent();
  if (def.type == AttrType::kBool) return bool_from(value, parameter);
  if (def.type == AttrType::kInt) return integer_from(value, parameter);
  if (def.type == AttrType::kFloat) return real_from(value, parameter);
  if (def.type == AttrType::kDType) return dtype_from(value, parameter);
  if (def.type == AttrType::kInts) return ints_from(value, parameter);
  return choice_from(value, def, parameter);
}

constexpr auto kOtherNames = std::to_array<std::pair<std::string_view, DType>>({
    {"fp32", DType::kFloat32},
    {"fp16", DType::kFloat16},
    {"bf16", DType::kBFloat16},
    {"quint4x2", DType::kInt4},
    {"float4_e2m1fn", DType::kFloat4E2M1},
    {"float4_e2m1fn_x2", DType::kFloat4E2M1},
    {"float4_e1m2fn_x2", DType::kFloat4E1M2},
});

std::optional<DType> dtype_from_any_name(std::string_view name) {
  if (name.starts_with("torch.")) name.remove_prefix(6);
  if (const std::optional<DType> dtype = dtype_from_name(name)) return dtype;
  for (const auto& [other, dtype] : kOtherNames) {
    if (name == other) return dtype;
  }
  return std::nullopt;
}

DTypes known_dtypes() {
  DTypes known;
  for (int code = 0; code < 64; ++code) {
    if (const std::optional<DType> dtype = dtype_from_code(code)) known = known | *dtype;
  }
  return known;
}

}  // namespace

int64_t integer_from(nb::handle value, const Parameter& parameter) {
  const nb::object index = nb::steal(is_integer(value) ? PyNumber_Index(value.ptr()) : nullptr);
  if (!index.is_valid()) {
    PyErr_Clear();
    parameter.expected("an integer", value);
  }
  int overflow = 0;
  const int64_t integer = PyLong_AsLongLongAndOverflow(index.ptr(), &overflow);
  if (overflow != 0) parameter.refuse("must fit in 64 bits");
  return integer;
}

DType dtype_from(nb::handle value, const Parameter& parameter) {
  std::optional<DType> dtype;
  if (nb::isinstance<nb::str>(value)) {
    dtype = dtype_from_any_name(string_from(value, parameter));
  } else if (std::string_view(Py_TYPE(value.ptr())->tp_name) == "torch.dtype") {
    dtype = dtype_from_any_name(nb::str(value).c_str());
  } else if (is_integer(value)) {
    dtype = dtype_from_code(integer_from(value, parameter));
  } else if (const std::optional<std::string> name = numpy_dtype_name(value)) {
    dtype = dtype_from_any_name(*name);
  } else {
    parameter.expected("a dtype, its name or its CANN code", value);
  }
  if (!dtype) {
    parameter.refuse("must be a known dtype (", known_dtypes(), "), got ", nb::repr(value).c_str());
  }
  return *dtype;
}

Arguments::Arguments(const OpDef& op, const nb::tuple& values, nb::handle soc, ReadTensor read)
    : call(op), read_(std::move(read)) {
  if (values.size() != op.inputs.size() + op.attrs.size()) throw nb::type_error("wrong arity");
  if (!soc.is_none()) call.set_soc(string_from(soc, {op.name, "soc"}));
  // Attributes first: reading them can run Python code, which could resize a tensor.
  for (std::size_t i = 0; i < op.attrs.size(); ++i) {
    call.attrs[i] =
        attr_from(values[op.inputs.size() + i], op.attrs[i], {op.name, op.attrs[i].name});
  }
  for (std::size_t i = 0; i < op.inputs.size(); ++i) {
    const InputDef& def = op.inputs[i];
    call.inputs[i] =
        operand(values[i], def.arity, def.mutated ? Use::kWrite : Use::kRead, {op.name, def.name});
  }
}

Operand Arguments::operand(nb::handle value, Arity arity, Use use, Parameter parameter) {
  Operand tensors;
  const auto add = [&](nb::handle array) {
    if (use == Use::kRead && framework_of(array) == nullptr) {
      if (nb::object copy = array_from_numpy_scalar(array)) array = alive_.emplace_back(copy);
    }
    tensors.push_back(read_(array, use, parameter));
    if (!first_.is_valid() && framework_of(array) != nullptr) first_ = array;
    if (use == Use::kWrite) written_.push_back(array);
  };
  if (arity == Arity::kList) {
    if (!is_sequence(value)) parameter.expected("a list of arrays", value);
    const nb::tuple members(value);
    alive_.push_back(members);
    tensors.reserve(members.size());
    for (const nb::handle member : members) {
      parameter.member = tensors.size();
      add(member);
    }
  } else if (arity == Arity::kRequired || !value.is_none()) {
    add(value);
  }
  return tensors;
}

void Arguments::bind(nb::handle out) {
  const std::vector<OutputDef>& defs = call.op.outputs;
  const Parameter parameter{call.op.name, "out"};
  const bool bare = defs.size() == 1;
  if (!bare && !is_sequence(out)) parameter.expected("a tuple, like the result", out);
  const nb::tuple values = bare ? nb::make_tuple(out) : nb::tuple(out);
  if (values.size() != defs.size()) {
    parameter.refuse("must have ", defs.size(), " entries, like the result, got ", values.size());
  }
  alive_.push_back(values);
  Outputs outputs(defs.size());
  for (std::size_t i = 0; i < defs.size(); ++i) {
    outputs[i] = operand(values[i], defs[i].arity, Use::kWrite, parameter);
  }
  bind_out(call, std::move(outputs));
}

void Arguments::mark_written() const {
  if (written_.empty()) return;
  for (const Framework* framework : {&kNumpy, &kTorch}) {
    nb::list arrays;
    for (const nb::handle array : written_) {
      if (framework_of(array) == framework) arrays.append(array);
    }
    if (nb::len(arrays) > 0) framework->mark_written(arrays);
  }
}

nb::object Arguments::allocate() {
  const auto make = [&](std::size_t i) -> nb::object {
    const auto array_for = [&](Tensor& tensor) {
      return allocating(call.op.name, call.op.outputs[i].name, tensor, [&] {
        return framework_of(first_)->allocate(tensor, call.device(), first_);
      });
    };
    Operand& tensors = call.outputs[i];
    if (call.op.outputs[i].arity != Arity::kList) {
      return tensors.empty() ? nb::none() : array_for(tensors.front());
    }
    nb::list arrays;
    for (Tensor& tensor : tensors) arrays.append(array_for(tensor));
    return arrays;
  };
  if (call.op.outputs.size() <= 1) return call.op.outputs.empty() ? nb::none() : make(0);
  nb::list results;
  for (std::size_t i = 0; i < call.op.outputs.size(); ++i) results.append(make(i));
  return nb::tuple(results);
}

}  // namespace foothill::python
