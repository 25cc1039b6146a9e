"""A model's input columns, and how readings in sensor units become the device's integers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mcutrain.errors import McutrainError, quoted
from mcutrain.program.operations import LIMIT, MISSING, Ints
from mcutrain.program.operations.value import require, whole

Readings = NDArray[np.floating[Any]]
"""Shape (rows, columns), in sensor units. A category is its code, and NaN is missing."""

_FLOAT32_BITS = 24
MAX_EXPONENT = 100  # 2^exponent must be a float32 on the device
_BITS_FOR_CODES = 10  # of those 24, that a column gives up so that its codes fit
_SAMPLED_ROWS = 100_000  # more would not move the power of two of a usual size
_BATCH_CELLS = 2**16  # stay in the cache


@dataclass(frozen=True)
class Feature:
    """One input column. The device takes `reading * 2**exponent`, or an index in `categories`.

    `low` and `high` are the usual range in sensor units. They describe, and clamp nothing. A
    reading that is one of the codes in `missing`, such as a probe's -127, counts as a missing one.
    """

    name: str
    exponent: int = 0
    low: float = 0.0
    high: float = 1.0
    categories: tuple[str, ...] = ()
    missing: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        whole("a column's exponent", self.exponent, -MAX_EXPONENT, MAX_EXPONENT)
        texts = (self.name, *self.categories)
        require(all(isinstance(text, str) for text in texts), "names must be text.")
        require(-math.inf < self.low <= self.high < math.inf, "a column's range must be finite.")
        require(all(map(math.isfinite, self.missing)), "a code for a missing value must be finite.")

    @classmethod
    def of_numbers(cls, name: str, readings: ArrayLike) -> "Feature":
        """Whole numbers pass as they are. Others keep a float32's 24 bits at their usual size,
        which leaves room for readings 64 times as large and is not upset by a wild outlier."""
        values = np.asarray(readings, np.float64)
        if (gaps := np.isnan(values)).any():
            values = values[~gaps]
        nonzero = values[values != 0]
        if not len(nonzero):
            return cls(name, high=0.0)
        sizes = np.abs(nonzero[:: len(nonzero) // _SAMPLED_ROWS + 1])
        usual = np.quantile(sizes, 0.98, method="lower")
        exponent = 0
        if usual > LIMIT / 2 or any((it != np.floor(it)).any() for it in (sizes, values)):
            exponent = _FLOAT32_BITS - math.frexp(usual)[1]
        exponent = max(-MAX_EXPONENT, min(exponent, MAX_EXPONENT))
        return cls(name, exponent, float(values.min()), float(values.max()))

    def with_missing(self, codes: Sequence[float]) -> "Feature":
        """The column with these codes, and with an exponent that keeps them apart as raw inputs."""
        exponent = self.exponent
        if exponent == 0 and any(code % 1 for code in codes):
            exponent = max(_FLOAT32_BITS - math.frexp(max(-self.low, self.high, 1))[1], 0)
        # Past that much room, a code saturates, and so does any reading as absurd as it is.
        fitting = LIMIT.bit_length() - math.frexp(max(map(abs, codes), default=0))[1]
        if exponent > 0 and exponent - _BITS_FOR_CODES <= fitting < exponent:
            exponent = fitting
        return replace(self, exponent=exponent, missing=tuple(map(float, codes)))

    @classmethod
    def of_categories(cls, name: str, categories: Sequence[str]) -> "Feature":
        """A column of labels, which the device takes as codes from 0."""
        return cls(name, high=float(len(categories) - 1), categories=tuple(categories))


def numbered(count: int) -> tuple[str, ...]:
    """The names of columns that have none: their numbers, from 1."""
    return tuple(str(number) for number in range(1, count + 1))


def encode(features: Sequence[Feature], readings: Readings) -> Ints:
    """Raw inputs for rows of readings; a row may hold a window of several readings per feature.

    A reading goes through float32, as it does in the header's float entry point, is scaled, rounded
    (halves up) and saturated at `LIMIT`. Whole numbers too long for a float32 keep their digits.
    """
    encoder = Encoder(features, readings.shape[1])
    raw = np.empty(readings.shape, np.int32)
    length = max(_BATCH_CELLS // readings.shape[1], 1)
    for start in range(0, len(readings), length):
        raw[start : start + length] = encoder(readings[start : start + length])
    return raw


class Encoder:
    """`encode` for one batch of rows at a time, each of `width` readings."""

    def __init__(self, features: Sequence[Feature], width: int) -> None:
        exponents = np.resize([feature.exponent for feature in features], width)
        self._factors = np.ldexp(1.0, exponents)
        self._doubled = (2 * self._factors).astype(np.float32)
        self._unscaled = exponents == 0

    def __call__(self, readings: Readings) -> Ints:
        """In float32, x + 0.5 would be rounded. (floor(2x) + 1) >> 1 is exact, and as quick."""
        with np.errstate(over="ignore", invalid="ignore"):
            halves = readings.astype(np.float32)
            halves *= self._doubled
            if not self._is_usual(halves):
                return self._with_gaps_and_extremes(readings.astype(np.float64))
        raw = np.floor(halves, out=halves).astype(np.int32)
        raw += 1
        raw >>= 1
        return raw

    def _is_usual(self, halves: Readings) -> bool:
        peak = np.maximum(-halves.min(), halves.max()) / 2  # NaN fails each comparison
        if 2**_FLOAT32_BITS <= peak < LIMIT // 2:  # too long only for whole numbers
            peak = np.abs(halves[:, self._unscaled]).max(initial=0) / 2
        return bool(peak < 2**_FLOAT32_BITS)

    def _with_gaps_and_extremes(self, readings: Readings) -> Ints:
        require(not np.isinf(readings).any(), "a reading is infinite. Use NaN for a missing one.")
        scaled = np.floor(readings.astype(np.float32) * self._factors + 0.5)
        if self._unscaled.any():
            long = self._unscaled & (np.abs(scaled) >= 2**_FLOAT32_BITS)
            scaled = np.where(long, np.rint(readings), scaled)
        return np.where(np.isnan(scaled), MISSING, scaled.clip(-LIMIT, LIMIT)).astype(np.int32)


def as_readings(features: Sequence[Feature], table: Any, window: int = 1) -> Readings:
    """Rows for a model, from an array or lists, or by column name from a data frame or a dict."""
    names = tuple(feature.name for feature in features)
    if hasattr(table, "isna"):
        table = _from_pandas(table, names)
    if isinstance(table, Mapping) or (hasattr(table, "columns") and names != numbered(len(names))):
        table = _pick_columns(table, features)
    width = len(features) * window
    try:
        cells = np.asarray(table)
    except ValueError as error:
        raise McutrainError(f"the model takes rows of {width} inputs; these differ.") from error
    if cells.size == width:
        cells = cells.reshape(1, width)
    elif cells.ndim == 0 or math.prod(cells.shape[1:]) != width:
        raise McutrainError(f"the model takes rows of {width} inputs, not shape {cells.shape}.")
    cells = cells.reshape(len(cells), width)
    if cells.dtype.kind in "fiub":
        return cells  # whole numbers become floats a batch at a time
    return np.column_stack(
        [_column(features[i % len(features)], cells[:, i]) for i in range(width)]
    )


def _from_pandas(table: Any, names: Sequence[str]) -> Any:
    """A frame or series without pandas's NA, which is no float. One row of a frame has names."""
    if table.isna().to_numpy().any() and table.to_numpy().dtype == object:
        table = table.astype(object).where(table.notna(), np.nan)
    is_row = table.ndim == 1 and any(name in table.index for name in names)
    return table.to_dict() if is_row else table


def _pick_columns(table: Any, features: Sequence[Feature]) -> Readings:
    keys = {str(key): key for key in getattr(table, "columns", table)}
    for feature in features:
        if feature.name not in keys:
            raise McutrainError(f"the model needs a column named {quoted(feature.name)}.")
    columns = [_column(each, np.atleast_1d(table[keys[each.name]])) for each in features]
    require(len({len(column) for column in columns}) == 1, "the columns differ in length.")
    return np.stack(columns).T


def _column(feature: Feature, cells: NDArray[Any]) -> Readings:
    if not feature.categories:
        try:
            return cells.astype(np.float64, copy=False)
        except (TypeError, ValueError) as error:
            raise McutrainError(f"column {quoted(feature.name)} must hold numbers.") from error
    # These are how None, NaN and pandas's NA print.
    codes = dict.fromkeys(("None", "nan", "<NA>"), math.nan)
    codes.update((category, code) for code, category in enumerate(feature.categories))
    texts, positions = np.unique(cells.astype(str), return_inverse=True)
    for text in texts:
        if text not in codes:
            raise McutrainError(f"column {quoted(feature.name)} has no category {quoted(text)}.")
    return np.array([codes[text] for text in texts], np.float64)[positions]
