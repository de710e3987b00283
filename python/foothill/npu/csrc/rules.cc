#include "rules.h"

#include <c10/util/flat_hash_map.h>
#include <torch/csrc/utils/pybind.h>

#include "allocator.h"
#include "device.h"
#include "tensor.h"

namespace foothill::npu {
namespace {

py::object caution(const char* function) {
  return py::module_::import("foothill.npu._operators.caution").attr(function);
}

// NCHW, NHWC, ND and NCDHW lay a tensor out as torch does. The other formats are in tiles.
bool is_private_format(int format) { return format > 2 && format != 30; }

class Fingerprint {
 public:
  void add(uint64_t word) {
    hash_ = (hash_ ^ word) * 0x9E3779B97F4A7C15;
    hash_ ^= hash_ >> 29;
  }
  uint64_t value() const { return hash_; }

 private:
  uint64_t hash_ = 0;
};

// Hashes all that a rule may depend on. Sizes count only when an operand is in tiles.
uint64_t kind_of_call(const c10::FunctionSchema& schema, c10::ArrayRef<c10::IValue> arguments) {
  Fingerprint kind;
  kind.add(reinterpret_cast<uintptr_t>(&schema));
  kind.add(settings.revision);
  bool is_tiled = false;
  for (const c10::IValue& argument : arguments) {
    for_each_tensor(argument, [&](const at::Tensor& x) {
      const bool on_npu = x.is_privateuseone() && !x.is_nested();
      const int format = on_npu ? format_of(x.storage()) : kNoFormat;
      const bool is_transposed = on_npu && x.dim() >= 2 && x.stride(-2) < x.stride(-1);
      const uint64_t flags = on_npu | (on_npu && x.is_contiguous()) << 1 | is_transposed << 2;
      kind.add(flags | static_cast<uint64_t>(x.scalar_type()) << 8 | x.dim() << 16 |
               (&argument - arguments.data()) << 24 | static_cast<uint64_t>(format) << 32);
      is_tiled |= is_private_format(format);
    });
  }
  if (!is_tiled) return kind.value();
  for (const c10::IValue& argument : arguments) {
    for_each_tensor(argument, [&](const at::Tensor& x) {
      for (const int64_t size : x.sizes()) kind.add(size);
    });
  }
  return kind.value();
}

bool passes_rules(const c10::FunctionSchema& schema, c10::ArrayRef<c10::IValue> arguments) {
  const py::gil_scoped_acquire gil;
  const py::dict operands;
  for (size_t i = 0; i < arguments.size(); ++i) {
    py::list tensors;
    for_each_tensor(arguments[i], [&](const at::Tensor& x) {
      if (!x.is_nested() && !x.unsafeGetTensorImpl()->is_wrapped_number()) tensors.append(x);
    });
    if (tensors.empty()) continue;
    const py::str name = schema.arguments()[i].name();
    operands[name] = arguments[i].isTensor() ? py::object(tensors[0]) : tensors;
  }
  const py::object rules = py::module_::import("foothill.npu._rules");
  return rules.attr("review")(schema.name(), operands).cast<bool>();
}

}  // namespace

void warn(const std::string& op, const std::string& reason) {
  const py::gil_scoped_acquire gil;
  caution("warn")(op, reason);
}

void refuse(const std::string& op, const std::string& what) {
  const py::gil_scoped_acquire gil;
  caution("warn_refused")(op, what);
}

void review(const c10::FunctionSchema& schema, c10::ArrayRef<c10::IValue> arguments) {
  constexpr size_t kMostRemembered = 1 << 16;
  thread_local ska::flat_hash_set<uint64_t> passed;
  const uint64_t kind = kind_of_call(schema, arguments);
  if (passed.count(kind) > 0 || !passes_rules(schema, arguments)) return;
  if (passed.size() == kMostRemembered) passed.clear();
  passed.insert(kind);
}

bool demotes_float64() {
  const py::gil_scoped_acquire gil;
  return py::module_::import("foothill.npu._aten").attr("demotes_float64")().cast<bool>();
}

}  // namespace foothill::npu
