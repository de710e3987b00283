"""Random calls of every operator, legal and illegal.

The registry supplies dtype rows, arities and choices. What it leaves to an operator's `infer` is
said again here: in `recipes` as a way to make legal calls, and in `rules` as ways to break them.
"""

from .draw import CHIPS, Draw, accepts
from .faults import faults
from .layouts import broadcast, scattered, scattered_like
from .recipes import RECIPES
from .rules import RULES

__all__ = [
    "CHIPS",
    "RECIPES",
    "RULES",
    "Draw",
    "accepts",
    "broadcast",
    "faults",
    "scattered",
    "scattered_like",
]
