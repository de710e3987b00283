#include "executor.h"

#include "core/overlap.h"
#include "cpu/flat.h"
#include "runtime.h"

namespace foothill::acl {
namespace {

using Fit = Parameter::Fit;

std::string camel_case(std::string_view name) {
  std::string camel;
  for (std::size_t i = 0; i < name.size(); ++i) {
    const bool starts_word = i > 0 && name[i - 1] == '_';
    if (name[i] != '_') camel += starts_word ? static_cast<char>(std::toupper(name[i])) : name[i];
  }
  return camel;
}

// Returns the aclnn entry's name for an operand or an attribute of the OpDef.
std::string name_in(const Launch& launch, std::string_view name) {
  const OpDef& op = launch.prototype.op;
  for (std::size_t i = 0; i < launch.inputs.size(); ++i) {
    if (op.inputs[i].name == name) return text(launch.inputs[i].name);
  }
  for (std::size_t i = 0; i < launch.outputs.size(); ++i) {
    if (op.outputs[i].name == name) return text(launch.outputs[i].name);
  }
  if (launch.attr_names.contains(name)) return text(launch.attr_names.at(name));
  if (name == "out") return "an output";
  return name == "soc" ? "FOOTHILL_SOC" : camel_case(name);
}

// Throws the registry's refusal again, in the entry's terms.
[[noreturn]] void restate(const Launch& launch, const Error& refusal) {
  throw Failure(ACLNN_ERR_PARAM_INVALID,
                concat(name_in(launch, refusal.parameter()), " ", refusal.reason()));
}

Tensor input_view(const Parameter& parameter, const Descriptor& descriptor) {
  const DType dtype = descriptor.element_type(parameter.name);
  require(storage_of(dtype) == dtype, ACLNN_ERR_PARAM_INVALID, parameter.name, " must not be ",
          dtype);
  Tensor view = descriptor.view(parameter.name);
  if (dtype != DType::kInt64 || !parameter.narrows_int64 || view.rank() != 1) return view;
  return {view.data(), DType::kInt32, view.shape(), {2 * view.stride(0)}};
}

Call with_inputs(const Launch& launch) {
  Call call = launch.prototype;
  call.spelling = [&launch](std::string_view name) { return name_in(launch, name); };
  for (int i = 0; i < std::ssize(launch.inputs); ++i) {
    for (const auto& member : launch.inputs[i].members) {
      call.inputs[i].push_back(input_view(launch.inputs[i], member.descriptor));
    }
  }
  return call;
}

void check_output(const Parameter& parameter, const Descriptor& out, DType dtype,
                  const Tensor& result) {
  const std::string_view name = parameter.name;
  require(out.element_type(name) == dtype, ACLNN_ERR_PARAM_INVALID, name, " must be ", dtype,
          ", got ", out.element_type(name));
  const Tensor view = out.view(name);
  if (parameter.fit == Fit::kUnused) return;
  require(reinterpret_cast<std::uintptr_t>(view.data()) % view.item_size() == 0,
          ACLNN_ERR_PARAM_INVALID, name, " must be aligned to the size of its elements");
  require(!overlaps_itself(view), ACLNN_ERR_PARAM_INVALID, name, " must not repeat elements");
  if (parameter.fit == Fit::kLeading) {
    return require(view.size() >= result.size(), ACLNN_ERR_INNER_TILING_ERROR, name,
                   " must have room for ", result.size(), " elements, got shape ", view.shape());
  }
  const Shape wanted =
      bits_of(dtype) == 4 ? result.shape().with(-1, 2 * result.shape()[-1]) : result.shape();
  require(
      parameter.fit == Fit::kSized ? view.size() == result.size() : view.shape() == result.shape(),
      ACLNN_ERR_PARAM_INVALID, name, " must have shape ", wanted, ", got ", Shape(out.dims));
}

// Chooses the tensors that the kernels write, and lists those that must then be copied into place.
struct Destinations {
  Destinations(const Launch& launch, const Call& call) : outputs(call.outputs.size()) {
    for (std::size_t i = 0; i < launch.outputs.size(); ++i) {
      const Parameter& parameter = launch.outputs[i];
      for (std::size_t member = 0; member < parameter.members.size(); ++member) {
        const Tensor out = parameter.members[member].descriptor.view(parameter.name);
        outputs[i].push_back(place_for(call.outputs[i][member], out, parameter));
      }
    }
  }

  Tensor place_for(const Tensor& result, const Tensor& out, const Parameter& parameter) {
    if (parameter.fit == Fit::kUnused) return Tensor::empty(result.dtype(), result.shape());
    require(out.data() != nullptr || result.size() == 0, ACLNN_ERR_PARAM_INVALID, parameter.name,
            " must have data");
    if (out.shape() == result.shape()) return out;
    if (cpu::Flat(out).dense(0, result.size())) return {out.data(), out.dtype(), result.shape()};
    return copies.emplace_back(Tensor::empty(result.dtype(), result.shape()), out).first;
  }

  Outputs outputs;
  std::vector<std::pair<Tensor, Tensor>> copies;
};

bool has_addresses(const std::vector<Parameter>& parameters) {
  return std::ranges::all_of(parameters, [](const Parameter& parameter) {
    return std::ranges::all_of(parameter.members,
                               [](const auto& m) { return m.descriptor.data != nullptr; });
  });
}

}  // namespace

Parameter required(std::string_view name, const aclTensor* tensor) {
  return {name, {{tensor, *Handles<Descriptor>::get(tensor, name)}}};
}

Parameter optional(std::string_view name, const aclTensor* tensor) {
  return tensor != nullptr ? required(name, tensor) : Parameter{name, {}};
}

Parameter list(std::string_view name, const aclTensorList* tensors) {
  Parameter parameter{name, {}};
  const auto found = Handles<TensorList>::get(tensors, name);
  for (const void* handle : found->members) {
    const std::string member = concat(name, "[", parameter.members.size(), "]");
    parameter.members.push_back({handle, *Handles<Descriptor>::get(handle, member)});
  }
  return parameter;
}

Launch::Launch(const OpDef& op, std::vector<Parameter> input_list,
               std::vector<Parameter> output_list)
    : prototype(op), inputs(std::move(input_list)), outputs(std::move(output_list)) {}

void Launch::set(std::string_view attr, Attr value) {
  const auto& attrs = prototype.op.attrs;
  prototype.attrs[std::ranges::find(attrs, attr, &AttrDef::name) - attrs.begin()] =
      std::move(value);
}

void Launch::choose(std::string_view attr, std::string_view parameter, std::string_view choice) {
  const auto& choices = std::ranges::find(prototype.op.attrs, attr, &AttrDef::name)->choices;
  const auto found = std::ranges::find(choices, choice);
  require(found != choices.end(), ACLNN_ERR_PARAM_INVALID, parameter, " must be ", any_of(choices),
          ", got '", choice, "'");
  set(attr, Choice(found - choices.begin()));
}

std::vector<std::string> Launch::check() try {
  if (const std::string_view soc = selected_soc(); !soc.empty()) prototype.set_soc(soc);
  Call call = with_inputs(*this);
  const bool placed = has_addresses(inputs) && has_addresses(outputs);
  placed ? prepare(call) : foothill::check(call);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    for (std::size_t member = 0; member < outputs[i].members.size(); ++member) {
      check_output(outputs[i], outputs[i].members[member].descriptor, call.output_dtypes[i],
                   call.outputs[i][member]);
    }
  }
  if (placed) bind_out(call, Destinations(*this, call).outputs);
  return call.warnings;
} catch (const Error& refusal) {
  restate(*this, refusal);
}

void Launch::run() const try {
  Call call = with_inputs(*this);
  prepare(call);
  const Destinations destinations(*this, call);
  bind_out(call, destinations.outputs);
  // Programs do pass garbage in group tables. The kernels clamp them, and nobody checks them.
  call.checks_values = false;
  foothill::run(call);
  for (const auto& [result, out] : destinations.copies) {
    cpu::Flat(out).scatter(0, result.size(), result.data<std::byte>());
  }
} catch (const Error& refusal) {
  restate(*this, refusal);
}

}  // namespace foothill::acl
