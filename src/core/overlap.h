// Tests of whether strided views share memory. The exact question is NP-hard; these tests may
// answer yes for views that are interleaved in unusual ways, and never answer no for views that
// overlap.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "foothill/tensor.h"

namespace foothill {

bool same_view(const Tensor& a, const Tensor& b);
bool overlaps_itself(const Tensor& tensor);

struct Access {
  const Tensor* tensor;
  std::string_view name;
  bool writes;
  std::optional<std::size_t> member{};  // its index, if it is in a list
};

// Holds a tensor that is written and another that it overlaps, if there is such a pair.
using Clash = std::optional<std::pair<const Access*, const Access*>>;

Clash find_clash(std::span<const Access> accesses);

}  // namespace foothill
