// Other views of a tensor's memory, on any device. They do not keep it alive.
#pragma once

#include "foothill/tensor.h"

namespace foothill {

// Swaps axes a and b, which are negative and count from the end.
Tensor transposed(const Tensor& tensor, int a = -2, int b = -1);
// Views `count` indices of an axis, from `first` on.
Tensor slice_of(const Tensor& tensor, int axis, std::int64_t first, std::int64_t count);
// Repeats the tensor to fill `shape`, with strides of zero.
Tensor broadcast(const Tensor& tensor, const Shape& shape);
// Views the first element of each row: [..., N] becomes [...].
Tensor first_column(const Tensor& tensor);
// Views the low 32 bits of each element of an int64 tensor as float32.
Tensor low_words(const Tensor& tensor);

}  // namespace foothill
