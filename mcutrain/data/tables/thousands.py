"""Whether `1.500` is one and a half or fifteen hundred, where no cell such as `0.5` tells."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.tables.cells import decimal_mark
from mcutrain.data.tables.table import Column
from mcutrain.errors import quoted

_SAMPLED_CELLS = 500
_EITHER_WAY = re.compile(r"\s*[-+]?[1-9]\d{0,2}([.,])\d{3}\s*")
_BARE = re.compile(r"\s*[-+]?[1-9]\d{0,2}\s*")
_FEWEST_BARE = 3  # one or two may be error codes, which a logger prints in a way of their own


def grouping_mark(cells: NDArray[Any]) -> str | None:
    """The decimal mark that a search of all of a table's cells shows, or None.

    A column with both `612` and `1.310` groups thousands: a program that printed that last zero
    of a fraction would also have printed `612.000`.
    """
    marked = (np.strings.find(cells, ".") >= 0) | (np.strings.find(cells, ",") >= 0)
    if mark := decimal_mark(_sample(cells[marked])):
        return mark
    for index in np.flatnonzero(marked.any(axis=0)):
        column, has_mark = cells[:, index], marked[:, index]
        grouped = filter(None, map(_EITHER_WAY.fullmatch, _sample(column[has_mark])))
        padded = [match for match in grouped if match[0].rstrip().endswith("0")]
        bare = set(filter(_BARE.fullmatch, _sample(column[~has_mark])))
        if padded and len(bare) >= _FEWEST_BARE:
            return "," if padded[0][1] == "." else "."
    return None


def with_doubt(column: Column, delimiter: str) -> Column:
    """The column of a table that shows no decimal mark, with a fault if its points may group
    thousands: semicolons come from countries where they do, and `612` is far from 1.716."""
    if column.kind != "number" or column.fault or column.cells is None:
        return column
    cells: NDArray[Any] = column.cells
    pointed = np.strings.find(cells, ".") >= 0
    if not pointed.any():
        return column
    bare = np.abs(column.values[~pointed])
    if (bare >= 1_000).any():
        return column
    above = np.unique(bare[bare > 10 * np.abs(column.values[pointed]).max()])
    if delimiter != ";" and len(above) < _FEWEST_BARE:
        return column
    row = int(pointed.argmax())
    complaint = (
        f"{quoted(cells[row].strip())} may have a decimal point or a thousands separator. "
        "Save the file with no thousands separators, and with commas between the columns."
    )
    return replace(column, fault=(row, complaint))


def _sample(cells: NDArray[Any]) -> list[str]:
    texts: list[str] = cells[:: len(cells) // _SAMPLED_CELLS + 1].tolist()
    return texts
