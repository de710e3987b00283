// Making, reading and destroying descriptors.
#include "descriptors.h"

namespace foothill::acl {
namespace {

constexpr uint64_t kMostDims = 1024;

std::vector<int64_t> copy_of(const int64_t* dims, uint64_t count, std::string_view name) {
  require(dims != nullptr || count == 0, ACLNN_ERR_PARAM_NULLPTR, name, " must not be null");
  require(count <= kMostDims, ACLNN_ERR_PARAM_INVALID, name, "Num must be at most ", kMostDims);
  return {dims, dims + count};
}

std::vector<int64_t> row_major(const std::vector<int64_t>& dims) {
  std::vector<int64_t> strides(dims.size());
  uint64_t step = 1;  // it wraps only for dims that are refused later
  for (std::size_t axis = dims.size(); axis-- > 0; step *= std::max<int64_t>(dims[axis], 1)) {
    strides[axis] = static_cast<int64_t>(step);
  }
  return strides;
}

Descriptor describe(const int64_t* dims, uint64_t rank, aclDataType dtype, const int64_t* strides,
                    int64_t offset, aclFormat format, const int64_t* storage_dims,
                    uint64_t storage_rank, void* data) {
  const std::vector<int64_t> view = copy_of(dims, rank, "viewDims");
  return {view,
          strides != nullptr ? copy_of(strides, rank, "stride") : row_major(view),
          copy_of(storage_dims, storage_rank, "storageDims"),
          offset,
          dtype,
          format,
          data};
}

// Returns a handle to the object that make() gives, or null if that throws.
template <class Handle, class Make>
Handle* create(std::string_view function, const Make& make) {
  void* handle = nullptr;
  guarded(function, [&] { handle = Handles<decltype(make())>::add(make()); });
  return static_cast<Handle*>(handle);
}

template <class Handle, class Element>
Handle* create_collection(std::string_view function, const Element* values, uint64_t size) {
  return create<Handle>(function, [&] {
    Collection<Handle> collection{values != nullptr ? size : 0};
    if constexpr (std::is_pointer_v<Element>)
      collection.members.assign(values, values + collection.size);
    return collection;
  });
}

template <class Member, class Handle>
void destroy_list(const Handle* handle) {
  if (const auto list = Handles<Collection<Handle>>::remove(handle)) {
    for (const void* member : list->members) Handles<Member>::remove(member);
  }
}

template <class Handle>
void get_size(const Handle* handle, std::string_view name, uint64_t* size) {
  pointee(size, "size") = Handles<Collection<Handle>>::get(handle, name)->size;
}

std::shared_ptr<Descriptor> descriptor(const aclTensor* tensor) {
  return Handles<Descriptor>::get(tensor, "tensor");
}

void hand_over(const std::vector<int64_t>& list, int64_t** values, uint64_t* count) {
  int64_t*& copy = pointee(values, "values");
  pointee(count, "count") = list.size();
  copy = new int64_t[list.size()];
  std::ranges::copy(list, copy);
}

}  // namespace

extern "C" {

aclTensor* aclCreateTensor(const int64_t* viewDims, uint64_t viewDimsNum, aclDataType dataType,
                           const int64_t* stride, int64_t offset, aclFormat format,
                           const int64_t* storageDims, uint64_t storageDimsNum, void* tensorData) {
  return create<aclTensor>(__func__, [&] {
    return describe(viewDims, viewDimsNum, dataType, stride, offset, format, storageDims,
                    storageDimsNum, tensorData);
  });
}

aclnnStatus aclInitTensor(aclTensor* tensor, const int64_t* viewDims, uint64_t viewDimsNum,
                          aclDataType dataType, const int64_t* stride, int64_t offset,
                          aclFormat format, const int64_t* storageDims, uint64_t storageDimsNum,
                          void* tensorData) {
  return guarded(__func__, [&] {
    *descriptor(tensor) = describe(viewDims, viewDimsNum, dataType, stride, offset, format,
                                   storageDims, storageDimsNum, tensorData);
  });
}

aclScalar* aclCreateScalar(void* value, aclDataType dataType) {
  return create<aclScalar>(__func__, [&] {
    require(value != nullptr, ACLNN_ERR_PARAM_NULLPTR, "value must not be null");
    const bool has_scalars = aclDataTypeSize(dataType) > 0 && dataType != ACL_INT4 &&
                             dataType != ACL_UINT1 && dataType != ACL_COMPLEX32;
    require(has_scalars, ACLNN_ERR_PARAM_INVALID, "dataType must be one with scalars, got ",
            static_cast<int>(dataType));
    return Collection<aclScalar>{1};
  });
}

aclTensorList* aclCreateTensorList(const aclTensor* const* value, uint64_t size) {
  return create_collection<aclTensorList>(__func__, value, size);
}

aclScalarList* aclCreateScalarList(const aclScalar* const* value, uint64_t size) {
  return create_collection<aclScalarList>(__func__, value, size);
}

aclIntArray* aclCreateIntArray(const int64_t* value, uint64_t size) {
  return create_collection<aclIntArray>(__func__, value, size);
}

aclFloatArray* aclCreateFloatArray(const float* value, uint64_t size) {
  return create_collection<aclFloatArray>(__func__, value, size);
}

aclBoolArray* aclCreateBoolArray(const bool* value, uint64_t size) {
  return create_collection<aclBoolArray>(__func__, value, size);
}

aclnnStatus aclDestroyTensor(const aclTensor* tensor) {
  return guarded(__func__, [&] { Handles<Descriptor>::remove(tensor); });
}

aclnnStatus aclDestroyTensorList(const aclTensorList* list) {
  return guarded(__func__, [&] { destroy_list<Descriptor>(list); });
}

aclnnStatus aclDestroyScalar(const aclScalar* scalar) {
  return guarded(__func__, [&] { Handles<Collection<aclScalar>>::remove(scalar); });
}

aclnnStatus aclDestroyScalarList(const aclScalarList* list) {
  return guarded(__func__, [&] { destroy_list<Collection<aclScalar>>(list); });
}

aclnnStatus aclDestroyIntArray(const aclIntArray* array) {
  return guarded(__func__, [&] { Handles<Collection<aclIntArray>>::remove(array); });
}

aclnnStatus aclDestroyFloatArray(const aclFloatArray* array) {
  return guarded(__func__, [&] { Handles<Collection<aclFloatArray>>::remove(array); });
}

aclnnStatus aclDestroyBoolArray(const aclBoolArray* array) {
  return guarded(__func__, [&] { Handles<Collection<aclBoolArray>>::remove(array); });
}

aclnnStatus aclGetTensorListSize(const aclTensorList* list, uint64_t* size) {
  return guarded(__func__, [&] { get_size(list, "list", size); });
}

aclnnStatus aclGetScalarListSize(const aclScalarList* list, uint64_t* size) {
  return guarded(__func__, [&] { get_size(list, "list", size); });
}

aclnnStatus aclGetIntArraySize(const aclIntArray* array, uint64_t* size) {
  return guarded(__func__, [&] { get_size(array, "array", size); });
}

aclnnStatus aclGetFloatArraySize(const aclFloatArray* array, uint64_t* size) {
  return guarded(__func__, [&] { get_size(array, "array", size); });
}

aclnnStatus aclGetBoolArraySize(const aclBoolArray* array, uint64_t* size) {
  return guarded(__func__, [&] { get_size(array, "array", size); });
}

aclnnStatus aclGetViewShape(const aclTensor* tensor, int64_t** values, uint64_t* count) {
  return guarded(__func__, [&] { hand_over(descriptor(tensor)->dims, values, count); });
}

aclnnStatus aclGetViewStrides(const aclTensor* tensor, int64_t** values, uint64_t* count) {
  return guarded(__func__, [&] { hand_over(descriptor(tensor)->strides, values, count); });
}

aclnnStatus aclGetStorageShape(const aclTensor* tensor, int64_t** values, uint64_t* count) {
  return guarded(__func__, [&] { hand_over(descriptor(tensor)->storage_dims, values, count); });
}

aclnnStatus aclGetViewOffset(const aclTensor* tensor, int64_t* offset) {
  return guarded(__func__, [&] { pointee(offset, "offset") = descriptor(tensor)->offset; });
}

aclnnStatus aclGetFormat(const aclTensor* tensor, aclFormat* format) {
  return guarded(__func__, [&] { pointee(format, "format") = descriptor(tensor)->format; });
}

aclnnStatus aclGetDataType(const aclTensor* tensor, aclDataType* dataType) {
  return guarded(__func__, [&] { pointee(dataType, "dataType") = descriptor(tensor)->dtype; });
}

aclnnStatus aclGetRawTensorAddr(const aclTensor* tensor, void** addr) {
  return guarded(__func__, [&] { pointee(addr, "addr") = descriptor(tensor)->data; });
}

aclnnStatus aclSetRawTensorAddr(aclTensor* tensor, void* addr) {
  return guarded(__func__, [&] { descriptor(tensor)->data = addr; });
}

}  // extern "C"

}  // namespace foothill::acl
