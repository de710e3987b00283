"""The stand-in for torch_npu."""
