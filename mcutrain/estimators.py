"""scikit-learn estimators that predict with the integer model, exactly as a device does."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from mcutrain.data.dataset import Dataset
from mcutrain.data.sources import load_dataset
from mcutrain.errors import McutrainError, UsageError
from mcutrain.importers.traced import as_labels
from mcutrain.model.columns import Feature, numbered
from mcutrain.model.model import Model
from mcutrain.nn.objectives import probabilities
from mcutrain.program.operations import Ints
from mcutrain.workflows.train import fit_model

_NOT_ROW_BY_ROW = ("window", "horizon", "reject")


class _Estimator(BaseEstimator):  # type: ignore[misc]
    model_: Model

    def __init__(
        self,
        hidden: int | Sequence[int] | None = None,
        *,
        activation: str | None = None,
        bits: int | Sequence[int] | None = None,
        steps: int | None = None,
        weight_decay: float | None = None,
        model: str = "mlp",
        trainer: str = "backprop",
        options: dict[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.hidden, self.activation, self.bits = hidden, activation, bits
        self.steps, self.weight_decay = steps, weight_decay
        self.model, self.trainer, self.options = model, trainer, options
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _rows(self, X: Any, y: Any, **checks: Any) -> tuple[Dataset, NDArray[Any]]:
        """The inputs, without answers yet, and the checked answers."""
        answers = validate_data(self, y=y, **checks)
        table = self._checked(X, reset=True, ensure_min_samples=2)
        check_consistent_length(table, answers)
        if _has_text(table):
            return load_dataset(table, task="cluster", missing="none"), answers
        names = getattr(self, "feature_names_in_", numbered(self.n_features_in_))
        features = tuple(map(Feature.of_numbers, names, table.T))
        return Dataset("the data", features, table, "cluster"), answers

    def _checked(self, X: Any, **checks: Any) -> Any:
        checks |= {"skip_check_array": _has_text(X), "ensure_all_finite": "allow-nan"}
        return validate_data(self, X, dtype=np.float64, **checks)

    def _fit(self, dataset: Dataset) -> Self:
        options = self.get_params(deep=False)
        seed, others = options.pop("random_state"), options.pop("options") or {}
        if refused := [name for name in _NOT_ROW_BY_ROW if name in others]:
            raise UsageError(f"an estimator takes no {refused[0]}. Use mcutrain.train.")
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        self.model_ = fit_model(dataset, seed=int(seed), **options | others)
        return self

    def _outputs(self, X: Any) -> Ints:
        check_is_fitted(self, "model_")
        return self.model_.run(self._checked(X, reset=False))


def _has_text(X: Any) -> bool:
    """Whether this is a data frame with columns that are not numbers."""
    kinds = [getattr(dtype, "kind", "f") for dtype in getattr(X, "dtypes", ())]
    return hasattr(X, "columns") and any(kind not in "fiubc" for kind in kinds)


def _target_names(y: Any, count: int) -> tuple[str, ...]:
    names = list(getattr(y, "columns", [getattr(y, "name", None)]))
    if all(isinstance(name, str) for name in names):
        return tuple(names)
    return ("y",) if count == 1 else tuple(f"y{number}" for number in numbered(count))


class McuClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """A classifier for a microcontroller. After `fit`, `model_` is ready to save, emit or flash.

    The parameters are those of `mcutrain.train`, and None leaves one at its default. `options`
    holds any others. NaN is a missing reading, and a data frame may have columns of text.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Train on all the rows."""
        dataset, labels = self._rows(X, y)
        check_classification_targets(labels)
        self.classes_, answers = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise McutrainError("y has only one class.")
        classes, targets = as_labels(self.classes_), _target_names(y, 1)
        return self._fit(
            replace(dataset, task="classify", targets=targets, classes=classes, answers=answers)
        )

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's class."""
        outputs = self._outputs(X)
        return np.asarray(self.classes_[self.model_.class_indices(outputs)])

    @available_if(lambda self: self.model in ("mlp", "trees", "auto"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The softmax of the integer scores. `options={"confidence": True}` calibrates it."""
        outputs = self._outputs(X)
        scores = outputs[:, : len(self.classes_)] * self.model_.targets[0].scale
        return probabilities(np.asarray(scores, np.float64))


class McuRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """A regressor of one or several targets. Its parameters are those of `McuClassifier`."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Train on all the rows."""
        dataset, values = self._rows(X, y, multi_output=True, y_numeric=True)
        self._answer_shape = values.shape[1:]
        answers = values.reshape(len(values), -1).astype(np.float64)
        targets = _target_names(y, answers.shape[1])
        return self._fit(replace(dataset, task="regress", targets=targets, answers=answers))

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Each row's answers, in the shape of `y`."""
        outputs = self._outputs(X)
        return self.model_.decode(outputs).reshape(-1, *self._answer_shape)
