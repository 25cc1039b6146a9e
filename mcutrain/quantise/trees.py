"""From any library's decision trees to the program's `Trees`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.program.operations import (
    Combine,
    Constant,
    Floats,
    Ints,
    Join,
    Take,
    Trees,
    Value,
    Where,
)

BYTE_LEVELS = 128
"""The steps between a tree's leaves at which they fit the bytes that hold its children."""


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes from the root at 0, as scikit-learn has them. A leaf's `children` are -1.

    A row goes to the first child if its column is at most the threshold. `values` has a row for
    each node, which adds to the outputs from `output` on.
    """

    columns: Ints
    thresholds: NDArray[Any]
    missing_goes_right: NDArray[np.bool_]
    children: Ints
    values: Floats
    output: int = 0

    @property
    def is_split(self) -> NDArray[np.bool_]:
        """Which nodes are no leaves."""
        return self.children[:, 0] >= 0

    def splits_in_order(self) -> Ints:
        """Depth first and the smaller side first, so that most children are near their parents."""
        children, sizes = self.children.tolist(), self.is_split.astype(int).tolist()

        def depth_first() -> list[int]:
            found, pending = [], [0] if sizes[0] else []
            while pending:
                found.append(pending.pop())
                splits = (child for child in children[found[-1]] if sizes[child])
                pending += sorted(splits, key=sizes.__getitem__, reverse=True)
            return found

        for node in reversed(depth_first()):
            sizes[node] += sum(sizes[child] for child in children[node])
        return np.array(depth_first(), np.int64)


def lower_trees(
    source: Value,
    trees: Sequence[Tree],
    bias: Floats,
    unit: float,
    gaps: NDArray[np.bool_],
    levels: int | None = None,
) -> Value:
    """The sum of `bias` and the trees, in steps of `unit`. Thresholds are on `source`'s integers.

    In a column that has `gaps`, the lowest integer stands for a missing reading. With `levels`, the
    leaves of a tree are rounded to so many steps from its lowest to its highest.
    """
    trees = sorted(trees, key=lambda tree: tree.output)
    width = trees[0].values.shape[1]
    totals, counts = np.asarray(bias) / unit, np.zeros(len(bias) // width, np.int64)
    parts, splits, leaves = [], 0, 0
    for tree in trees:
        order = tree.splits_in_order()
        if not len(order):
            totals[tree.output : tree.output + width] += tree.values[0] / unit
            continue
        children = tree.children[order]
        ends = children[~tree.is_split[children]]
        places = np.zeros(len(tree.columns), np.int64)
        places[order] = splits + np.arange(len(order))
        places[ends] = ~(leaves + np.arange(len(ends)))
        tests = tree.columns[order], tree.thresholds[order], tree.missing_goes_right[order]
        parts.append(
            ([splits], *tests, places[children], _rounded(tree.values[ends] / unit, levels))
        )
        splits, leaves = splits + len(order), leaves + len(ends)
        counts[tree.output] += 1
    if not parts:  # no tree found a split; a program's outputs still come from its inputs
        return Trees(source, [1], [0], [0], [0], [[-1, -1]], [0 * totals], np.rint(totals))

    roots, columns, thresholds, goes_right, children, values = map(
        np.concatenate, zip(*parts, strict=True)
    )
    low, high = source.bounds.low[columns], source.bounds.high[columns]
    thresholds = np.floor(thresholds).clip(np.where(gaps[columns], low, low - 1), high)
    source, columns = _with_gaps_on_top(source, columns, goes_right & gaps[columns])
    distinct, rows = np.unique(values, axis=0, return_inverse=True)
    children[children < 0] = ~rows.ravel()[~children[children < 0]]
    return Trees(source, counts, roots, columns, thresholds, children, distinct, np.rint(totals))


def _rounded(leaves: Floats, levels: int | None) -> Floats:
    highest = np.rint(leaves.max())
    step = max(np.ceil((highest - leaves.min()) / levels), 1) if levels else 1
    rounded: Floats = highest - step * np.rint((highest - leaves) / step)
    return rounded


def _with_gaps_on_top(source: Value, columns: Ints, moved: NDArray[np.bool_]) -> tuple[Value, Ints]:
    """A missing reading is below every threshold. The `moved` splits get a copy of their column in
    which it is above them, so that no split has to look for it."""
    if not moved.any():
        return source, columns
    copied = np.unique(columns[moved])
    some = Take(source, copied)
    is_missing = Combine("equal", some, Constant(some.bounds.low))
    on_top = Where(is_missing, Constant(some.bounds.high + 1), some).labelled("gaps on top")
    columns = np.where(moved, source.size + copied.searchsorted(columns), columns)
    return Join([source, on_top]), columns
