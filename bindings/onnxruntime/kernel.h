#pragma once

#include "core/call.h"
#include "types.h"

namespace foothill::onnx {

// Runs one node of a session. Several threads may run it at once.
class Kernel {
 public:
  // Refuses whatever can be told without the tensors.
  Kernel(const Node& node, Ort::ConstKernelInfo info);

  void compute(OrtKernelContext* context) const;

 private:
  void check_signature(Ort::ConstKernelInfo info) const;
  void pack_constant_weights(Ort::ConstKernelInfo info);

  // Returns the operand that a node's input or output belongs to: a list takes them all.
  template <class Defs>
  static std::size_t operand_of(const Defs& defs, std::size_t position) {
    return defs[0].arity == Arity::kList ? 0 : position;
  }

  const Node& node_;
  Call prototype_;  // with the attributes set, and any weight that is packed
  std::vector<std::shared_ptr<const Tensor>> packed_;  // shared with other nodes
};

}  // namespace foothill::onnx
