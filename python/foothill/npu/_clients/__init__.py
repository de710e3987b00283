"""What particular libraries need beyond torch_npu, with one module for each library."""

import functools

from foothill.npu._clients import imports, mindiesd, vllm_ascend


@functools.cache
def register() -> None:
    mindiesd.skip_its_binary()
    imports.watch(mindiesd.PATCHES | vllm_ascend.PATCHES, replaced=vllm_ascend.BINARIES)
