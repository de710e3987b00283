import pytest

import foothill.npu


@pytest.fixture(autouse=True)
def as_910b():
    foothill.npu.install("ascend910b")
    yield
    foothill.npu.install("ascend910b")
