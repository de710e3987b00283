"""Code that needs an interpreter of its own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

TESTS = Path(__file__).parents[1]


def _is_setting(name):
    return name.startswith("FOOTHILL") and name != "FOOTHILL_CACHE_DIR"


def python(code, **environment):
    """What a fresh interpreter prints, errors included. It can import from the tests."""
    clean = {name: value for name, value in os.environ.items() if not _is_setting(name)}
    path = os.pathsep.join([*filter(None, [os.getenv("PYTHONPATH")]), str(TESTS)])
    done = subprocess.run(
        [sys.executable, "-c", "import foothill, numpy as np\n" + textwrap.dedent(code)],
        env=clean | dict(PYTHONPATH=path) | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode >= 0, f"killed by a signal: {done.stderr}"
    return (done.stdout + done.stderr).strip()
