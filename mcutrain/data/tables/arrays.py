"""Tables from arrays, lists, dicts and data frames."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mcutrain.data.tables.cells import to_column
from mcutrain.data.tables.grid import TEXT
from mcutrain.data.tables.table import Column, Table, check_size
from mcutrain.errors import McutrainError, counted
from mcutrain.model.columns import numbered

# These are how None, NaN and pandas's missing values print.
_MISSING_OBJECTS = ("None", "nan", "<NA>", "NaT")


def table_of(rows: Any, source: str = "the data") -> Table:
    """The columns of an array, a list of rows, a dict of columns or a data frame."""
    if has_names(rows):
        arrays = {str(key): np.atleast_1d(rows[key]) for key in getattr(rows, "columns", rows)}
    else:
        try:
            grid = np.atleast_1d(rows)
        except ValueError as error:
            raise McutrainError(f"the rows of {source} differ in length.") from error
        grid = grid.reshape(len(grid), math.prod(grid.shape[1:]))
        check_size(source, *grid.shape)
        arrays = dict(zip(numbered(grid.shape[1]), grid.T, strict=True))
    shapes = {array.shape for array in arrays.values()}
    if shapes <= {(0,)}:
        raise McutrainError(f"{source} has no rows.")
    if len(shapes) > 1 or len(shapes.pop()) > 1:
        raise McutrainError(f"the columns of {source} must have one length and different names.")
    columns = tuple(_column(name, array) for name, array in arrays.items())
    return Table(source, columns, named=has_names(rows))


def answer_columns(answers: ArrayLike, rows: int) -> tuple[Column, ...]:
    """The columns of the `y` for `rows` rows of inputs."""
    given = table_of(answers, "y")
    if len(given) != rows:
        raise McutrainError(
            f"the data has {counted(rows, 'row')} of inputs but {counted(len(given), 'answer')}."
        )
    cells = np.ravel(answers)
    if len(given.columns) == 1 and not given.named and isinstance(cells[0], str):
        given = replace(given, columns=(labels_in("1", cells),))  # "1" and "2" stay strings
    name = getattr(answers, "name", None)
    names = [f"y{column.name}" for column in given.columns]
    if len(names) == 1:
        names = [name if isinstance(name, str) else "y"]
    if given.named:
        names = [column.name for column in given.columns]
    return tuple(replace(each, name=name) for each, name in zip(given.columns, names, strict=True))


def has_names(rows: Any) -> bool:
    """Whether these are columns by name: a dict or a data frame."""
    return isinstance(rows, Mapping) or hasattr(rows, "columns")


def labels_in(name: str, array: NDArray[Any]) -> Column:
    """A text column whose labels are exactly the array's strings."""
    texts = array.astype(str)
    present = ~np.isin(texts, _MISSING_OBJECTS)
    values = np.full(len(array), np.nan)
    labels, values[present] = np.unique(texts[present], return_inverse=True)
    return Column(name, "text", values, tuple(labels.tolist()))


def _column(name: str, array: NDArray[Any]) -> Column:
    if array.dtype.kind == "M":
        return Column(name, "time", (array - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    if array.dtype.kind not in "fiub":
        texts = array.astype(TEXT)
        missing = np.isin(texts, _MISSING_OBJECTS)
        if not all(isinstance(cell, bool | np.bool_) for cell in array[~missing]):
            texts[missing] = ""
            column = to_column(name, texts, ".")
            return labels_in(name, array) if column.kind == "text" else column
        array = np.where(missing, np.nan, texts == "True")
    infinite = np.flatnonzero(np.isinf(array))
    fault = (int(infinite[0]), "infinity is not a reading.") if len(infinite) else None
    with np.errstate(invalid="ignore"):  # of a signalling NaN, which becomes a plain one
        return Column(name, "number", array.astype(np.float64, copy=False), fault=fault)
