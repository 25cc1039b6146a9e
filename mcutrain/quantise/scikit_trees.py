"""What scikit-learn has no public way to give. No other module reads its private parts."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import numpy as np

from mcutrain.errors import McutrainError
from mcutrain.program.operations import Floats
from mcutrain.quantise.trees import Tree

_NEWEST_KNOWN = "1.9"


@contextmanager
def _reading_private_parts() -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise McutrainError(
            f"cannot read the boosted trees of scikit-learn {version('scikit-learn')}. "
            f'Run `pip install "scikit-learn=={_NEWEST_KNOWN}.*"`, and fit them with that.'
        ) from error


def histogram_trees(model: Any) -> list[Tree]:
    """The trees of fitted histogram boosting, round by round."""
    with _reading_private_parts():
        return [_tree(it.nodes, at) for each in model._predictors for at, it in enumerate(each)]


def _tree(nodes: Any, output: int) -> Tree:
    children = np.column_stack([nodes["left"], nodes["right"]]).astype(np.int64)
    children[nodes["is_leaf"] == 1] = -1
    columns, goes_right = nodes["feature_idx"], nodes["missing_go_to_left"] == 0
    values = nodes["value"][:, None]
    return Tree(columns, nodes["num_threshold"], goes_right, children, values, output)


def starting_sums(model: Any) -> Floats:
    """The outputs of either kind of fitted boosting before its first tree."""
    with _reading_private_parts():
        if hasattr(model, "estimators_"):
            return np.ravel(model._raw_predict_init(np.zeros((1, model.n_features_in_))))
        return np.ravel(model._baseline_prediction)
