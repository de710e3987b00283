import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize(
    "page", ["README.md", "docs/python.md", "docs/moe.md", "docs/block_quant.md", "docs/low_bit.md"]
)
def test_the_example_runs_and_prints_what_it_says(page, capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^# (.*)", code, re.MULTILINE)
