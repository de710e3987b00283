#include "ops/onnx_nodes/table.h"

#include "ops/quant/dynamic_quant/signature.h"
#include "ops/registry.h"

namespace foothill::onnx {
namespace {

// Describes a node that torch_npu's exporter writes for one of its two dynamic quantizers.
Node npu_dynamic_quant(std::string name, bool symmetric) {
  const std::size_t operands = symmetric ? 2 : 3;
  return {
      .domain = "npu",
      .name = std::move(name),
      .op = &ops::dynamic_quant::def(),
      .inputs = operands,
      .outputs = operands,
      .presets = {{"is_symmetrical", symmetric}, {"quant_mode", Choice(0)}, {"dst_type_max", 0.0}},
      .empty_is_absent = true};
}

}  // namespace

std::vector<Node> nodes() {
  std::vector<Node> all{npu_dynamic_quant("NPUDynamicQuant", true),
                        npu_dynamic_quant("NPUDynamicQuantV2", false)};
  const auto add = [&](const std::string& domain, const OpDef& op) {
    Node node{domain, std::string(op.cann_name), &op, op.inputs.size(), op.outputs.size()};
    all.push_back(node);
    if (!op.outputs[0].dtype_attr) return;
    node.domain = "foothill";
    node.name += "Typed";
    node.declared_types = true;
    all.push_back(node);
  };
  for (const OpDef* op : ops::registry()) {
    if (op->onnx_domain) add(std::string(*op->onnx_domain), *op);
  }
  return all;
}

}  // namespace foothill::onnx
