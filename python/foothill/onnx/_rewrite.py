"""One walk over a model, which checks Ascend's nodes and replaces what cannot run as it is."""

from onnx import GraphProto, NodeProto, helper

from foothill.onnx import _channels_last, _layers, _library, _padding, _standard
from foothill.onnx._check import check
from foothill.onnx._facts import Codes, Facts
from foothill.onnx._files import ModelFile
from foothill.onnx._graph import Edits, Graph
from foothill.onnx._nodes import DOMAIN, Foreign, blaming, is_foreign
from foothill.onnx._protos import all_nodes, subgraphs


def rewrite(file: ModelFile, use_library: bool) -> bool:
    """Rewrites the model in place, and says whether that was needed.

    With the library, Ascend's nodes stay wherever it can run them. Without, none stays.
    """
    model = file.model
    edits = Edits(file)
    _Walk(model.graph, edits, use_library).run()
    edits.constants.store()

    model.ir_version = max(model.ir_version, 4)  # before which initializers had to be inputs
    used = {node.domain for node in all_nodes(model.graph)}
    imported = edits.opsets
    for domain in "npu", DOMAIN:
        edits.changed |= domain in used and domain not in imported
        imported.pop(domain, None)
    imported |= dict.fromkeys(sorted(used & {"npu", DOMAIN}), 1)
    del model.opset_import[:]
    model.opset_import.extend(helper.make_opsetid(*opset) for opset in imported.items())
    return edits.changed


class _Walk:
    def __init__(
        self, proto: GraphProto, edits: Edits, use_library: bool, outer: "_Walk | None" = None
    ) -> None:
        self.graph: Graph = Graph(proto, edits)
        self.use_library = use_library
        self.facts: Facts = Facts(self.graph, outer.facts if outer else None)

    def run(self) -> None:
        for node in self.graph.proto.node:
            self.graph.stem = node.name or node.op_type
            with blaming(node):
                for body in subgraphs(node):
                    self._subgraph(node, body)
                if is_foreign(node):
                    self._foreign(Foreign(node))
                elif not node.domain and node.input and node.output:
                    self._standard(node)
                else:
                    self.graph.keep(node)
        self.graph.finish()

    def _subgraph(self, node: NodeProto, body: GraphProto) -> None:
        inner = _Walk(body, self.graph.edits, self.use_library, self)
        self.facts.cross(node.input, [x.name for x in body.input])
        inner.run()
        self.facts.cross([y.name for y in body.output], node.output)

    def _standard(self, node: NodeProto) -> None:
        graph, facts, x, y = self.graph, self.facts, node.input[0], node.output[0]
        if node.op_type in _layers.PRODUCTS:
            if codes := facts.codes(x):
                facts.known[y] = _layers.product(graph, node, codes, self.use_library)
                return
            if any(map(facts.codes, node.input)):
                raise ValueError("its weight must be constant, and its first input quantized")
            if any(graph.dtype(name) in ("int8", "int16") for name in node.input):
                raise ValueError(
                    "it needs the offset of its input, which must come from an AscendQuant, "
                    "through no node that pads or changes the quantized values"
                )
        if node.op_type == "AveragePool":
            maker = graph.edits.makers.get(x)
            pad = maker if maker and maker.op_type == "Pad" else None
            if codes := facts.codes(pad.input[0] if pad and pad.input else x):
                facts.known[y] = _layers.average_pool(graph, node, codes, pad)
                return
        if node.op_type == "Conv":
            _padding.float_conv(graph, node)
        elif not (self.use_library and _channels_last.move_standard(graph, node)):
            graph.keep(node)
        facts.follow(node)

    def _foreign(self, node: Foreign) -> None:
        graph, proto, op = self.graph, node.node, node.definition.name
        sums = self.facts.sums(node.inputs.get("x", "")) if op == "ascend_dequant" else None
        outputs = check(graph, node, sums)

        # The library takes int32, and looks for the channels on axis 1.
        is_matrix = len(graph.shape(proto.input[0]) or ()) == 2
        if sums and (sums.as_floats or (sums.channel_axis == -1 and not is_matrix)):
            _standard.dequant(graph, node, sums, self.use_library)
        elif not self.use_library:
            _standard.spell(graph, node)
        elif not _channels_last.move_foreign(graph, node):
            _library.keep(graph, node, outputs)

        if op == "ascend_quant" and (y := proto.output[0]):
            self.facts.known[y] = Codes(node.attributes["offset"], str(outputs[y].dtype))
