// Tensors that lie against a page which faults. Unlike AddressSanitizer, this sees masked loads.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <memory>
#include <vector>

#include "core/dims.h"
#include "foothill/tensor.h"

namespace foothill::testing {

// Calls visit(element's address), in row-major order.
template <class Visitor>
void for_each_address(const Tensor& tensor, const Visitor& visit) {
  for (int64_t i = 0; i < tensor.size(); ++i) {
    int64_t offset = 0;
    int64_t rest = i;
    for (int axis = tensor.rank(); axis-- > 0; rest /= tensor.shape()[axis]) {
      offset += rest % tensor.shape()[axis] * tensor.stride(axis);
    }
    visit(tensor.data<char>() + offset * tensor.item_size());
  }
}

inline Tensor dense_copy(const Tensor& tensor) {
  Tensor copy = Tensor::empty(tensor.dtype(), tensor.shape());
  char* to = copy.data<char>();
  for_each_address(tensor, [&](const char* from) { to = std::copy_n(from, copy.item_size(), to); });
  return copy;
}

inline void assign(const Tensor& tensor, const Tensor& dense) {
  const char* from = dense.data<char>();
  for_each_address(tensor, [&](char* to) {
    std::memcpy(to, from, dense.item_size());
    from += dense.item_size();
  });
}

// The bytes that a tensor spans, as offsets from its data.
inline std::pair<int64_t, int64_t> span_of(const Tensor& tensor) {
  std::pair<int64_t, int64_t> span(0, tensor.size() > 0 ? tensor.item_size() : 0);
  for (int axis = 0; axis < tensor.rank() && tensor.size() > 0; ++axis) {
    const int64_t reach = tensor.stride(axis) * (tensor.shape()[axis] - 1) * tensor.item_size();
    (reach < 0 ? span.first : span.second) += reach;
  }
  return span;
}

// Owns the memory of the tensors that it makes.
class Fence {
 public:
  enum class Side { kBefore, kAfter };
  static constexpr char kFiller = 0x7B;

  explicit Fence(Side side) : side_(side) {}

  // Memory for a tensor of this type, shape and strides.
  Tensor reserve(const Tensor& like) {
    const auto [first, last] = span_of(like);
    const int64_t page = sysconf(_SC_PAGESIZE);
    const int64_t room = round_up(last - first, page);
    const int64_t total = room + 2 * page;
    void* mapping = mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) throw std::bad_alloc();
    mappings_.emplace_back(mapping, [total](void* start) { munmap(start, total); });
    char* usable = static_cast<char*>(mapping) + page;
    mprotect(usable, room, PROT_READ | PROT_WRITE);
    std::memset(usable, kFiller, room);

    std::vector<int64_t> strides(like.rank());
    for (int axis = 0; axis < like.rank(); ++axis) strides[axis] = like.stride(axis);
    char* data = side_ == Side::kBefore ? usable - first : usable + room - last;
    return {data, like.dtype(), like.shape(), strides};
  }

  Tensor place(const Tensor& dense) {
    Tensor placed = reserve(dense);
    assign(placed, dense);
    return placed;
  }

 private:
  Side side_;
  std::vector<std::shared_ptr<void>> mappings_;
};

}  // namespace foothill::testing
