"""The numbers that a forecast is made from: 16-bit differences, newest levels and categories."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mcutrain.model.columns import Feature
from mcutrain.program.fixedpoint import rescale
from mcutrain.program.operations import Combine, Constant, Floats, Ints, Rescale, Value
from mcutrain.program.operations.vectors import joined, part
from mcutrain.quantise.levels import robust_peak

TOP = 2**15 - 1
HEADROOM = 8  # wider spans clip less, and resolve less


@dataclass(frozen=True, eq=False)
class Spans:
    """For each column: its median level, and the robust peak of its swings and of its steps."""

    centre: Ints
    swing: Floats
    step: Floats

    @classmethod
    def of(cls, windows: Ints, following: Ints) -> "Spans":
        """From (rows, window, columns) readings, and the (rows, columns) that follow them."""
        newest = windows[:, -1].astype(np.int64)
        centre = np.median(newest, axis=0).astype(np.int64)
        steps = np.concatenate([following - newest, np.diff(windows[:1], axis=1)[0]])
        swing, step = (
            np.array([robust_peak(column) for column in each.T])
            for each in (newest - centre, steps)
        )
        return cls(centre, swing, step)


@dataclass(frozen=True, eq=False)
class Terms:
    """Each target gives its whole window. The other columns give their newest `others` readings,
    or only the newest if they are categories. Without `level`, a target gives only differences,
    so that its forecast is the same at any height."""

    features: Sequence[Feature]
    targets: Sequence[int]
    spans: Spans
    level: bool = True
    others: int = 0

    def lower(self, window: Value) -> Value:
        """The terms for a window of readings."""
        places = np.arange(window.size).reshape(-1, len(self.features))
        others = [i for i in range(len(self.features)) if self.others and i not in self.targets]
        numbers = [column for column in others if not self.features[column].categories]
        parts = [
            *self._differences(window, places, list(self.targets), TOP),
            # A step that another column never took in training must not throw the forecast.
            *self._differences(window, places[-self.others :], numbers, TOP // 4),
        ]
        levels = [*self.targets, *numbers] if self.level or len(places) == 1 else numbers
        if levels:
            newest, spans = part(window, places[-1, levels]), self.spans
            parts.append(_narrowed(newest, spans.swing[levels], spans.centre[levels]))
        for column in sorted(set(others) - set(numbers)):
            # A level of 0 is an unknown category.
            codes = Constant(np.arange(len(self.features[column].categories)) + 1)
            found = Combine("equal", codes, part(window, places[-1:, column]))
            parts.append(Rescale(found, 0, 1, multiplier=TOP // HEADROOM))
        return joined(parts)

    def _differences(
        self, window: Value, places: Ints, columns: list[int], top: int
    ) -> list[Value]:
        if len(places) < 2 or not columns:
            return []
        later, earlier = (
            part(window, each[:, columns].ravel()) for each in (places[1:], places[:-1])
        )
        return [_narrowed(Combine("subtract", later, earlier), self.spans.step[columns], 0, top)]


def _narrowed(value: Value, size: Floats, centre: Ints | int, top: int = TOP) -> Value:
    """A power of two costs a device no multiplication."""
    scale = 2.0 ** np.floor(np.log2(TOP / (HEADROOM / 2 * size)).clip(None, 0) + 1e-9)
    return rescale(value, scale, -top, top, offset=centre)
