// From a descriptor to a tensor.
#include "core/dims.h"
#include "core/enum_set.h"
#include "descriptors.h"

namespace foothill::acl {
namespace {

// These formats only name the axes of a strided tensor. The others are tiled.
constexpr EnumSet<aclFormat> kPlainFormats = {ACL_FORMAT_ND,    ACL_FORMAT_NC,   ACL_FORMAT_NCL,
                                              ACL_FORMAT_NCHW,  ACL_FORMAT_NHWC, ACL_FORMAT_HWCN,
                                              ACL_FORMAT_NCDHW, ACL_FORMAT_NDHWC};

template <class... Pieces>
void require_valid(bool holds, const Pieces&... why) {
  require(holds, ACLNN_ERR_PARAM_INVALID, why...);
}

void check_extent(const Descriptor& tensor, std::string_view name) {
  const auto is_negative = [](int64_t n) { return n < 0; };
  require_valid(tensor.offset >= 0 && std::ranges::none_of(tensor.dims, is_negative) &&
                    std::ranges::none_of(tensor.strides, is_negative),
                name, " must have no negative dimension, stride or offset");
  const std::string fault = fault_of(tensor.dims);
  require_valid(fault.empty(), name, " ", fault);
  auto reach = static_cast<double>(tensor.offset);
  for (std::size_t axis = 0; axis < tensor.dims.size(); ++axis) {
    reach += static_cast<double>(std::max<int64_t>(tensor.dims[axis] - 1, 0)) *
             static_cast<double>(tensor.strides[axis]);
  }
  require_valid(reach < 0x1p56, name,
                " must have strides and an offset that stay within 2^56 elements");
}

// Describes a tensor of 4-bit elements as one of bytes, with half as many columns.
Descriptor in_pairs(Descriptor tensor, std::string_view name) {
  const bool is_empty = std::ranges::count(tensor.dims, 0) > 0;
  bool whole = !tensor.dims.empty() && tensor.dims.back() % 2 == 0 && tensor.offset % 2 == 0 &&
               (is_empty || tensor.strides.back() == 1);
  for (std::size_t axis = 0; axis + 1 < tensor.dims.size(); ++axis) {
    whole = whole && (is_empty || tensor.dims[axis] == 1 || tensor.strides[axis] % 2 == 0);
    tensor.strides[axis] /= 2;
  }
  require_valid(whole, name, " has 4-bit elements, so its rows must be dense and fill whole bytes");
  tensor.dims.back() /= 2;
  tensor.offset /= 2;
  tensor.dtype = ACL_UINT8;
  return tensor;
}

}  // namespace

DType Descriptor::element_type(std::string_view name) const {
  if (const std::optional<DType> known = dtype_from_code(dtype)) return *known;
  throw Failure(ACLNN_ERR_PARAM_INVALID,
                concat(name, " must not have aclDataType ", static_cast<int>(dtype)));
}

Tensor Descriptor::view(std::string_view name) const {
  require_valid(kPlainFormats.contains(format), name,
                " must have format ND or another that is not tiled, got ",
                static_cast<int>(format));
  check_extent(*this, name);
  const DType type = element_type(name);
  if (bits_of(type) == 4) return in_pairs(*this, name).view(name);
  const std::byte* first =
      data != nullptr ? static_cast<std::byte*>(data) + offset * (bits_of(type) / 8) : nullptr;
  return {first, storage_of(type), Shape(dims), Strides(strides)};
}

}  // namespace foothill::acl
