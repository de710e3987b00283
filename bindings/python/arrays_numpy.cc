// NumPy's C API, since ml_dtypes arrays export neither DLPack nor a buffer.
#include "arrays.h"
#include "gil.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>
#include <numpy/arrayscalars.h>

#include <array>

namespace foothill::python {
namespace {

static_assert(sizeof(npy_intp) == sizeof(int64_t) && sizeof(npy_long) == sizeof(int64_t));

constexpr auto kBuiltIn = std::to_array<std::pair<DType, int>>({
    {DType::kFloat32, NPY_FLOAT32},
    {DType::kFloat16, NPY_FLOAT16},
    {DType::kInt8, NPY_INT8},
    {DType::kInt32, NPY_INT32},
    {DType::kInt64, NPY_LONG},
    {DType::kInt64, NPY_LONGLONG},
    {DType::kInt16, NPY_INT16},
    {DType::kUInt8, NPY_UINT8},
    {DType::kUInt16, NPY_UINT16},
    {DType::kUInt32, NPY_UINT32},
    {DType::kUInt64, NPY_ULONG},
    {DType::kUInt64, NPY_ULONGLONG},
    {DType::kFloat64, NPY_FLOAT64},
    {DType::kBool, NPY_BOOL},
});

// ml_dtypes can take a second to import, so its types go by name until one has to be made.
std::optional<DType> dtype_of(PyArray_Descr* descr) {
  for (const auto& [dtype, number] : kBuiltIn) {
    if (descr->type_num == number) return dtype;
  }
  constexpr std::string_view kModule = "ml_dtypes.";
  const std::string_view name = descr->typeobj->tp_name;
  const auto dtype =
      name.starts_with(kModule) ? dtype_from_name(name.substr(kModule.size())) : std::nullopt;
  return dtype && storage_of(*dtype) == *dtype ? dtype : std::nullopt;
}

// Returns a new reference to NumPy's descriptor of a dtype.
PyArray_Descr* descr_of(DType dtype) {
  for (const auto& [known, number] : kBuiltIn) {
    if (known == dtype) return PyArray_DescrFromType(number);
  }
  const nb::object module = parked_if_exiting([] { return nb::module_::import_("ml_dtypes"); });
  const nb::object type = module.attr(foothill::text(dtype).c_str());
  PyArray_Descr* descr = nullptr;
  if (PyArray_DescrConverter(type.ptr(), &descr) != NPY_SUCCEED) throw nb::python_error();
  return descr;
}

std::string text(PyArray_Descr* descr) {
  return nb::str(nb::handle(reinterpret_cast<PyObject*>(descr))).c_str();
}

// No array can be a masked one until the program has imported numpy.ma.
bool is_masked(nb::handle array) {
  if (PyArray_CheckExact(array.ptr())) return false;
  const nb::handle module = PyDict_GetItemString(PyImport_GetModuleDict(), "numpy.ma");
  return module.is_valid() && nb::isinstance(array, module.attr("MaskedArray"));
}

Tensor view_array(nb::handle object, Use use, const Parameter& parameter) {
  if (is_masked(object)) {
    warn(PyExc_UserWarning, concat(parameter.function, ": ", parameter.label(),
                                   " is a masked array, and its mask is ignored"));
  }
  auto* array = reinterpret_cast<PyArrayObject*>(object.ptr());
  const std::optional<DType> dtype = dtype_of(PyArray_DESCR(array));
  if (!dtype) parameter.refuse_type("has the unsupported dtype ", text(PyArray_DESCR(array)));
  if (PyArray_ISBYTESWAPPED(array)) {
    parameter.refuse_type("must be in native byte order, got ", text(PyArray_DESCR(array)));
  }
  if (!PyArray_ISALIGNED(array)) parameter.refuse("must be aligned to the size of its elements");
  if (use == Use::kWrite && !PyArray_ISWRITEABLE(array)) parameter.refuse("must be writable");

  const auto rank = static_cast<std::size_t>(PyArray_NDIM(array));
  const Shape shape =
      parameter.shape({reinterpret_cast<const int64_t*>(PyArray_DIMS(array)), rank});
  std::array<int64_t, kMaxRank> strides{};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    strides[axis] = PyArray_STRIDE(array, axis) / PyArray_ITEMSIZE(array);
  }
  return {PyArray_DATA(array), *dtype, shape, std::span(strides).first(rank)};
}

nb::object allocate_array(Tensor& tensor, Device /*device*/, nb::handle /*beside*/) {
  const auto* dims = reinterpret_cast<const npy_intp*>(tensor.shape().dims().data());
  nb::object array = nb::steal(PyArray_Empty(tensor.rank(), dims, descr_of(tensor.dtype()), 0));
  if (!array.is_valid()) {
    if (PyErr_ExceptionMatches(PyExc_MemoryError) == 0) throw nb::python_error();
    PyErr_Clear();
    throw std::bad_alloc();
  }
  tensor = Tensor(PyArray_DATA(reinterpret_cast<PyArrayObject*>(array.ptr())), tensor.dtype(),
                  tensor.shape());
  return array;
}

}  // namespace

const Framework kNumpy = {[](nb::handle object) { return PyArray_Check(object.ptr()) != 0; },
                          view_array, allocate_array, [](const nb::list& /*arrays*/) {}};

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

bool is_numpy_bool(nb::handle object) { return PyArray_IsScalar(object.ptr(), Bool); }

nb::object array_from_numpy_scalar(nb::handle object) {
  if (!PyArray_IsScalar(object.ptr(), Generic)) return {};
  PyObject* array = PyArray_FromScalar(object.ptr(), nullptr);
  if (array == nullptr) throw nb::python_error();
  return nb::steal(array);
}

std::optional<std::string> numpy_dtype_name(nb::handle object) {
  const bool scalar_type =
      object.is_type() &&
      PyType_IsSubtype(reinterpret_cast<PyTypeObject*>(object.ptr()), &PyGenericArrType_Type) != 0;
  if (!scalar_type && !PyArray_DescrCheck(object.ptr())) return std::nullopt;
  PyArray_Descr* descr = nullptr;
  if (PyArray_DescrConverter(object.ptr(), &descr) != NPY_SUCCEED) {
    PyErr_Clear();  // an abstract type, such as numpy.integer
    return std::nullopt;
  }
  const nb::object owner = nb::steal(reinterpret_cast<PyObject*>(descr));
  const std::optional<DType> dtype = dtype_of(descr);
  return dtype ? std::string(name_of(*dtype)) : text(descr);
}

}  // namespace foothill::python
