"""torch_npu.contrib.transfer_to_npu. Importing it sends a program's CUDA calls to the npu."""

from foothill.npu._torch_npu.transfer import redirect_cuda

redirect_cuda()
