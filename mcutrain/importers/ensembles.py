"""The trees of a model that was trained elsewhere, as the last node of its trace."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from mcutrain.importers.tensors import Entry, Tensor, UnsupportedError
from mcutrain.nn.graph import MAX_WEIGHTS, Shape, Unary
from mcutrain.program.operations import Floats
from mcutrain.quantise.trees import Tree

MAX_NODES = MAX_WEIGHTS
Sums = Literal["odds", "shares", "quantities"]


@dataclass(frozen=True, eq=False)
class Ensemble(Unary):
    """`bias` plus a leaf of each tree. The `sums` are log odds, shares of a vote, or quantities.

    The original compares its inputs as `dtype`. If it `takes_gaps`, each split says where a
    missing one goes. With `scales_in_dtype`, a scaler before it rounds each step to that type too.
    """

    trees: Sequence[Tree]
    bias: Floats
    sums: Sums
    dtype: type[np.floating] = np.float32
    takes_gaps: bool = True
    scales_in_dtype: bool = False

    @cached_property
    def shape(self) -> Shape:
        return (len(self.bias),)

    @property
    def inputs(self) -> Tensor:
        """What the trees' columns are."""
        assert isinstance(self.source, Tensor)
        return self.source

    def checked(self) -> Tensor:
        """The results, if a device can give them exactly."""
        if not isinstance(self.inputs.source, Entry) or self.inputs.gain.min() <= 0:
            raise UnsupportedError("only scalers, imputers and encoders can come before trees")
        nodes = sum(len(tree.columns) for tree in self.trees)
        if nodes > MAX_NODES:
            raise UnsupportedError(f"it has {nodes:,} nodes, and the limit is {MAX_NODES:,}")
        if not self.trees:
            raise ValueError("it has no tree")
        for tree in self.trees:
            columns, children = tree.columns[tree.is_split], tree.children[tree.is_split].ravel()
            if len(np.unique(children)) < len(children) or children.min(initial=1) < 1:
                raise ValueError("its nodes do not form trees")
            if ((columns < 0) | (columns >= self.inputs.size)).any():
                raise ValueError("a split reads an input that is not there")
            numbers = np.append(tree.values, self.bias)
            if np.isnan(tree.thresholds[tree.is_split]).any() or not np.isfinite(numbers).all():
                raise ValueError("a threshold or a leaf is NaN or infinite")
        return Tensor.after(self)
