"""The core of `torch.npu`, which is also `torch_npu.npu`. Each module lists its names."""

from foothill.npu._runtime import devices, graphs, memory, random, streams

MODULES = devices, graphs, memory, random, streams
