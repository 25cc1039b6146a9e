"""The forms of those parts of a model's `training` and `scores` that mcutrain reads back.

Both only describe, so one that is malformed is set aside, and the model still opens.
"""

import math
from dataclasses import replace
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from mcutrain.errors import McutrainError
from mcutrain.model.model import Label, Model
from mcutrain.program.operations.value import require

_Count = Annotated[int, Meta(ge=0, le=2**53)]
_Size = Annotated[int, Meta(ge=1, le=2**31)]
_Share = Annotated[float, Meta(ge=0, le=1)]
_Amount = Annotated[float, Meta(ge=0, le=1e100)]


class _Curve(Struct):
    steps: list[_Count] = []
    training: list[_Amount | None] = []
    validation: list[_Amount | None] = []

    def __post_init__(self) -> None:
        lengths = {len(self.training), len(self.validation)}
        require(lengths <= {0, len(self.steps)}, "a curve has an error for each step.")


class _Framing(Struct, forbid_unknown_fields=True):
    light: bool
    fill: _Share


class _Map(Struct):
    shape: tuple[_Size, _Size]
    hits: list[_Count]
    gaps: list[_Amount]
    labels: list[_Count] | None = None


class _Point(Struct):
    score: _Amount
    chosen: bool
    measured: bool
    flash_bytes: _Amount
    cycles: _Amount | None


class _Search(Struct):
    board: str
    metric: str
    tried: _Count
    budget: dict[str, _Amount | None]
    front: list[_Point]


class _Options(Struct):
    noise: _Amount = 0.0


class _Training(Struct):
    """Here and below, a default only says that a member may be absent."""

    model: str = ""
    data: str = ""
    shape: str = ""
    rows: _Count = 0
    rules: list[str] = []
    patterns: list[Annotated[str, Meta(pattern=r"\A[01]+\Z")]] | msgspec.UnsetType = msgspec.UNSET
    options: _Options | msgspec.UnsetType = msgspec.UNSET
    curve: _Curve | msgspec.UnsetType = msgspec.UNSET
    framing: _Framing | msgspec.UnsetType = msgspec.UNSET
    map: _Map | msgspec.UnsetType = msgspec.UNSET
    search: _Search | msgspec.UnsetType = msgspec.UNSET


class _Step(Struct):
    target: str
    step: _Size
    rmse: _Amount
    last_value_rmse: _Amount
    linear_rmse: _Amount = 0.0


class _NoiseLevel(Struct):
    flipped: _Share
    exact: _Share
    nearest: _Share


_SCORES: dict[str, Any] = {
    **dict.fromkeys(("accuracy", "float_accuracy", "rejected", "flagged"), _Share),
    **dict.fromkeys(("baseline", "rmse", "float_rmse", "linear_rmse", "noisy_rmse"), _Amount),
    "topographic_error": _Share,
    "scored_on": str,
    "summary": list[str],
    "classes": list[Label],
    "recall": list[_Share | None],
    "confusion": list[list[_Count]],
    "target_rmse": dict[str, _Amount],
    "steps": list[_Step],
    "recall_under_noise": list[_NoiseLevel],
}
_COMPANIONS = {
    "accuracy": {"baseline"},
    "baseline": {"scored_on"},
    "float_accuracy": {"accuracy"},
    "confusion": {"accuracy", "classes", "recall", "rejected"},
    "steps": {"baseline"},
}


def without_malformed_records(model: Model) -> Model:
    """The model, with `training` or `scores` emptied if a reader could stumble on it."""
    for member, check in (("training", _check_training), ("scores", _check_scores)):
        try:
            check(model)
        except (msgspec.ValidationError, McutrainError):
            # Weights that hold training rows must stay off a report, whatever else is lost.
            kept = {key: it for key, it in getattr(model, member).items() if key == "holds_rows"}
            emptied: dict[str, Any] = {member: kept}
            model = replace(model, **emptied)
    return model


def _check_training(model: Model) -> None:
    training = msgspec.convert(model.training, _Training)
    if training.patterns is not msgspec.UNSET:
        lengths = set(map(len, training.patterns))
        require(lengths == {len(model.features)}, "a pattern has a digit for each input.")
    if isinstance(grid := training.map, _Map):
        lists = [
            grid.hits,
            grid.gaps,
            *([grid.labels] if "labels" in model.training["map"] else []),
        ]
        sizes = {len(each or ()) for each in lists} | {math.prod(grid.shape)}
        sizes |= {layer.size for layer in model.program.layers[-1:]}
        require(len(sizes) == 1 and any(grid.hits), "a map has a figure for each unit.")
        require(max(grid.labels or [-1]) < len(model.classes), "a unit's label is a class.")
    else:
        require(training.model != "som", "a map is described.")


def _check_scores(model: Model) -> None:
    scores = model.scores
    for key in scores.keys() & _SCORES.keys():
        msgspec.convert(scores[key], _SCORES[key])
        require(_COMPANIONS.get(key, set()) <= scores.keys(), "a score comes with others.")
    require("baseline" not in scores or {"accuracy", "rmse"} & scores.keys(), "it has a score.")
    require("stored" not in scores or "patterns" in model.training, "it has patterns.")
    if "confusion" in scores:
        lists = [scores["classes"], scores["recall"], scores["confusion"], *scores["confusion"]]
        require(len(set(map(len, lists))) == 1 and lists[0], "each class has a row and a column.")
    for key in scores.keys() & {"rmse", "last_value_rmse", "linear_rmse"}:
        require(all(key in step for step in scores.get("steps", ())), "each step has each score.")
