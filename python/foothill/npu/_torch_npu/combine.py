"""torch_npu.utils' functions that move many tensors into one, so that one operation covers all."""

from collections.abc import Sequence

import torch
from torch import Tensor

__all__ = ["get_part_combined_tensor", "is_combined_tensor_valid", "npu_combine_tensors"]


@torch.no_grad()
def npu_combine_tensors(
    list_of_tensor: Sequence[Tensor], require_copy_value: bool = True
) -> Tensor | None:
    """Returns a flat tensor, of which each of the given ones has become a part."""
    for i, tensor in enumerate(list_of_tensor):
        dtype = list_of_tensor[0].dtype
        if tensor.device.type != "npu" or tensor.dtype != dtype or not tensor.is_contiguous():
            raise RuntimeError(
                f"npu_combine_tensors: list_of_tensor[{i}] must be a contiguous npu tensor of "
                f"{dtype}, got {tensor.dtype} on {tensor.device} with strides {tensor.stride()}"
            )
    sizes = [tensor.numel() for tensor in list_of_tensor]
    if not any(sizes):
        return None

    combined = torch.cat([tensor.flatten() for tensor in list_of_tensor])
    for tensor, part in zip(list_of_tensor, combined.split(sizes), strict=True):
        tensor.data = part.view_as(tensor)
    return combined if require_copy_value else combined.zero_()


def get_part_combined_tensor(
    combined_tensor: Tensor | None, index: int, size: int
) -> Tensor | None:
    if combined_tensor is None or size == 0:
        return None
    return combined_tensor.narrow(0, index, size)


def is_combined_tensor_valid(
    combined_tensor: Tensor | None, list_of_tensor: Sequence[Tensor | None]
) -> bool:
    """Whether each tensor is still a part of the combined one."""
    if combined_tensor is None:
        return not list_of_tensor
    start = combined_tensor.data_ptr()
    memory = range(start, start + combined_tensor.nbytes)
    return all(
        t is not None and t.is_contiguous() and t.data_ptr() in memory for t in list_of_tensor
    )
