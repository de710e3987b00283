#pragma once

#include <memory>

#include "foothill/tensor.h"

namespace foothill::onnx {

// Packs a dense constant weight. Nodes that read the same one share a single packed copy, which
// lasts as long as any of them holds it.
std::shared_ptr<const Tensor> packed_once(const Tensor& weight);

}  // namespace foothill::onnx
