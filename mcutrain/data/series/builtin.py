"""The series that need no file. `sines:30,70` gives the periods, in readings."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from mcutrain.data.tables.table import Column, Table
from mcutrain.errors import McutrainError
from mcutrain.program.operations import Floats

_LEAST_LENGTH = 1000
_LONGEST_PERIOD = 10_000


def sines(length: int, *periods: float) -> Floats:
    """The sum of one sine for each period."""
    total: Floats = np.sin(2 * np.pi * np.arange(length)[:, None] / periods).sum(axis=1)
    return total


def aperiodic(length: int, *periods: float) -> Floats:
    """A sine of the first period's phase, plus a sine of the square root of the last one's."""
    return sines(length, periods[0]) + np.sin(np.sqrt(2 * np.pi * np.arange(length) / periods[-1]))


SERIES: dict[str, tuple[Callable[..., Floats], tuple[float, ...]]] = {
    "sines": (sines, (40, 100)),
    "aperiodic": (aperiodic, (40, 40)),
}


def is_built_in_series(source: object) -> bool:
    """Whether `source` names a built-in series. A file of that name comes first."""
    return (
        isinstance(source, str) and source.partition(":")[0] in SERIES and not Path(source).exists()
    )


def built_in_series(source: str) -> Table:
    """Ten of the longest period, and at least 1,000 readings, in a column named "x"."""
    name, _, given = source.partition(":")
    make, periods = SERIES[name]
    try:
        periods = tuple(map(float, given.split(","))) if given else periods
    except ValueError:
        periods = (math.nan,)
    if not all(2 < period <= _LONGEST_PERIOD for period in periods):
        raise McutrainError(
            f"the periods of {name} must be above 2 and at most {_LONGEST_PERIOD:,}, "
            f"as in {name}:30,70."
        )
    length = max(_LEAST_LENGTH, math.ceil(10 * max(periods)))
    return Table(source, (Column("x", "number", make(length, *periods)),))
