#include "attributes.h"

#include <cctype>

namespace foothill::onnx {
namespace {

// Reads one attribute of a node. ONNX Runtime's lookups fail alike for an attribute that is absent
// and for one of another type.
class Attribute {
 public:
  Attribute(Ort::ConstKernelInfo info, std::string_view name) : info_(info), name_(name) {}

  std::optional<int64_t> integer() const { return get<int64_t>(api_.KernelInfoGetAttribute_int64); }
  std::optional<float> real() const { return get<float>(api_.KernelInfoGetAttribute_float); }
  std::optional<std::string> string() const {
    if (!has_elements(api_.KernelInfoGetAttribute_string)) return std::nullopt;
    return info_.GetAttribute<std::string>(name_.c_str());
  }
  std::optional<Ints> integers() const {
    if (!has_elements(api_.KernelInfoGetAttributeArray_int64)) return std::nullopt;
    return info_.GetAttributes<int64_t>(name_.c_str());
  }

  bool exists() const {
    return integer() || real() || string() || integers() ||
           has_elements(api_.KernelInfoGetAttributeArray_float) || is_tensor();
  }

 private:
  template <class T>
  std::optional<T> get(auto lookup) const {
    T value{};
    if (!Ort::Status(lookup(info_, name_.c_str(), &value)).IsOK()) return std::nullopt;
    return value;
  }

  bool has_elements(auto lookup) const {
    std::size_t size = 0;
    return Ort::Status(lookup(info_, name_.c_str(), nullptr, &size)).IsOK() && size > 0;
  }

  bool is_tensor() const {
    OrtValue* tensor = nullptr;
    const Ort::Status status(api_.KernelInfoGetAttribute_tensor(
        info_, name_.c_str(), Ort::AllocatorWithDefaultOptions(), &tensor));
    const Ort::Value owner(tensor);
    return status.IsOK();
  }

  const OrtApi& api_ = Ort::GetApi();
  Ort::ConstKernelInfo info_;
  std::string name_;
};

DType dtype_from(const Attribute& attribute, const AttrDef& def, const Call& call) {
  std::optional<DType> dtype;
  if (const std::optional<int64_t> code = attribute.integer()) {
    dtype = dtype_from_code(*code);
  } else if (std::optional<std::string> name = attribute.string()) {
    for (char& c : *name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    dtype = dtype_from_name(*name);
  }
  if (!dtype) call.refuse(def.name, "must be the name of a dtype, or CANN's code for one");
  return *dtype;
}

Attr attr_from(const Attribute& attribute, const AttrDef& def, const Call& call) {
  const auto required = [&](auto value, std::string_view type) {
    if (!value) call.refuse_type(def.name, "must be an attribute of type ", type);
    return *value;
  };
  if (def.type == AttrType::kBool) return required(attribute.integer(), "INT") != 0;
  if (def.type == AttrType::kInt) return required(attribute.integer(), "INT");
  if (def.type == AttrType::kFloat) return double{required(attribute.real(), "FLOAT")};
  if (def.type == AttrType::kInts) return required(attribute.integers(), "INTS");
  if (def.type == AttrType::kDType) return dtype_from(attribute, def, call);
  const auto found = std::ranges::find(def.choices, required(attribute.string(), "STRING"));
  call.require(found != def.choices.end(), def.name, "must be ", any_of(def.choices));
  return Choice(found - def.choices.begin());
}

}  // namespace

void read_attributes(Ort::ConstKernelInfo info, Call& call) {
  for (std::size_t i = 0; i < call.op.attrs.size(); ++i) {
    const AttrDef& def = call.op.attrs[i];
    if (const Attribute attribute(info, def.name); attribute.exists()) {
      call.attrs[i] = attr_from(attribute, def, call);
    } else {
      call.require(!def.required, def.name, "is required");
    }
  }
}

}  // namespace foothill::onnx
