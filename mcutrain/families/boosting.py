"""Runs of scikit-learn's histogram boosting, and the choice of their design by validation."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from mcutrain.data.dataset import Rows
from mcutrain.families.supervised import first_folds
from mcutrain.nn.graph import Matrix
from mcutrain.nn.objectives import CrossEntropy, SquaredError
from mcutrain.program.operations import Floats
from mcutrain.progress import Progress
from mcutrain.quantise.scikit_trees import histogram_trees, starting_sums
from mcutrain.quantise.trees import Tree

_L2 = 1.0  # keeps a leaf of a few sure rows from taking a huge step
_SHARE_OF_COLUMNS, _FEW_COLUMNS = 0.4, 4  # offered to each split, so that the trees differ
_UNEVEN_WEIGHTS = 0.9, 1.1
_PATIENCE = 12  # rounds: the loss of a small fold wanders for about as long
_SIZING_ROWS = 400  # held out: enough to choose a tree's size by, though not the number of trees
_TOLERANCE = 1.01  # a loss this much higher is worth it for fewer trees or leaves
_NEGLIGIBLE_LOSS = {CrossEntropy: 0.002, SquaredError: 1e-5}  # too small for a score to show
_UNSEEN_SCORE = -30.0  # the log odds of a class that has no training row


@dataclass(frozen=True)
class Design:
    """Each round adds a tree of up to so many `leaves` for each output."""

    leaves: int
    rounds: int
    rate: float
    least_rows: int


@dataclass(frozen=True, eq=False)
class Booster:
    """The library's models: one for all the `classes` that it has met, or one for each target."""

    models: list[Any]
    outputs: int
    classes: Rows | None = None

    def predict(self, inputs: Matrix) -> Matrix:
        """Log odds, or standardised answers."""
        with threadpool_limits(1, "openmp"):
            sums = np.hstack([_sums(model, inputs) for model in self.models])
        results = np.tile(self._untaught, (len(inputs), 1))
        results[:, self._places] = sums
        return results.astype(np.float32)

    @property
    def bias(self) -> Floats:
        """The outputs before any tree."""
        bias = self._untaught
        bias[self._places] = np.hstack([starting_sums(each) for each in self.models])
        return bias

    def trees(self) -> Iterator[Tree]:
        """Each tree, with the output that it adds to."""
        for first, model in enumerate(self.models):
            for tree in histogram_trees(model):
                yield replace(tree, output=int(self._places[first + tree.output]))

    @property
    def _places(self) -> Rows:
        """The outputs that have trees. Of two classes, only the second has any."""
        if self.classes is None or self.outputs == 1:
            return np.arange(self.outputs)
        return self.classes[1:] if len(self.classes) == 2 else self.classes

    @property
    def _untaught(self) -> Floats:
        outputs = np.full(self.outputs, _UNSEEN_SCORE)
        if self.classes is not None and self.outputs > 1:
            outputs[self.classes] = 0
        return outputs


def _sums(model: Any, inputs: Matrix) -> Floats:
    sums: Floats = getattr(model, "decision_function", model.predict)(inputs)
    return sums.reshape(len(inputs), -1)


@dataclass(frozen=True, eq=False)
class Boosting:
    """Rows to learn from. `inputs` are a device's integers, with NaN for a marked gap."""

    inputs: Matrix
    targets: NDArray[Any]
    objective: CrossEntropy | SquaredError
    balance: bool
    seed: int

    def can_learn(self, rows: Rows) -> bool:
        """Whether the rows hold more than one class."""
        return self.targets.ndim > 1 or bool(np.ptp(self.targets[rows]))

    def run(self, design: Design, rows: Rows, held: Rows | None = None) -> Booster:
        """Learn from `rows`. With `held` rows, stop once their loss no longer falls."""
        # It takes a second to import, which other families are not to pay.
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        settings = {
            "max_leaf_nodes": design.leaves,
            "max_iter": design.rounds,
            "learning_rate": design.rate,
            "min_samples_leaf": design.least_rows,
            "l2_regularization": _L2,
            "max_features": _SHARE_OF_COLUMNS if self.inputs.shape[1] > _FEW_COLUMNS else 1.0,
            "early_stopping": held is not None,
            "n_iter_no_change": _PATIENCE,
            "tol": _NEGLIGIBLE_LOSS[type(self.objective)] / 10,
            "random_state": self.seed,
        }

        def fitted(model: Any, targets: NDArray[Any]) -> Any:
            watched = {} if held is None else {"X_val": self.inputs[held], "y_val": targets[held]}
            inputs = self.inputs[rows]
            inputs[:, np.isnan(inputs).all(axis=0)] = 0  # the library refuses an empty column
            # In a truth table such as XOR no first split gains anything, unless the rows differ.
            uneven = np.random.default_rng(self.seed).uniform(*_UNEVEN_WEIGHTS, len(rows))
            weights = uneven if design.least_rows == 1 else None
            # One thread adds floats in one order, and small trees gain nothing from more.
            with threadpool_limits(1, "openmp"):
                return model.fit(inputs, targets[rows], sample_weight=weights, **watched)

        if isinstance(self.objective, SquaredError):
            models = [fitted(HistGradientBoostingRegressor(**settings), y) for y in self.targets.T]
            return Booster(models, len(models))
        classes = np.unique(self.targets[rows])
        if held is not None:
            known = held[np.isin(self.targets[held], classes)]
            held = known if len(known) else rows
        balance = "balanced" if self.balance else None
        model = HistGradientBoostingClassifier(**settings, class_weight=balance)
        return Booster([fitted(model, self.targets)], self.objective.outputs, classes)

    def best(
        self, designs: list[Design], folds: list[tuple[Rows, Rows]], progress: Progress
    ) -> Design:
        """The design that validates best, with the fewest rounds that do about as well as any.

        Their trees grow from one to the next, so the first that brings no gain is the last tried.
        """
        sizing = first_folds(folds, _SIZING_ROWS)
        others = folds[len(sizing) :]
        negligible, runs = _NEGLIGIBLE_LOSS[type(self.objective)], count()

        def curves(design: Design, some: list[tuple[Rows, Rows]]) -> list[Floats]:
            found = []
            for taught, held in some:
                progress("Choosing the trees", next(runs), len(designs) * len(sizing) + len(others))
                for model in self.run(design, taught, held).models:
                    losses = -model.validation_score_[1:]
                    found.append(np.pad(losses, (0, design.rounds - len(losses)), "edge"))
            return found

        best, best_curves = designs[0], curves(designs[0], sizing)
        for design in designs[1:]:
            found = curves(design, sizing)
            good = np.mean(found, axis=0).min() * _TOLERANCE + negligible
            if good >= np.mean(best_curves, axis=0).min():
                break
            best, best_curves = design, found
        losses = np.mean(best_curves + curves(best, others), axis=0)
        rounds = np.argmax(losses <= losses.min() * _TOLERANCE + negligible) + 1
        return replace(best, rounds=int(rounds))
