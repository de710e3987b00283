"""CUDA tensors from PyTorch. `make gpu-check` runs this file as a script."""

import os
import sys
import unittest
from pathlib import Path

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

sys.path.append(str(Path(__file__).parents[1] / "python"))

import foothill
from ops import OPERATORS, dequant_swiglu_quant, dynamic_quant
from support import I8, I32, I64, bits, describe, map_arrays, present, signed
from support.tensors import to_numpy, to_torch


def moved(value, device):
    return tree_map_only(torch.Tensor, lambda tensor: tensor.to(device), value)


def contents(result):
    tensors = [tensor.cpu() for tensor in tree_leaves(result) if tensor is not None]
    return [(t.dtype, t.shape, t.flatten().view(torch.uint8).tolist()) for t in tensors]


def tensors(args):
    """The arguments with their arrays as tensors of the same strides."""
    return map_arrays(lambda a: torch.from_numpy(bits(a)).view(getattr(torch, a.dtype.name)), args)


def calls():
    for op in (op for op in OPERATORS.values() if op.definition.backends != "cpu"):
        for args in [*op.module.SAMPLES.values(), *getattr(op.module, "GPU_CALLS", ())]:
            yield op, args


HAS_GPU = foothill.built_with_cuda() and torch.cuda.is_available()


@unittest.skipUnless(HAS_GPU or "FOOTHILL_REQUIRE_GPU" in os.environ, "no GPU")
class OnTheGpu(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)

    def assert_same(self, result, expected):
        self.assertTrue(contents(result) == contents(expected))

    def test_results_are_on_the_device_and_have_the_bits_of_the_cpu(self):
        device = torch.device("cuda", torch.cuda.device_count() - 1)
        for op, args in calls():
            with self.subTest(f"{op}({describe(args)})"):
                on_device = moved(tensors(args), device)
                result = op(**on_device)
                self.assertEqual({y.device for _, y in present(result)}, {device})
                if op.is_bounded:
                    op.assert_close(to_numpy(moved(result, "cpu")), op.oracle(**args), args)
                else:
                    self.assert_same(result, op(**tensors(args)))

                out = tree_map_only(torch.Tensor, torch.empty_like, result)
                self.assertIs(op(**on_device, out=out), out)
                self.assert_same(out, result)

    def test_a_packed_weight_stays_on_its_device(self):
        x, w = to_torch(signed((70, 2048), I8)), to_torch(signed((2048, 300), I8))
        packed = foothill.pack_weight(w.cuda())
        self.assertEqual(packed.device, "cuda:0")
        self.assert_same(foothill.quant_matmul(x.cuda(), packed), (x.double() @ w.double()).int())
        with self.assertRaisesRegex(ValueError, "x2 must be on cpu"):
            foothill.quant_matmul(x, packed)

    def test_work_waits_its_turn_on_the_current_stream(self):
        values = torch.randn(64, 512).half()
        source, x = values.cuda(), torch.zeros_like(values, device="cuda")
        foothill.dynamic_quant(x, quant_mode="pertensor")  # loads the kernels, which may wait
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(10**9)
            result = foothill.dynamic_quant(x.copy_(source), quant_mode="pertensor")
            self.assertFalse(torch.cuda.current_stream().query())
            self.assert_same(result, foothill.dynamic_quant(values, quant_mode="pertensor"))

    def test_a_graph_replays_on_new_data(self):
        for op, table in (dequant_swiglu_quant, I64([1, 3, 2])), (dynamic_quant, I32([1, 7, 9])):
            with self.subTest(op.name):
                before = op.module.GPU_CALLS[0]
                after = tensors(dict(x=before["x"][::-1].copy(), group_index=table))
                args, graph = moved(tensors(before), "cuda"), torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph):
                    result = op(**args)
                for name in "x", "group_index":
                    args[name].copy_(after[name])
                graph.replay()
                self.assert_same(result, op(**moved(args, "cpu")))

    def test_memory_is_torchs_and_scratch_is_returned(self):
        x = torch.randn(512, 1024, device="cuda").half()
        before = torch.cuda.memory_allocated()
        y, scale, _ = foothill.dynamic_quant(x.T)
        self.assertEqual(torch.cuda.memory_allocated() - before, y.nbytes + scale.nbytes)

    def test_scratch_that_does_not_fit_is_torchs_out_of_memory(self):
        # The product is small, but the copy of x2 would take a terabyte.
        one = torch.ones(1, 1, dtype=torch.int8, device="cuda")
        with self.assertRaises(torch.OutOfMemoryError):
            foothill.quant_matmul(one.expand(1, 2**16), one.expand(2**16, 2**24))


if __name__ == "__main__":
    unittest.main()
