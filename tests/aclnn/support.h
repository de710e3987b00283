#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <vector>

#include "acl/acl.h"
#include "aclnn/opdev/op_errno.h"
#include "aclnnop/aclnn_dequant_swiglu_quant.h"
#include "aclnnop/aclnn_dequant_swiglu_quant_v2.h"
#include "aclnnop/aclnn_dynamic_quant.h"
#include "aclnnop/aclnn_dynamic_quant_v2.h"
#include "aclnnop/aclnn_dynamic_quant_v3.h"
#include "aclnnop/aclnn_dynamic_quant_v4.h"
#include "aclnnop/aclnn_foreach_expm1.h"
#include "aclnnop/aclnn_la_preprocess.h"

namespace foothill::testing {

using Dims = std::vector<int64_t>;

inline aclTensor* describe(void* data, aclDataType dtype, const Dims& dims,
                           const Dims& strides = {}, int64_t offset = 0,
                           aclFormat format = ACL_FORMAT_ND) {
  return aclCreateTensor(dims.data(), dims.size(), dtype,
                         strides.empty() ? nullptr : strides.data(), offset, format, dims.data(),
                         dims.size(), data);
}

inline aclTensorList* list_of(const std::vector<aclTensor*>& members) {
  return aclCreateTensorList(members.data(), members.size());
}

inline std::vector<aclFloat16> halves(const std::vector<float>& values) {
  std::vector<aclFloat16> bits(values.size());
  std::transform(values.begin(), values.end(), bits.begin(), aclFloatToFloat16);
  return bits;
}

// Whether a call failed with this status, and left a message that names this parameter.
inline ::testing::AssertionResult fails(int got, int status, std::string_view parameter) {
  const char* message = aclGetRecentErrMsg();
  if (got == status && message != nullptr &&
      std::string_view(message).find(parameter) != std::string_view::npos) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure()
         << got << ", " << (message != nullptr ? message : "no message");
}

// With a device set, and room for what a first phase gives.
class Program : public ::testing::Test {
 protected:
  Program() {
    unsetenv("FOOTHILL_SOC");
    aclrtSetDevice(0);
  }

  uint64_t size_ = 1;
  aclOpExecutor* executor_ = nullptr;
};

}  // namespace foothill::testing
