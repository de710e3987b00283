#include "describe.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "arguments.h"
#include "ops/onnx_nodes/table.h"

namespace foothill::python {
namespace {

template <class Range, class Function>
nb::tuple tuple_of(const Range& range, const Function& function) {
  nb::list items;
  for (const auto& item : range) items.append(function(item));
  return nb::tuple(items);
}

nb::object attr_to_python(const AttrDef& def, const Attr& attr) {
  return std::visit(
      [&]<class T>(const T& value) -> nb::object {
        if constexpr (std::is_same_v<T, Absent>) {
          return nb::none();
        } else if constexpr (std::is_same_v<T, Ints>) {
          return nb::tuple(nb::cast(value));
        } else if constexpr (std::is_same_v<T, Choice>) {
          return nb::cast(def.choices[value.index]);
        } else if constexpr (std::is_same_v<T, DType>) {
          return nb::cast(name_of(value));
        } else {
          return nb::cast(value);
        }
      },
      attr);
}

nb::tuple rows_to_python(const std::vector<DTypeRow>& rows) {
  return tuple_of(rows, [](const DTypeRow& row) {
    return tuple_of(row, [](DTypes set) {
      return tuple_of(set.members(), [](DType dtype) { return name_of(dtype); });
    });
  });
}

// Reads arrays, and anything else with a dtype and a shape. With `names`, a dimension that is not
// an int is appended to that list, and becomes the named dimension of its index.
Tensor view_or_spec(nb::handle object, const Parameter& parameter, nb::list* names) {
  if (framework_of(object) != nullptr || !nb::hasattr(object, "dtype") ||
      !nb::hasattr(object, "shape")) {
    return view(object, Use::kRead, parameter);
  }
  const DType dtype = dtype_from(object.attr("dtype"), parameter);
  if (storage_of(dtype) != dtype) parameter.refuse_type("must not be ", dtype, ", a result type");
  const nb::object shape = object.attr("shape");
  if (shape.is_none()) return {dtype, Shape::unranked()};
  if (!nb::isinstance<nb::sequence>(shape))
    parameter.expected("shaped by a sequence or None", shape);
  std::vector<int64_t> dims;
  for (const nb::handle dim : shape) {
    if (dim.is_none()) {
      dims.push_back(kUnknown);
    } else if (names != nullptr && !nb::isinstance<nb::int_>(dim)) {
      dims.push_back(kFirstName + static_cast<int64_t>(names->size()));
      names->append(dim);
    } else {
      dims.push_back(integer_from(dim, parameter));
      if (is_named(dims.back())) parameter.refuse("must have no negative dimension");
    }
  }
  return {dtype, parameter.shape(dims)};
}

// Returns, for each output, the dtype and the shape of each of its tensors.
template <class ShapeOf>
nb::tuple outputs_of(const Call& call, const ShapeOf& shape_of) {
  return tuple_of(call.outputs, [&](const Operand& output) {
    return tuple_of(output, [&](const Tensor& tensor) {
      return nb::make_tuple(name_of(tensor.dtype()), shape_of(tensor.shape()));
    });
  });
}

// Reads a device from a name or a torch.device. Plans do not depend on which GPU it is.
Device device_from(nb::handle value, const Parameter& parameter) {
  const std::string name = nb::str(value).c_str();
  if (name == "cpu") return {};
  const bool numbered = name.starts_with("cuda:") && name.size() > 5 &&
                        name.find_first_not_of("0123456789", 5) == std::string::npos;
  if (name == "cuda" || numbered) return Device::cuda();
  parameter.refuse("must be cpu or cuda, got ", nb::repr(value).c_str());
}

}  // namespace

nb::object to_python(const Shape& shape) {
  if (!shape.ranked()) return nb::none();
  return tuple_of(shape.dims(),
                  [](int64_t dim) { return dim == kUnknown ? nb::none() : nb::cast(dim); });
}

nb::tuple describe_onnx_nodes() {
  return tuple_of(onnx::nodes(), [](const onnx::Node& node) {
    nb::dict presets;
    for (const auto& [name, value] : node.presets) {
      const AttrDef& def = *std::ranges::find(node.op->attrs, name, &AttrDef::name);
      presets[nb::cast(name)] = attr_to_python(def, value);
    }
    return nb::make_tuple(node.domain, node.name, node.op->name, node.inputs, node.outputs,
                          presets);
  });
}

nb::dict describe(const OpDef& op) {
  const auto arity = [](const auto& def) {
    return std::array{"required", "optional", "list"}[static_cast<int>(def.arity)];
  };
  const auto name_at = [](const auto& defs, std::optional<int> position) {
    return position ? nb::cast(defs[*position].name) : nb::none();
  };
  const auto alias = [&](const Alias& other) {
    nb::dict presets;
    for (const auto& [attr, value] : other.presets) {
      presets[nb::cast(op.attrs[attr].name)] = attr_to_python(op.attrs[attr], value);
    }
    return nb::make_tuple(other.name, presets);
  };
  nb::dict chips;
  for (const Soc soc : kKnownSocs.members()) {
    if (const Profile* profile = op.profile_of(soc)) {
      chips[text(soc).c_str()] = nb::make_tuple(rows_to_python(op.rows_on(soc)), profile->facts);
    }
  }
  nb::dict info;
  info["name"] = op.name;
  info["cann_name"] = op.cann_name;
  info["summary"] = op.summary;
  info["description"] = op.description;
  info["inputs"] = tuple_of(op.inputs, [&](const InputDef& def) {
    return nb::make_tuple(def.name, arity(def), def.doc, def.mutated);
  });
  info["outputs"] = tuple_of(op.outputs, [&](const OutputDef& def) {
    return nb::make_tuple(def.name, arity(def), def.doc, false, name_at(op.attrs, def.dtype_attr),
                          name_at(op.inputs, def.in_place_of));
  });
  info["attributes"] = tuple_of(op.attrs, [](const AttrDef& def) {
    constexpr std::array kTypes = {"bool", "int", "float", "dtype", "choice", "ints"};
    return nb::make_tuple(def.name, kTypes[static_cast<int>(def.type)],
                          attr_to_python(def, def.default_value), nb::tuple(nb::cast(def.choices)),
                          def.since_version, def.required, def.doc);
  });
  info["exactness"] = op.exactness == Exactness::kSameBits ? "same_bits" : "bounded";
  constexpr std::array kBackends = {"cpu", "cpu_and_cuda", "composed"};
  info["backends"] = kBackends[static_cast<int>(op.backends)];
  info["torch_npu_names"] = tuple_of(op.torch_npu_names, alias);
  info["aclnn_names"] = tuple_of(op.aclnn_names, alias);
  info["rows"] = rows_to_python(op.rows);
  info["chips"] = chips;
  info["other_chips_unknown"] = op.other_chips_unknown;
  info["format"] = op.format;
  info["onnx_opsets"] = op.onnx_opsets;
  info["facts"] = op.facts;
  return info;
}

nb::tuple describe_chip_results(const OpDef& op, const nb::tuple& values, nb::handle soc) {
  Arguments arguments(op, values, soc, [](nb::handle object, Use, const Parameter& parameter) {
    return view(object, Use::kRead, parameter);
  });
  prepare(arguments.call);
  return tuple_of(chip_results(arguments.call), [](const ChipResult& result) {
    return nb::make_tuple(result.written, result.exact, result.least_magnitude);
  });
}

nb::tuple infer(const OpDef& op, const nb::tuple& values, nb::handle soc, nb::handle evaluate) {
  nb::list names;
  Arguments arguments(op, values, soc, [&](nb::handle object, Use, const Parameter& parameter) {
    return view_or_spec(object, parameter, &names);
  });
  Call& call = arguments.call;
  call.dim_exprs.resize(names.size());
  check(call);

  const auto value_of = [&](int64_t dim) -> nb::object {
    if (is_named(dim)) return names[static_cast<std::size_t>(dim - kFirstName)];
    return is_known(dim) ? nb::cast(dim) : nb::none();
  };
  constexpr std::array kKinds = {"given",  "product", "quotient",  "rounded_up",
                                 "lesser", "sum",     "difference"};
  for (const auto& [kind, a, b] : std::span(call.dim_exprs).subspan(names.size())) {
    names.append(evaluate(kKinds[static_cast<int>(kind)], value_of(a), value_of(b)));
  }
  return outputs_of(call, [&](const Shape& shape) {
    return shape.ranked() ? nb::object(tuple_of(shape.dims(), value_of)) : nb::none();
  });
}

nb::dict explain(const OpDef& op, const nb::tuple& values, nb::handle soc, nb::handle device,
                 nb::handle buffer_bytes, nb::handle cores) {
  Arguments arguments(op, values, soc, [](nb::handle object, Use, const Parameter& parameter) {
    return view_or_spec(object, parameter, nullptr);
  });
  Call& call = arguments.call;
  check(call);
  const Device planned_for =
      device.is_none() ? call.device() : device_from(device, {op.name, "device"});
  const Explanation explanation =
      foothill::explain(call, planned_for,
                        {integer_from(buffer_bytes, {op.name, "buffer_bytes"}),
                         integer_from(cores, {op.name, "cores"})});
  nb::dict result;
  result["outputs"] = outputs_of(call, [](const Shape& shape) { return to_python(shape); });
  result["plan"] = explanation.plan;
  const std::optional<ChipTiling>& tiling = explanation.tiling;
  result["tiling"] = tiling ? tiling->notes : Notes();
  result["tiling_key"] = tiling ? nb::cast(tiling->key) : nb::none();
  result["warnings"] = call.warnings;
  return result;
}

}  // namespace foothill::python
