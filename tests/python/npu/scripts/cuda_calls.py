"""Calls written for CUDA, under transfer_to_npu. They patch torch, so need their own process."""

import io
import unittest
from unittest import mock

import torch
import torch.distributed as dist
import torch_npu
from torch import nn

earlier = torch.Generator()
assert not hasattr(torch_npu.contrib, "transfer_to_npu")

from torch_npu.contrib import transfer_to_npu  # noqa: E402, F401

NPU0, NPU1 = torch.device("npu:0"), torch.device("npu:1")


class Redirected(unittest.TestCase):
    def test_factories_and_moves(self):
        x = torch.ones(2)
        for cuda in "cuda:1", torch.device("cuda", 1), 1:
            for y in (
                torch.ones(2, device=cuda),
                torch.tensor([1.0, 1.0], device=cuda),
                torch.ones_like(x, device=cuda),
                x.new_ones(2, device=cuda),
                x.to(cuda, non_blocking=True),
                x.to(device=cuda),
                x.cuda(cuda),
                nn.LayerNorm(2, device=cuda).weight,
                nn.LayerNorm(2).to(cuda).weight,
                nn.LayerNorm(2).cuda(cuda).weight,
            ):
                assert y.device == NPU1 and y.is_cuda and y.tolist() == [1, 1]
        assert x.cuda().device == x.to("cuda").device == NPU0 and not x.is_cuda

    def test_default_devices(self):
        with torch.device("cuda:1"):
            assert torch.ones(1).device == NPU1
        torch.set_default_device("cuda")
        self.addCleanup(torch.set_default_device, None)
        assert torch.ones(1).device == NPU0

    def test_a_lazy_module(self):
        assert nn.LazyLinear(2).to("cuda").cuda()(torch.ones(3).cuda()).device == NPU0

    def test_torch_cuda(self):
        assert torch.cuda.is_available() and torch.cuda.device_count() == 2
        assert torch.cuda.get_device_name("cuda:0") == "Ascend910B1"
        held = torch.cuda.memory_allocated("cuda:1")
        with torch.cuda.device("cuda:1"), torch.cuda.stream(torch.cuda.Stream()):
            x = torch.cuda.FloatTensor(1024)
        assert x.device == NPU1 and torch.cuda.memory.memory_allocated(1) == held + 4096
        assert torch.cuda.DoubleTensor([1]).dtype == torch.float32
        assert torch.get_device_module("cuda") is torch.npu
        with self.assertRaisesRegex(NotImplementedError, "Foothill"):
            torch.cuda.utilization()

    def test_a_graph(self):
        x, graph = torch.ones(1).cuda(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = x * 2
        x.fill_(3)
        graph.replay()
        assert y.item() == 6

    def test_random_numbers(self):
        generator = torch.Generator(device="cuda").manual_seed(1)
        torch.cuda.manual_seed_all(1)
        state, x = torch.cuda.random.get_rng_state(), torch.rand(4, device="cuda")
        assert x.equal(torch.rand(4, device="cuda", generator=generator))
        torch.cuda.set_rng_state(state)
        assert x.equal(torch.rand(4, device="cuda"))
        assert torch.cuda.default_generators[0].initial_seed() == 1

    def test_classes_stand_for_the_originals(self):
        class Mine(torch.Generator):
            pass

        assert isinstance(earlier, torch.Generator) and not isinstance(earlier, Mine)
        assert type(Mine("cuda")) is Mine and Mine("cuda").device.type == "npu"
        assert torch.Event("cuda").device.type == "npu" and not isinstance(1, torch.Event)

    def test_mixed_precision(self):
        x = torch.ones(1, 1).cuda()
        for autocast in torch.autocast("cuda"), torch.cuda.amp.autocast():
            with autocast:
                assert (x @ x).dtype == torch.float16
        for scaler in torch.amp.GradScaler("cuda"), torch.cuda.amp.GradScaler(dynamic=False):
            assert scaler.scale(x).item() == 2**16

    def test_a_checkpoint_from_a_gpu(self):
        with mock.patch("torch.serialization.location_tag", return_value="cuda:1"):
            torch.save(torch.ones(1), "cuda.pt")
        for where, device in (None, NPU1), ("cuda:0", NPU0), ({"cuda:1": "cuda:0"}, NPU0):
            x = torch.load("cuda.pt", map_location=where)
            assert x.device == device and x.item() == 1

    def test_a_checkpoint_from_the_npu(self):
        torch.save(torch.ones(1).cuda(1), file := io.BytesIO())
        file.seek(0)
        assert torch.load(file, map_location={"cuda:1": "cuda:0"}).device == NPU0

    def test_the_profiler(self):
        activities = [torch.profiler.ProfilerActivity.CUDA]
        with torch.profiler.profile(activities=activities) as profile:
            torch.ones(1).cuda().neg()
        profile.export_chrome_trace("trace.json")
        with open("trace.json") as trace:
            assert "aten::neg" in trace.read()

    def test_scripted_and_compiled_code(self):
        def add_one(x):
            return x.to("cuda") + torch.ones(1, device="cuda")

        for each in torch.jit.script, torch.compile(backend="aot_eager", fullgraph=True):
            y = each(add_one)(torch.ones(1))
            assert y.device == NPU0 and y.item() == 2

    def test_nccl(self):
        assert dist.is_nccl_available()
        dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
        self.addCleanup(dist.destroy_process_group)
        assert dist.get_backend() == dist.get_backend(dist.new_group(backend="nccl")) == "hccl"
        model = nn.parallel.DistributedDataParallel(nn.Linear(1, 1).cuda(), device_ids=["cuda:0"])
        model(torch.full([1], 3.0)).backward()
        assert model.module.weight.grad.item() == 3


unittest.main()
