// The nodes that ONNX lacks, each a view of an operator of the registry. The custom-op library
// registers them, and the loader reads models by them.
#pragma once

#include <string>
#include <vector>

#include "core/op_def.h"

namespace foothill::onnx {

struct Node {
  std::string domain;
  std::string name;
  const OpDef* op;
  std::size_t inputs;  // how many of the operator's inputs the node has
  std::size_t outputs;
  // Fixed values for the attributes that the node lacks.
  std::vector<std::pair<std::string_view, Attr>> presets{};
  bool empty_is_absent = false;
  // ONNX Runtime cannot let an attribute choose an output's type. So a node has the default types,
  // and its twin those that the model declares.
  bool declared_types = false;
};

std::vector<Node> nodes();

}  // namespace foothill::onnx
