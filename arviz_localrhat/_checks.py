"""Errors, warnings and checks of options, shared by the public functions."""

import inspect
import numbers
import os
import warnings
from collections.abc import Collection, Iterable
from typing import Any, TypeAlias

import numpy as np

#: Anything that `numpy.random.default_rng` accepts.
Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence | None

_PACKAGE = os.path.dirname(__file__) + os.sep


class SelectionError(KeyError, ValueError):
    """A group, variable, dim or coordinate that the data does not have."""

    def __str__(self) -> str:
        return str(self.args[0])


def warn(message: str) -> None:
    """Warn at the user's own line, however deep in the package the cause was found."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)


def listing(names: Iterable[Any], most: int = 20, *, quote: bool = True) -> str:
    """Name the first `most` items and count the rest."""
    names = [repr(str(name)) if quote else str(name) for name in names]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return (", ".join(names[:most]) or "none") + rest


def shorten(label: Any, longest: int = 80) -> str:
    """Cut the middle out of a long label: its end often tells it from its neighbours."""
    text, end = str(label), longest // 3
    return (
        text if len(text) <= longest else f"{text[: longest - end - 1]}…{text[len(text) - end :]}"
    )


def counted(count: int, noun: str) -> str:
    """Return "1 chain" or "4 chains"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def check_count(name: str, value: Any, least: int, most: float = np.inf) -> int:
    """Return `value` as an int from `least` to `most`."""
    number = np.asarray(value)
    whole = number.ndim == 0 and number.dtype.kind in "iuf" and float(number).is_integer()
    if not whole or not least <= number <= most:
        allowed = f"at least {least:,}" if most == np.inf else f"from {least:,} to {most:,}"
        raise ValueError(f"{name} must be a whole number, {allowed}; got {value!r}.")
    return int(number)


def check_level(name: str, value: Any) -> float:
    """Return `value` as a float strictly between 0 and 1."""
    if not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must be a number between 0 and 1, both excluded; got {value!r}.")
    return float(value)


def check_numbers(name: str, values: Any, most_dims: int = 1) -> np.ndarray:
    """Return `values` as a real array with no NaN."""
    array = np.asarray(values)
    if array.dtype.kind not in "biuf" or array.ndim > most_dims or np.isnan(array).any():
        raise ValueError(
            f"{name} must hold numbers, with no NaN, in at most {counted(most_dims, 'dimension')}; "
            f"got {values!r}."
        )
    return array


def check_fractions(name: str, values: Any) -> np.ndarray:
    """Return `values` as a scalar or vector of floats from 0 to 1."""
    array = check_numbers(name, values).astype(float)
    if ((array < 0) | (array > 1)).any():
        raise ValueError(f"{name} must lie from 0 to 1; got {values!r}.")
    return array


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse a value that is not one of `choices`."""
    if not any(
        value is choice or (isinstance(value, str) and value == choice) for choice in choices
    ):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
