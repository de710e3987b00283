"""The core of `torch.npu`, which is also `torch_npu.npu`. Each module lists its names."""
