"""Sums of decision trees."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from mcutrain.program.operations.value import (
    Ints,
    Value,
    column,
    constants,
    require,
    saturated,
    within_limit,
)

_WALKS_AT_ONCE = 2**16  # pairs of a tree and a row, whose arrays then stay in the cache


@dataclass(frozen=True, eq=False)
class Packed:
    """Trees as a device holds them: a child above 0 is that many splits further on, and any other
    is a leaf's code, negated. Small trees on bytes then take four bytes a split, leaves included.

    With `steps`, a leaf lies its code times its tree's step below the tree's highest leaf, and
    `bias` includes those. With a `vote`, it adds so much to the output that its code names.
    Otherwise its code is a row of `leaves`.
    """

    children: Ints
    bias: Ints
    steps: Ints | None = None
    vote: int | None = None
    leaves: Ints | None = None


class Trees(Value):
    """`bias`, plus the leaf that the source reaches in each tree.

    Split i goes on to `children[i, 0]` if `source[columns[i]] <= thresholds[i]`, and otherwise to
    `children[i, 1]`. A child is a later split of its tree, or `~k` for row k of `leaves`. A tree's
    splits run from its entry in `roots` up to the next tree's.

    Leaves of several numbers add to all the outputs. Leaves of one number add to one: the first
    `counts[0]` trees to the first output, and so on.
    """

    def __init__(
        self,
        source: Value,
        counts: ArrayLike,
        roots: ArrayLike,
        columns: ArrayLike,
        thresholds: ArrayLike,
        children: ArrayLike,
        leaves: ArrayLike,
        bias: ArrayLike,
    ) -> None:
        saturated(source)
        self.source = source
        self.columns = constants("columns", columns, 0, source.size - 1)
        self.thresholds = constants("thresholds", thresholds)
        self.leaves = constants("leaves", leaves, dimensions=2)
        splits, self.width = len(self.columns), self.leaves.shape[1]
        self.children = constants("children", children, -len(self.leaves), splits - 1, 2)
        self.roots = constants("roots", roots, 0, splits - 1)
        self.counts = constants("counts", counts, 0, len(self.roots))
        self.bias = constants("bias", bias)
        self._check_shapes()
        super().__init__(*self._prove())

    def _check_shapes(self) -> None:
        """Every walk ends, since each step goes forwards within its tree."""
        splits = len(self.columns)
        is_whole = len(self.thresholds) == splits and self.children.shape == (splits, 2)
        require(is_whole, "a split has a column, a threshold and two children.")
        sizes = np.diff(self.roots, append=splits)
        require(self.roots[0] == 0 and sizes.min() > 0, "the trees must follow one another.")
        require(self.counts.sum() == len(self.roots), "the counts must add up to the trees.")
        require(min(self.width, len(self.counts)) == 1, "a leaf adds to one output or to all.")
        require(len(self.bias) == self.width * len(self.counts), "each output has a bias.")
        self._tree_of = np.arange(len(self.roots)).repeat(sizes)
        parents, sides = np.nonzero(self.children >= 0)
        inner = self.children[parents, sides]
        is_onward = (inner > parents) & (self._tree_of[inner] == self._tree_of[parents])
        require(is_onward.all(), "a child must be a later split of its tree.")

    def _prove(self) -> tuple[Ints, Ints]:
        lowest, highest = self._extremes
        # These bound every partial sum, and the distance between any two leaves of a tree.
        reach = self._sums(np.maximum(highest, 0) - np.minimum(lowest, 0)).ravel()
        within_limit("a sum of leaves", np.abs(self.bias) + reach)
        if self.width > 1:  # such leaves are added up in the result itself
            lowest, highest = np.minimum(lowest, 0), np.maximum(highest, 0)
        return self.bias + self._sums(lowest).ravel(), self.bias + self._sums(highest).ravel()

    @cached_property
    def _reached(self) -> tuple[Ints, Ints]:
        """For each child that is a leaf: its tree, and its row of `leaves`."""
        is_leaf = self.children < 0
        return self._tree_of[np.nonzero(is_leaf)[0]], ~self.children[is_leaf]

    def _per_tree(self, reduction: np.ufunc, numbers: Ints) -> Ints:
        """A reduction of numbers that follow `_reached`. A tree's last split has two of them."""
        firsts = np.searchsorted(self._reached[0], np.arange(len(self.roots)))
        reduced: Ints = reduction.reduceat(numbers, firsts)
        return reduced

    @cached_property
    def _extremes(self) -> tuple[Ints, Ints]:
        leaves = self.leaves[self._reached[1]]
        return self._per_tree(np.minimum, leaves), self._per_tree(np.maximum, leaves)

    def _sums(self, by_tree: Ints) -> Ints:
        """The sums over each run of `counts` trees, along the first axis."""
        runs = np.split(by_tree, np.cumsum(self.counts)[:-1])
        return np.stack([run.sum(axis=0) for run in runs])

    def compute(self, *operands: Ints) -> Ints:
        length, sums = _WALKS_AT_ONCE // len(self.roots) + 1, []
        for start in range(0, max(operands[0].shape[1], 1), length):
            leaves = self.leaves[self._walk(operands[0][:, start : start + length])]
            sums.append(self._sums(leaves).swapaxes(1, 2).reshape(self.size, leaves.shape[1]))
        return np.hstack(sums).astype(np.int32) + column(self.bias)

    def _walk(self, source: Ints) -> Ints:
        """The row of `leaves` that each tree gives each input, with shape (trees, inputs)."""
        rows, cells, children = source.shape[1], source.ravel(), self.children.ravel()
        found, starts = self.roots.repeat(rows), self.columns * rows
        walking, nodes = np.arange(len(found)), found
        row_of = np.tile(np.arange(rows), len(self.roots))
        while len(walking):
            goes_right = cells.take(starts.take(nodes) + row_of) > self.thresholds.take(nodes)
            nodes = found[walking] = children.take(2 * nodes + goes_right)
            onward = np.flatnonzero(nodes >= 0)
            walking, nodes, row_of = walking.take(onward), nodes.take(onward), row_of.take(onward)
        return ~found.reshape(len(self.roots), rows)

    @cached_property
    def depths(self) -> Ints:
        """The splits above each split."""
        depths, level = np.zeros(len(self.columns), np.int64), self.roots
        while len(level := np.unique(self.children[level][self.children[level] >= 0])):
            depths[level] = depths.max() + 1
        return depths

    @property
    def comparisons(self) -> int:
        """Those of one run, if each leaf of a tree is as likely as another."""
        lengths = self.depths[np.nonzero(self.children < 0)[0]] + 1
        return round(float((self._per_tree(np.add, lengths) / np.bincount(self._reached[0])).sum()))

    @cached_property
    def packed(self) -> Packed:
        """The most compact form that gives the same sums."""
        trees, rows = self._reached
        children = self.children - np.arange(len(self.columns))[:, None]
        is_leaf, highest = self.children < 0, self._extremes[1]
        if self.width == 1:
            below = (highest[trees] - self.leaves[rows]).ravel()
            steps = np.maximum(self._per_tree(np.gcd, below), 1)
            children[is_leaf] = -below // steps[trees]
            return Packed(children, self.bias + self._sums(highest).ravel(), steps=steps)
        vote = int(self.leaves.max())
        if np.array_equal(self.leaves, vote * np.eye(self.width, dtype=int)[self.leaves.argmax(1)]):
            children[is_leaf] = -self.leaves.argmax(axis=1)[rows]
            return Packed(children, self.bias, vote=vote)
        children[is_leaf] = -rows
        return Packed(children, self.bias, leaves=self.leaves)
