// The Python module `_npu`. Python decides which operator gets which kernel.

#include <ATen/core/dispatch/Dispatcher.h>
#include <pybind11/functional.h>
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/utils/pybind.h>
#include <torch/library.h>

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "allocator.h"
#include "autocast.h"
#include "device.h"
#include "forward.h"
#include "generator.h"
#include "graph.h"
#include "hccl.h"
#include "kernels.h"
#include "tensor.h"

namespace foothill::npu {
namespace {

// Kernels stay registered for as long as their library lives, which is for ever.
torch::Library& library(const std::string& space, c10::DispatchKey key) {
  static auto* libraries = new std::map<std::pair<std::string, c10::DispatchKey>, torch::Library>;
  return libraries->try_emplace({space, key}, torch::Library::IMPL, space, key, __FILE__, __LINE__)
      .first->second;
}

// `name` is an operator with its namespace and overload, such as "aten::add.Tensor".
void register_kernel(const std::string& name, c10::DispatchKey key, torch::CppFunction kernel) {
  library(name.substr(0, name.find("::")), key).impl(name.c_str(), std::move(kernel));
}

c10::OperatorHandle find_operator(const std::string& name) {
  const c10::OperatorName parsed = torch::jit::parseName(name);
  return c10::Dispatcher::singleton().findSchemaOrThrow(parsed.name.c_str(),
                                                        parsed.overload_name.c_str());
}

void register_backend() {
  using c10::DispatchKey;
  register_device();
  c10::SetAllocator(kNpu, device_allocator());
  register_own_kernels(library("aten", DispatchKey::PrivateUse1));
  for (const DispatchKey key : {DispatchKey::PrivateUse1, DispatchKey::NestedTensorPrivateUse1}) {
    library("_", key).fallback(forwarding_fallback());
  }
  library("_", DispatchKey::AutocastPrivateUse1).fallback(torch::CppFunction::makeFallthrough());
  default_generator(kNpu);  // It takes its seed now.
}

at::Tensor on_npu(const at::Tensor& tensor) {
  TORCH_CHECK_VALUE(tensor.is_privateuseone(), "tensor must be on the npu, got ", tensor.device());
  return tensor;
}

void bind_kernels(py::module_& module) {
  module.def("register_backend", &register_backend);
  module.def("forward", [](const std::string& name, const std::string& key,
                           const std::vector<std::string>& from_anywhere) {
    register_kernel(name, c10::parseDispatchKey(key),
                    forwarding_kernel(find_operator(name), from_anywhere));
  });
  module.def("borrow", [](const std::string& name, const std::string& key) {
    register_kernel(name, c10::parseDispatchKey(key), borrowed_kernel());
  });
  py::enum_<Cast>(module, "Cast")
      .value("lower_precision", Cast::kLowerPrecision)
      .value("float32", Cast::kFloat32)
      .value("float32_result", Cast::kFloat32Result)
      .value("promote", Cast::kPromote);
  module.def("autocast", [](const std::string& name, Cast policy) {
    register_kernel(name, c10::DispatchKey::AutocastPrivateUse1, autocast_kernel(policy));
  });
  module.attr("PYTHON_KERNEL") = c10::toString(kPythonKernel);
}

void bind_device(py::module_& module) {
  module.def("configure",
             [](c10::Device backing, int devices, int64_t memory, bool poison, bool strict) {
               settings = {backing, devices, memory, poison, strict, settings.revision + 1};
               reset_current_device();
             });
  module.def("device_at", &device_at);
  module.def("synchronize", &synchronize);
  module.def("is_in_bad_fork", &is_in_bad_fork);
  module.def("default_generator", &default_generator);
  module.def("set_memory_fraction", &set_memory_fraction);

  module.def("unwrap", [](const at::Tensor& tensor) { return unwrap(on_npu(tensor)); });
  module.def("wrap", [](const at::Tensor& backing) {
    return wrap(backing, adopt(backing.storage(), resolve(kNpu)));
  });
  module.def("follow",
             [](const at::Tensor& x, const at::Tensor& backing) { follow(on_npu(x), backing); });
  module.def("get_format", [](const at::Tensor& x) { return format_of(on_npu(x).storage()); });
  module.def("set_format",
             [](const at::Tensor& x, int format) { set_format(on_npu(x).storage(), format); });
}

void bind_graph(py::module_& module) {
  using Unlocked = py::call_guard<py::gil_scoped_release>;
  py::class_<Graph>(module, "Graph", py::module_local())
      .def(py::init<>())
      .def("__len__", &Graph::size)
      .def("begin_capture", &Graph::begin_capture)
      .def("end_capture", &Graph::end_capture, Unlocked())
      .def("replay", &Graph::replay, Unlocked())
      .def("begin_update", &Graph::begin_update)
      .def("end_update", &Graph::end_update)
      .def("set_paused", &Graph::set_paused);
  module.def("is_capturing", [] { return Graph::capturing() != nullptr; });
  module.def("offer_shortcut", [](std::function<void()> shortcut) {
    Graph::capturing()->offer_shortcut(std::move(shortcut));
  });
}

}  // namespace
}  // namespace foothill::npu

PYBIND11_MODULE(_npu, module) {
  foothill::npu::bind_kernels(module);
  foothill::npu::bind_device(module);
  foothill::npu::bind_graph(module);
  foothill::npu::bind_hccl(module);
}
