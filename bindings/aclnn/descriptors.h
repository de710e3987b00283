#pragma once

#include <vector>

#include "aclnn/acl_meta.h"
#include "foothill/tensor.h"
#include "handles.h"

namespace foothill::acl {

// Holds an aclTensor as the program described it, unchecked.
struct Descriptor {
  std::vector<int64_t> dims;
  std::vector<int64_t> strides;
  std::vector<int64_t> storage_dims;
  int64_t offset;
  aclDataType dtype;
  aclFormat format;
  void* data;

  // These refuse what no operator takes, and blame `name`. 4-bit elements are viewed as bytes.
  DType element_type(std::string_view name) const;
  Tensor view(std::string_view name) const;
};

// Holds a scalar, an array or a list. No operator here reads a scalar or an array, but they must
// keep their sizes.
template <class Handle>
struct Collection {
  uint64_t size = 0;
  std::vector<const void*> members{};  // the handles in a list
};

using TensorList = Collection<aclTensorList>;

}  // namespace foothill::acl
