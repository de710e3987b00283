"""Warnings for calls that run here, but that a chip would refuse or read otherwise."""

import sys
import warnings
from pathlib import Path

import torch

import foothill
from foothill.npu._settings import settings

_LIBRARIES = tuple(f"{Path(module.__file__ or '').parent}/" for module in (foothill, torch))


def warn(operator: str, reason: str) -> None:
    """Blames the first caller outside Foothill and torch, so that it shows once for each place."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_LIBRARIES):
        frame, level = frame.f_back, level + 1
    warnings.warn(f"{operator}: {reason}", foothill.SocWarning, stacklevel=level)


def warn_refused(operator: str, what: str) -> None:
    """Warns that the chip refuses `what`, or raises if `strict`. It starts with a parameter."""
    if settings.strict:
        raise RuntimeError(
            f"{operator}: {settings.soc} refuses {what}. "
            "Without strict, Foothill warns and runs the call"
        )
    warn(operator, f"{what} runs here, but {settings.soc} refuses it")


def warn_dropped(operator: str, **is_set: bool) -> None:
    """Warns of each argument that is set, but that torch_npu does not pass on to the chip."""
    for parameter in filter(is_set.get, is_set):
        warn(operator, f"{parameter} is ignored, as torch_npu ignores it on {settings.soc}")
