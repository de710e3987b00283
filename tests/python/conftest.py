import os

import pytest

import foothill

pytest.register_assert_rewrite("ops", "support")

# Tests run one to a core, where torch's other threads would only spin.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def nothing_to_inherit():
    """Keeps an earlier test's stand-in for torch_npu out of this one's child processes."""
    os.environ.pop("FOOTHILL_NPU", None)


@pytest.fixture(params=foothill.available_isas())
def isa(request):
    """Runs the test once on each instruction set that this machine has."""
    previous = foothill.get_isa()
    foothill.set_isa(request.param)
    yield request.param
    foothill.set_isa(previous)


@pytest.fixture
def fresh_dynamo():
    """Makes torch.compile forget what earlier tests compiled."""
    import torch._dynamo

    torch._dynamo.reset()
