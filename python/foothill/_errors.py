"""Refusals that are made or restated in Python, with the same fields as the native ones."""

from foothill._native import ArgumentError, ArgumentValueError


def refusal(
    operator: str,
    parameter: str,
    reason: str,
    *,
    index: int | None = None,
    kind: type[ArgumentError] = ArgumentValueError,
) -> ArgumentError:
    """Makes the error "operator: parameter[index] reason"."""
    error = kind()
    error.operator, error.parameter, error.index, error.reason = operator, parameter, index, reason
    error.args = (f"{operator}: {complaint(error)}",)
    return error


def complaint(error: ArgumentError, parameter: str | None = None) -> str:
    """Returns the message without the operator, and with `parameter` as its subject if given."""
    member = "" if error.index is None else f"[{error.index}]"
    return f"{parameter or error.parameter}{member} {error.reason}"
