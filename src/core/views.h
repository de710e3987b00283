// Other views of a tensor's memory, on any device. They do not keep it alive.
#pragma once

#include "foothill/tensor.h"

namespace foothill {

// With two axes swapped, which count from the end.
Tensor transposed(const Tensor& tensor, int a = -2, int b = -1);
// Repeated to fill a shape.
Tensor broadcast(const Tensor& tensor, const Shape& shape);
// The first element of each row.
Tensor first_column(const Tensor& tensor);
// The low half of each int64, as float32.
Tensor low_words(const Tensor& tensor);

}  // namespace foothill
