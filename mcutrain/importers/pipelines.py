"""A fitted scikit-learn estimator or pipeline as a traced model."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from mcutrain.errors import McutrainError, needs_extra
from mcutrain.importers.forests import TREE_STEPS
from mcutrain.importers.tensors import (
    KNOWN_FUNCTIONS,
    Entry,
    Tensor,
    UnsupportedError,
)
from mcutrain.importers.traced import TracedModel, as_labels, brief

_LINKED = ("PoissonRegressor", "GammaRegressor", "TweedieRegressor")
_ONE_AGAINST_ONE = ("SVC", "NuSVC")


def trace_pipeline(pipeline: Any) -> TracedModel:
    """The model that a fitted estimator or pipeline is."""
    name = f"the {type(pipeline).__name__}"
    if not isinstance(pipeline, BaseEstimator) or not (
        is_classifier(pipeline) or is_regressor(pipeline)
    ):
        raise McutrainError(f"{name} is not a scikit-learn classifier or regressor.")
    try:
        check_is_fitted(pipeline)
    except NotFittedError as error:
        raise McutrainError(f"{name} is not fitted. Call its fit method first.") from error
    if not hasattr(pipeline, "n_features_in_"):
        raise McutrainError(f"{name} does not say how many inputs it takes.")
    size, names = pipeline.n_features_in_, tuple(getattr(pipeline, "feature_names_in_", ()))
    outputs = _through(pipeline, Tensor.after(Entry((size,))))
    run = partial(_predict, pipeline, names)
    if is_regressor(pipeline):
        return TracedModel(name, "scikit-learn", outputs, (size,), run, "regress", (), names)
    classes = as_labels(pipeline.classes_)
    return TracedModel(
        name,
        "scikit-learn",
        outputs,
        (size,),
        run,
        "classify",
        classes,
        names,
        _has_softmax(pipeline),
    )


def _has_softmax(step: Any) -> bool:
    """Whether a classifier's `predict_proba` is the softmax of its sums, or the logistic of one."""
    if hasattr(step, "steps"):
        return _has_softmax(step.steps[-1][1])
    if hasattr(step, "best_estimator_"):
        return _has_softmax(step.best_estimator_)
    name, is_binary = type(step).__name__, len(step.classes_) == 2
    if name == "SGDClassifier":
        return is_binary and step.loss == "log_loss"
    if name.startswith("LogisticRegression"):
        scheme = getattr(step, "multi_class", None)  # an option of older releases
        if is_binary:
            return scheme != "multinomial"
        return scheme != "ovr" and step.solver != "liblinear"
    return name in ("MLPClassifier", "LinearDiscriminantAnalysis")


def _predict(pipeline: Any, names: tuple[str, ...], table: NDArray[Any]) -> NDArray[Any]:
    if names:
        with needs_extra("sklearn"):
            import pandas

        table = pandas.DataFrame(table, columns=names).infer_objects()
    try:
        return np.asarray(pipeline.predict(table))
    except ValueError as error:
        raise McutrainError(f"the pipeline refuses these rows: {brief(error)}.") from error


def _through(step: Any, tensor: Tensor) -> Tensor:
    """The tensor after a step, which is matched by its exact class: a subclass may do anything."""
    if step is None or (isinstance(step, str) and step == "passthrough"):
        return tensor
    name, own = type(step).__name__, type(step).__module__.startswith("sklearn.")
    try:
        if own and name in _STEPS:
            return _STEPS[name](step, tensor)
        if own and hasattr(step, "best_estimator_"):
            return _through(step.best_estimator_, tensor)
        if own and hasattr(step, "get_support"):
            return tensor.moved(lambda array: array[step.get_support()])
        if own and hasattr(step, "coef_") and hasattr(step, "intercept_") and name not in _LINKED:
            return _linear(step, tensor)
        raise UnsupportedError("it is no MLP, linear model, forest, scaler or PCA. Try ONNX")
    except UnsupportedError as error:
        raise McutrainError(f"the step {name} cannot be imported: {error}.") from error


def _pipeline(pipeline: Any, tensor: Tensor) -> Tensor:
    for _, step in pipeline.steps:
        tensor = _through(step, tensor)
    return tensor


def _columns(transformer: Any, tensor: Tensor) -> Tensor:
    parts = []
    for name, step, _ in transformer.transformers_:
        # The public list keeps the columns as they were asked for: names, masks or callables.
        columns = transformer._transformer_to_input_indices[name]
        if len(columns) and not (isinstance(step, str) and step == "drop"):
            part = _through(step, tensor.moved(partial(np.take, indices=columns)))
            parts.append(part.scaled((transformer.transformer_weights or {}).get(name, 1.0)))
    return Tensor.joined(parts)


def _function(step: Any, tensor: Tensor) -> Tensor:
    if step.func is not None:
        raise UnsupportedError("it runs Python code")
    return tensor


def _divided(tensor: Tensor, centre: Any, scale: Any) -> Tensor:
    centred = tensor if centre is None else tensor.scaled(shift=-centre)
    return centred if scale is None else centred.scaled(1 / scale)


def _clipped(step: Any, tensor: Tensor, low: float, high: float) -> Tensor:
    is_clipped = getattr(step, "clip", False)
    return tensor.activated(lambda values: values.clip(low, high)) if is_clipped else tensor


def _imputer(step: Any, tensor: Tensor) -> Tensor:
    if step.add_indicator or any(isinstance(fill, str) for fill in step.statistics_):
        raise UnsupportedError("it fills text, or adds indicator columns")
    if not (isinstance(step.missing_values, float) and np.isnan(step.missing_values)):
        raise UnsupportedError("only NaN can stand for a missing value")
    fills = step.statistics_.astype(np.float64)
    kept = ~np.isnan(fills)
    return tensor.moved(lambda array: array[kept]).filled(fills[kept])


def _one_hot(step: Any, tensor: Tensor) -> Tensor:
    if step.min_frequency or step.max_categories:
        raise UnsupportedError("it groups rare categories")
    parts = []
    for place, labels in enumerate(step.categories_):
        ones = tensor.moved(partial(np.take, indices=[place])).one_hot(labels.tolist())
        dropped = None if step.drop_idx_ is None else step.drop_idx_[place]
        parts.append(ones if dropped is None else ones.moved(partial(np.delete, obj=dropped)))
    return Tensor.joined(parts)


def _projection(step: Any, tensor: Tensor) -> Tensor:
    projected = _divided(tensor, getattr(step, "mean_", None), None).weighted(step.components_)
    if getattr(step, "whiten", False):
        spread = np.sqrt(step.explained_variance_)
        return projected.scaled(1 / spread.clip(np.finfo(spread.dtype).eps))
    return projected


def _linear(step: Any, tensor: Tensor) -> Tensor:
    if type(step).__name__ in _ONE_AGAINST_ONE and len(step.classes_) > 2:
        raise UnsupportedError("it votes on each pair of classes. Use LinearSVC")
    if not (is_classifier(step) or is_regressor(step)) or type(step).__name__.startswith("PLS"):
        raise UnsupportedError("it is not a plain linear model")
    weights = step.coef_.toarray() if hasattr(step.coef_, "toarray") else step.coef_
    return tensor.weighted(weights, step.intercept_)


def _mlp(step: Any, tensor: Tensor) -> Tensor:
    if step.out_activation_ == "exp" or (
        step.out_activation_ == "logistic" and step.n_outputs_ > 1
    ):
        raise UnsupportedError("it has a Poisson loss, or several labels for each row")
    for number, (weights, bias) in enumerate(zip(step.coefs_, step.intercepts_, strict=True)):
        if number and step.activation != "identity":
            tensor = tensor.activated(KNOWN_FUNCTIONS[step.activation])
        tensor = tensor.weighted(weights.T, bias)
    return tensor


def _scaled_target(step: Any, tensor: Tensor) -> Tensor:
    answers = _through(step.regressor_, tensor)
    scaling = _through(step.transformer_, Tensor.after(Entry(answers.shape)))
    if not isinstance(scaling.source, Entry):
        raise UnsupportedError("its transformer is not a scaler")
    return _divided(answers, scaling.shift, scaling.gain)


_STEPS: dict[str, Callable[[Any, Tensor], Tensor]] = {
    "Pipeline": _pipeline,
    "ColumnTransformer": _columns,
    "FunctionTransformer": _function,
    "TransformedTargetRegressor": _scaled_target,
    "StandardScaler": lambda s, x: _divided(x, s.mean_ if s.with_mean else None, s.scale_),
    "RobustScaler": lambda s, x: _divided(x, s.center_, s.scale_),
    "MaxAbsScaler": lambda s, x: _clipped(s, _divided(x, None, s.scale_), -1, 1),
    "MinMaxScaler": lambda s, x: _clipped(s, x.scaled(s.scale_, s.min_), *s.feature_range),
    "SimpleImputer": _imputer,
    "OneHotEncoder": _one_hot,
    "PCA": _projection,
    "IncrementalPCA": _projection,
    "TruncatedSVD": _projection,
    "MLPClassifier": _mlp,
    "MLPRegressor": _mlp,
    **TREE_STEPS,
}
