"""Released functions keep the names, kinds and defaults of their parameters."""

import inspect
from pathlib import Path

import pytest

import foothill

RELEASED = Path(__file__).with_name("released_signatures.txt").read_text().splitlines()


@pytest.mark.parametrize("released", RELEASED, ids=lambda line: line.partition("(")[0])
def test_a_released_signature_stays(released):
    name = released.partition("(")[0]
    parameters = inspect.signature(getattr(foothill, name)).parameters.values()
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    assert f"{name}{bare}" == released
