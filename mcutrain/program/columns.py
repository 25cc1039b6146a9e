"""A model's input columns, and how readings in sensor units become the device's integers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mcutrain.errors import McutrainError, quoted
from mcutrain.program.operations import LIMIT, MISSING, Ints
from mcutrain.program.operations.value import require, whole

Readings = NDArray[np.floating[Any]]
"""Shape (rows, columns), in sensor units. A category is its code, and NaN is missing."""

_FLOAT32_BITS = 24
_MAX_EXPONENT = 100  # 2^exponent must be a float32 on the device
_SAMPLED_ROWS = 100_000


@dataclass(frozen=True)
class Feature:
    """One input column. The device takes `reading * 2**exponent`, or an index in `categories`.

    `low` and `high` are the usual range in sensor units. They describe, and clamp nothing.
    """

    name: str
    exponent: int = 0
    low: float = 0.0
    high: float = 1.0
    categories: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        whole("a column's exponent", self.exponent, -_MAX_EXPONENT, _MAX_EXPONENT)
        texts = (self.name, *self.categories)
        require(all(isinstance(text, str) for text in texts), "names must be text.")
        require(-math.inf < self.low <= self.high < math.inf, "a column's range must be finite.")

    @classmethod
    def of_numbers(cls, name: str, readings: ArrayLike) -> "Feature":
        """Whole numbers pass as they are. Others keep a float32's 24 bits at their usual size,
        which leaves room for readings 64 times as large and is not upset by a wild outlier."""
        values = np.asarray(readings, np.float64)
        values = values[~np.isnan(values)]
        if not values.any():
            return cls(name, high=0.0)
        sizes = np.abs(values[values != 0])
        usual = np.quantile(sizes[:: len(sizes) // _SAMPLED_ROWS + 1], 0.98, method="lower")
        exponent = 0
        if usual > LIMIT / 2 or (values != np.floor(values)).any():
            exponent = _FLOAT32_BITS - math.frexp(usual)[1]
        exponent = max(-_MAX_EXPONENT, min(exponent, _MAX_EXPONENT))
        return cls(name, exponent, float(values.min()), float(values.max()))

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
    exponents = np.resize([feature.exponent for feature in features], readings.shape[1])
    factors = np.ldexp(1.0, exponents)
    raw = np.empty(readings.shape, np.int32)
    length = max(2**16 // readings.shape[1], 1)
    with np.errstate(over="ignore", invalid="ignore"):
        for start in range(0, len(readings), length):
            batch = readings[start : start + length]
            scaled = batch.astype(np.float32, copy=False) * factors
            scaled += 0.5
            np.floor(scaled, out=scaled)
            # NaN fails both comparisons, so one test finds every unusual batch.
            if not (scaled.min() > -(2**_FLOAT32_BITS) and scaled.max() < 2**_FLOAT32_BITS):
                scaled = _saturate(scaled, batch, exponents == 0)
            raw[start : start + length] = scaled
    return raw


def _saturate(scaled: Readings, readings: Readings, unscaled: NDArray[np.bool_]) -> Readings:
    require(not np.isinf(readings).any(), "a reading is infinite. Use NaN for a missing one.")
    if unscaled.any():
        long = unscaled & (np.abs(scaled) >= 2**_FLOAT32_BITS)
        scaled = np.where(long, np.rint(readings), scaled)
    return np.where(np.isnan(scaled), MISSING, scaled.clip(-LIMIT, LIMIT))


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
        return cells if cells.dtype.kind == "f" else cells.astype(np.float64)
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
        require(feature.name in keys, f"the model needs a column named {quoted(feature.name)}.")
    columns = [_column(each, np.atleast_1d(table[keys[each.name]])) for each in features]
    require(len({len(column) for column in columns}) == 1, "the columns differ in length.")
    return np.column_stack(columns)


def _column(feature: Feature, cells: NDArray[Any]) -> Readings:
    if not feature.categories:
        try:
            return cells.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise McutrainError(f"column {quoted(feature.name)} must hold numbers.") from error
    # These are how None, NaN and pandas's NA print.
    codes = dict.fromkeys(("None", "nan", "<NA>"), math.nan)
    codes.update((category, code) for code, category in enumerate(feature.categories))
    texts, positions = np.unique(cells.astype(str), return_inverse=True)
    for text in texts:
        require(text in codes, f"column {quoted(feature.name)} has no category {quoted(text)}.")
    return np.array([codes[text] for text in texts], np.float64)[positions]
