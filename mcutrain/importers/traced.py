"""What an importer knows about a model before it sees any data."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.importers.tensors import Entry, Tensor, log_odds
from mcutrain.model.model import Label, Task
from mcutrain.nn.branches import Indices
from mcutrain.nn.graph import Graph


@dataclass(frozen=True, eq=False)
class TracedModel:
    """`outputs` traces the model up to its softmax, or else to its end.

    `task` is None where the model does not say, and `classes` is empty where it has no labels.
    `shape` is that of one sample, and `names` names its columns if the model does.

    `run` is the original itself, and owes nothing to the trace. It takes a table with a column for
    each input, and gives a label or a row of outputs for each sample.

    `has_softmax` says that the original's probabilities are the softmax of `outputs`, or the
    logistic of a single one. With `replaces_outputs`, firmware already reads the original's
    outputs, so that any probabilities must stand in the place of the scores, and not beside them.
    """

    name: str
    kind: str
    outputs: Tensor
    shape: tuple[int, ...]
    run: Callable[[NDArray[Any]], NDArray[Any]]
    task: Task | None = None
    classes: tuple[Label, ...] = ()
    names: tuple[str, ...] = ()
    has_softmax: bool = False
    replaces_outputs: bool = False

    @cached_property
    def scores(self) -> Tensor:
        """A classifier's outputs before any final softmax or logistics."""
        outputs = self.outputs.flat()
        return outputs if self.has_softmax else log_odds(outputs) or outputs

    @property
    def has_probabilities(self) -> bool:
        """Whether a classifier ends in a softmax or in logistics."""
        return self.has_softmax or log_odds(self.outputs) is not None

    @property
    def has_several_logistics(self) -> bool:
        """Whether each class has a probability of its own, whatever those of the others are."""
        return self.has_probabilities and not self.has_softmax and self.scores.size > 1

    @cached_property
    def _input_views(self) -> list[Tensor]:
        views = (node for node in Graph(self.outputs).nodes if isinstance(node, Tensor))
        return [view for view in views if isinstance(view.source, Entry)]

    @property
    def entry(self) -> Entry:
        """The model's inputs."""
        entry = self._input_views[0].source
        assert isinstance(entry, Entry)
        return entry

    @property
    def first(self) -> Tensor:
        """What the first layer takes. Of several first layers, one on an image counts."""
        return max(self._input_views, key=lambda view: len(view.shape) == 3)

    @property
    def used(self) -> Indices:
        """The inputs that a device must be given. A named one that is ignored is left out."""
        if not self.names:
            return np.arange(self.entry.size)
        index = np.concatenate([view.index.ravel() for view in self._input_views])
        texts = [column for column, _ in self.entry.labels]
        return np.unique(np.array([*index[index < self.entry.size], *texts], np.intp))


def brief(error: Exception) -> str:
    """Another library's complaint, on one short line."""
    return " ".join(str(error).split())[:120].rstrip(".") or type(error).__name__


def as_labels(labels: Iterable[Any]) -> tuple[Label, ...]:
    """Another library's class labels as mcutrain's. Whole numbers stay numbers."""
    plain = [label.item() if isinstance(label, np.generic) else label for label in labels]
    return tuple(
        int(label) if isinstance(label, int | float) and label % 1 == 0 else str(label)
        for label in plain
    )
