"""The contents of `torch_npu.testing.common_distributed`."""

import functools
import unittest
from collections.abc import Callable
from typing import Any

from foothill.npu._runtime import devices

__all__ = ["skipIfUnsupportMultiNPU"]

Test = Callable[..., Any]


def skipIfUnsupportMultiNPU(npu_number_needed: int) -> Callable[[Test], Test]:
    """Skips a test unless there are that many npus."""

    def decorate(test: Test) -> Test:
        @functools.wraps(test)
        def run(*args: Any, **kwargs: Any) -> Any:
            if devices.device_count() < npu_number_needed:
                raise unittest.SkipTest(f"needs {npu_number_needed} npus")
            return test(*args, **kwargs)

        return run

    return decorate
