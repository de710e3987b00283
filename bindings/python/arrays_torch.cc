// DLPack's C exchange API, which reaches a tensor in tens of nanoseconds without linking libtorch.
#include <dlpack/dlpack.h>

#include <array>

#include "arrays.h"
#include "core/immortal.h"
#include "gil.h"

namespace foothill::python {
namespace {

using TypeCode = std::pair<DType, DLDataTypeCode>;

constexpr auto kTypeCodes = std::to_array<TypeCode>({
    {DType::kFloat32, kDLFloat},
    {DType::kBFloat16, kDLBfloat},
    {DType::kFloat16, kDLFloat},
    {DType::kInt8, kDLInt},
    {DType::kInt32, kDLInt},
    {DType::kInt64, kDLInt},
    {DType::kInt16, kDLInt},
    {DType::kUInt8, kDLUInt},
    {DType::kUInt16, kDLUInt},
    {DType::kUInt32, kDLUInt},
    {DType::kUInt64, kDLUInt},
    {DType::kFloat8E4M3FN, kDLFloat8_e4m3fn},
    {DType::kFloat8E5M2, kDLFloat8_e5m2},
    {DType::kFloat64, kDLFloat},
    {DType::kBool, kDLBool},
});

// Holds what is needed of torch. It is found once the program has imported torch, and kept for the
// life of the process.
struct Torch {
  PyTypeObject* tensor_type = nullptr;
  const DLPackExchangeAPI* api = nullptr;  // null before torch 2.10
  nb::handle is_neg;
  nb::handle storage_offset;
  nb::handle increment_version;
  nb::handle new_empty;
  nb::handle requires_grad;  // the attribute's name, interned
  std::array<nb::handle, kTypeCodes.size()> dtypes;
} torch;

void find_torch(nb::handle type) {
  constexpr const char* kCapsuleName = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), kCapsuleName) != 0) {
    torch.is_neg = nb::getattr(type, "is_neg").release();
    torch.storage_offset = nb::getattr(type, "storage_offset").release();
    torch.increment_version =
        nb::getattr(nb::module_::import_("torch._C"), "_increment_version").release();
    torch.new_empty = nb::getattr(type, "new_empty").release();
    torch.requires_grad = PyUnicode_InternFromString("requires_grad");
    const nb::module_ module = nb::module_::import_("torch");
    std::ranges::transform(kTypeCodes, torch.dtypes.begin(), [&](TypeCode entry) {
      return nb::getattr(module, text(entry.first).c_str()).release();
    });
    torch.api = static_cast<DLPackExchangeAPI*>(PyCapsule_GetPointer(capsule.ptr(), kCapsuleName));
  }
  torch.tensor_type = reinterpret_cast<PyTypeObject*>(type.inc_ref().ptr());
}

bool is_tensor(nb::handle object) {
  if (torch.tensor_type == nullptr) {
    const nb::handle module = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
    const nb::object type =
        module.is_valid() ? nb::getattr(module, "Tensor", nb::none()) : nb::none();
    if (!type.is_type()) return false;
    find_torch(type);
  }
  return PyObject_TypeCheck(object.ptr(), torch.tensor_type) != 0;
}

// Returns a tensor's data, or null if it has none. A fake, functional or emptied tensor has null
// storage, to which torch still adds a view's offset.
void* data_of(nb::handle object, const DLTensor& dl) {
  if (dl.data == nullptr) return nullptr;
  void* data = static_cast<char*>(dl.data) + dl.byte_offset;
  const auto address = reinterpret_cast<std::uintptr_t>(data);
  // Asking for the offset shows in a small call's time, and only a fake's can come to 16 TiB.
  if (Py_TYPE(object.ptr()) == torch.tensor_type && address >> 44 != 0) return data;
  const auto offset = nb::cast<std::uintptr_t>(torch.storage_offset(object)) * dl.dtype.bits / 8;
  return address == offset ? nullptr : data;
}

std::string attribute_text(nb::handle object, const char* name) {
  return nb::str(nb::handle(nb::getattr(object, name))).c_str();
}

Tensor view_tensor(nb::handle object, Use use, const Parameter& parameter) {
  if (torch.api == nullptr || torch.api->header.version.major != DLPACK_MAJOR_VERSION) {
    parameter.refuse_type("must come from torch 2.10 or later");
  }
  DLTensor dl{};
  if (torch.api->dltensor_from_py_object_no_sync(object.ptr(), &dl) != 0) {
    const nb::python_error error;
    const std::string why = nb::str(error.value()).c_str();
    parameter.refuse_type("must be a plain strided tensor with memory of its own, but torch says: ",
                          why.substr(0, why.find('\n')));
  }
  const bool on_gpu = dl.device.device_type == kDLCUDA;
  if (!on_gpu && dl.device.device_type != kDLCPU) {
    parameter.refuse("must be on the CPU or an NVIDIA GPU, got ", attribute_text(object, "device"));
  }
  const auto* type = std::ranges::find_if(kTypeCodes, [&](auto entry) {
    return entry.second == dl.dtype.code && bits_of(entry.first) == dl.dtype.bits;
  });
  if (type == kTypeCodes.end() || dl.dtype.lanes != 1) {
    parameter.refuse_type("has the unsupported dtype ", attribute_text(object, "dtype"));
  }
  // DLPack does not mention a pending negation, and autograd cannot follow a write.
  if (torch.is_neg(object).is(Py_True)) {
    parameter.refuse("must not be a negated view: use resolve_neg()");
  }
  if (use == Use::kWrite && object.attr(torch.requires_grad).is(Py_True)) {
    parameter.refuse("must not require grad: use detach()");
  }
  const auto rank = static_cast<std::size_t>(dl.ndim);
  return {data_of(object, dl), type->first, parameter.shape({dl.shape, rank}),
          Strides(dl.strides, dl.strides != nullptr ? rank : 0),
          on_gpu ? Device::cuda(dl.device.device_id) : Device()};
}

// A result that torch holds. Lending it our memory takes a third of the time of torch.empty.
struct Lent {
  Tensor tensor;
  std::array<int64_t, kMaxRank> strides{};
  DLManagedTensorVersioned managed{};
};

nb::object lend(Tensor& tensor) {
  tensor = Tensor::empty(tensor.dtype(), tensor.shape());
  auto* lent = new Lent{tensor};
  for (int axis = 0; axis < tensor.rank(); ++axis) lent->strides[axis] = tensor.stride(axis);
  const auto code = std::ranges::find(kTypeCodes, tensor.dtype(), &TypeCode::first)->second;
  lent->managed = {
      .version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
      .manager_ctx = lent,
      .deleter =
          [](DLManagedTensorVersioned* self) { delete static_cast<Lent*>(self->manager_ctx); },
      .flags = 0,
      .dl_tensor = {.data = tensor.data(),
                    .device = {kDLCPU, 0},
                    .ndim = tensor.rank(),
                    .dtype = {static_cast<std::uint8_t>(code),
                              static_cast<std::uint8_t>(bits_of(tensor.dtype())), 1},
                    .shape = const_cast<int64_t*>(lent->tensor.shape().dims().data()),
                    .strides = lent->strides.data(),
                    .byte_offset = 0}};
  void* object = nullptr;
  if (torch.api->managed_tensor_to_py_object_no_sync(&lent->managed, &object) != 0) {
    throw nb::python_error();
  }
  return nb::steal(static_cast<PyObject*>(object));
}

// On a GPU the memory must be torch's own, or record_stream would silently do nothing.
nb::object allocate_tensor(Tensor& tensor, Device device, nb::handle beside) {
  if (!device.is_cuda()) return lend(tensor);
  nb::list dims;
  for (const int64_t dim : tensor.shape().dims()) dims.append(dim);
  const auto* type = std::ranges::find(kTypeCodes, tensor.dtype(), &TypeCode::first);
  nb::object result =
      torch.new_empty(beside, dims, nb::arg("dtype") = torch.dtypes[type - kTypeCodes.begin()]);

  // A torch mode or a subclass can answer with anything.
  const Parameter parameter{"Tensor.new_empty", "its result"};
  if (!is_tensor(result)) parameter.expected("a tensor", result);
  const Tensor made = view_tensor(result, Use::kRead, parameter);
  if (made.dtype() != tensor.dtype() || made.shape() != tensor.shape() || made.device() != device ||
      (made.data() == nullptr && made.size() > 0)) {
    parameter.refuse("must be as it was asked for, with memory on ", device);
  }
  tensor = made;
  return result;
}

void mark_tensors_written(const nb::list& tensors) {
  parked_if_exiting([&] { torch.increment_version(tensors); });
}

// torch's caching allocator, which follows the thread's current stream and needs no GIL.
struct CachingAllocator : Allocator {
  std::shared_ptr<void> allocate(int64_t bytes, Device device, Stream /*stream*/) override {
    DLTensor wanted{};
    wanted.device = {kDLCUDA, device.index};
    wanted.ndim = 1;
    wanted.dtype = {kDLUInt, 8, 1};
    wanted.shape = &bytes;
    DLManagedTensorVersioned* made = nullptr;
    std::string why;
    const auto report = [](void* into, const char* /*kind*/, const char* message) {
      *static_cast<std::string*>(into) = message;
    };
    if (torch.api->managed_tensor_allocator(&wanted, &made, &why, report) != 0) {
      why.resize(std::min(why.size(), why.find('\n')));
      // DLPack's allocator reports every failure as one kind, so only torch's words tell.
      if (why.find("out of memory") == std::string::npos) throw CudaError(why);
      throw TorchOutOfMemory(why);
    }
    return {made->dl_tensor.data, [made](void* /*data*/) { made->deleter(made); }};
  }
};

}  // namespace

Context context_on(Device device) {
  if (!device.is_cuda()) return {};
  void* stream = nullptr;
  if (torch.api->current_work_stream(kDLCUDA, device.index, &stream) != 0) throw nb::python_error();
  static auto& caching_allocator = immortal(CachingAllocator());
  return {.stream = static_cast<Stream>(stream), .allocator = &caching_allocator};
}

const Framework kTorch = {is_tensor, view_tensor, allocate_tensor, mark_tensors_written};

}  // namespace foothill::python
