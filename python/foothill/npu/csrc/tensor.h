// npu tensors, and the tensors of the backing device that share their memory.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

namespace foothill::npu {

// Returns the backing tensor of an npu tensor. A write to either counts in the version of both.
at::Tensor unwrap(const at::Tensor& tensor);

// Returns the npu tensor that lies in `storage` as `backing` lies in its own.
at::Tensor wrap(const at::Tensor& backing, c10::Storage storage);

// Catches up with a kernel that changed more than the values of `backing`, as when it sizes `out`.
void follow(const at::Tensor& tensor, const at::Tensor& backing);

// Fills the storage of a backing tensor that a chip would leave unwritten, with poison or zeros.
void blank(const at::Tensor& backing);

inline bool is_list_of_tensors(const c10::IValue& value) {
  return value.isList() && (value.isTensorList() || value.isOptionalTensorList());
}

// Calls `visit` with each defined tensor in an operator's argument or result.
template <class Visit>
void for_each_tensor(const c10::IValue& value, const Visit& visit) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) visit(value.toTensor());
  } else if (is_list_of_tensors(value)) {
    for (const c10::IValue& member : value.toListRef()) for_each_tensor(member, visit);
  }
}

// Puts `convert(tensor)` in the place of each defined tensor. A list is copied, not changed.
template <class Convert>
void replace_tensors(c10::IValue& value, const Convert& convert) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) value = convert(value.toTensor());
  } else if (is_list_of_tensors(value)) {
    c10::impl::GenericList list(value.toList().elementType());
    list.reserve(value.toListRef().size());
    for (c10::IValue member : value.toListRef()) {
      replace_tensors(member, convert);
      list.push_back(member);
    }
    value = list;
  }
}

}  // namespace foothill::npu
