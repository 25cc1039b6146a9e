"""scikit-learn's trees, forests and boosting."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mcutrain.importers.ensembles import Ensemble, Sums
from mcutrain.importers.tensors import Tensor, UnsupportedError
from mcutrain.program.operations import Floats
from mcutrain.quantise.scikit_trees import histogram_trees, starting_sums
from mcutrain.quantise.trees import Tree


def _tree(estimator: Any, values: Floats, output: int = 0) -> Tree:
    nodes = estimator.tree_
    children = np.column_stack([nodes.children_left, nodes.children_right])
    goes_right = nodes.missing_go_to_left == 0
    return Tree(nodes.feature, nodes.threshold, goes_right, children, values, output)


def _forest(step: Any, tensor: Tensor) -> Tensor:
    members, is_classifier = getattr(step, "estimators_", [step]), hasattr(step, "classes_")
    if is_classifier and step.n_outputs_ > 1:
        raise UnsupportedError("it gives several labels for each row")
    trees = []
    for member in members:
        values = member.tree_.value.reshape(member.tree_.node_count, -1)
        totals = values.sum(axis=1, keepdims=True) if is_classifier else 1
        trees.append(_tree(member, values / totals / len(members)))
    return Ensemble(
        tensor.flat(),
        trees,
        np.zeros(trees[0].values.shape[1]),
        "shares" if is_classifier else "quantities",
        takes_gaps=step.__sklearn_tags__().input_tags.allow_nan,
    ).checked()


def _boosting(step: Any, tensor: Tensor) -> Tensor:
    if step.init not in (None, "zero"):
        raise UnsupportedError("it starts from another estimator's answers")
    gain = 2 if step.loss == "exponential" else 1  # which fits half the log odds
    trees = [
        _tree(member, member.tree_.value[:, 0] * step.learning_rate * gain, output)
        for (_, output), member in np.ndenumerate(step.estimators_)
    ]
    bias = starting_sums(step) * gain
    return Ensemble(tensor.flat(), trees, bias, _sums(step), takes_gaps=False).checked()


def _histogram_boosting(step: Any, tensor: Tensor) -> Tensor:
    if step.is_categorical_ is not None:
        raise UnsupportedError("it splits on sets of categories. Put a OneHotEncoder before it")
    if step.loss in ("poisson", "gamma"):
        raise UnsupportedError(f"it has a {step.loss} loss")
    trees, bias = histogram_trees(step), starting_sums(step)
    return Ensemble(tensor.flat(), trees, bias, _sums(step), np.float64).checked()


def _sums(boosting: Any) -> Sums:
    return "odds" if hasattr(boosting, "classes_") else "quantities"


_KINDS = {
    **dict.fromkeys(("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees"), _forest),
    "GradientBoosting": _boosting,
    "HistGradientBoosting": _histogram_boosting,
}
TREE_STEPS: dict[str, Callable[[Any, Tensor], Tensor]] = {
    kind + task: trace for kind, trace in _KINDS.items() for task in ("Classifier", "Regressor")
}
