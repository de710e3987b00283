import pytest

import foothill

pytest.register_assert_rewrite("ops", "support")


@pytest.fixture(params=foothill.available_isas())
def isa(request):
    """Runs the test once on each instruction set that this machine has."""
    previous = foothill.get_isa()
    foothill.set_isa(request.param)
    yield request.param
    foothill.set_isa(previous)
