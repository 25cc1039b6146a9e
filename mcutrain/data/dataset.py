"""The rows that a model learns from or is scored on."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.model.columns import Feature, Readings
from mcutrain.model.model import Label, Task
from mcutrain.model.schema import Schema

Rows = NDArray[np.intp]
"""Positions of rows in a data set."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """`readings` has a row per sample, in sensor units: a category is its code, NaN is missing.

    `answers` holds indices into `classes`, shape (rows,), or else the values of `targets`, shape
    (rows, targets). None of them is missing, but unlabelled data has no `answers` at all. Data
    for the tasks "cluster" and "recall" has classes only if it came with labels.

    `times` is in seconds. Rows with one number in `recordings` were recorded together. `image` is
    (height, width, channels), and `files` has each row's picture. `test` holds rows that the
    source itself sets aside for scoring. `notes` are sentences for the user, on what was decided.
    Rows with one number in `groups` stay on one side of every split. Rows `in_order` drift, as a
    log's do. `schema` says how the source was read. `numbers` counts a later file's rows from 1, as
    a user does, who finds `source_rows` of them.
    """

    name: str
    features: tuple[Feature, ...]
    readings: Readings
    task: Task
    targets: tuple[str, ...] = ()
    classes: tuple[Label, ...] = ()
    answers: NDArray[Any] | None = None
    times: NDArray[np.float64] | None = None
    recordings: NDArray[np.intp] | None = None
    image: tuple[int, ...] = ()
    files: tuple[str, ...] = ()
    test: "Dataset | None" = None
    notes: tuple[str, ...] = ()
    groups: NDArray[np.intp] | None = None
    in_order: bool = False
    numbers: Rows | None = None
    source_rows: int = 0
    schema: Schema = field(default_factory=Schema)

    def __len__(self) -> int:
        return len(self.readings)

    def take(self, rows: Rows | NDArray[np.bool_] | slice) -> "Dataset":
        """Some of the rows, with the same features and classes, and no `test`."""
        return replace(
            self,
            readings=self.readings[rows],
            answers=None if self.answers is None else self.answers[rows],
            times=None if self.times is None else self.times[rows],
            recordings=None if self.recordings is None else self.recordings[rows],
            groups=None if self.groups is None else self.groups[rows],
            numbers=None if self.numbers is None else self.numbers[rows],
            files=tuple(np.array(self.files, object)[rows]) if self.files else (),
            test=None,
        )


def spread(count: int, most: int) -> Rows:
    """Up to `most` of the positions below `count`, evenly apart."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)
