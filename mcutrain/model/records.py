"""How a model was made, and how well it does: the typed records in `training` and `scores`.

A record's fields are its whole schema. mcutrain reads them as attributes, and a file is checked
against their annotations. Like SciPy's `OptimizeResult`, a record is also the dict of its JSON, so
`model.scores["accuracy"]` and `json.dumps(model.scores)` work.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from types import UnionType
from typing import Annotated, Any, Self, get_args, get_origin, get_type_hints

import msgspec
from msgspec import Meta

from mcutrain.errors import McutrainError
from mcutrain.program.graph import Program
from mcutrain.program.operations.value import require

Count = Annotated[int, Meta(ge=0, le=2**53)]
Size = Annotated[int, Meta(ge=1, le=2**31)]
Share = Annotated[float, Meta(ge=0, le=1)]
Amount = Annotated[float, Meta(ge=0, le=1e100)]
Pattern = Annotated[str, Meta(pattern=r"\A[01]+\Z")]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Record(dict[str, Any]):
    """An optional field that is None has no key.

    `details` are further keys, for users alone: mcutrain saves them and never reads them.
    """

    details: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for each in fields(self):
            value = getattr(self, each.name)
            is_absent = value is None and each.default is None
            if each.name != "details" and not is_absent:
                self[each.name] = value
        self.update(self.details)

    @classmethod
    def from_json(cls, members: object) -> Self:
        """The record that a file holds. A malformed one raises a `McutrainError`."""
        hints = get_type_hints(cls, include_extras=True)
        del hints["details"]
        try:
            given = msgspec.convert(members, dict[str, Any])
            known = {name: _read(hints[name], it) for name, it in given.items() if name in hints}
            details = {name: it for name, it in given.items() if name not in hints}
            return cls(**known, details=details)
        except (msgspec.ValidationError, TypeError) as error:
            raise McutrainError(f"a record is malformed: {error}.") from error


def _read(hint: Any, value: Any) -> Any:
    """`value` as the annotated type. msgspec cannot make a record, which is a dict."""
    is_optional = get_origin(hint) is UnionType and value is not None
    kind = get_args(hint)[0] if is_optional else hint
    if _is_record(kind):
        return kind.from_json(value)
    if get_origin(kind) is list and _is_record(item := get_args(kind)[0]):
        return [item.from_json(each) for each in msgspec.convert(value, list)]
    return msgspec.convert(value, hint)


def _is_record(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, Record)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Curve(Record):
    """The error at each check of a run: a share of the rows, or an RMSE."""

    steps: list[Count]
    training: list[Amount]
    validation: list[Amount] = field(default_factory=list)

    def __post_init__(self) -> None:
        lengths = {len(self.training), len(self.validation)}
        require(lengths <= {0, len(self.steps)}, "a curve has an error for each step.")
        super().__post_init__()


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Framing(Record):
    """Whether the images' paper is `light`, and the share of a side that the ink fills.

    The defaults are those of MNIST.
    """

    light: bool = False
    fill: Share = 20 / 28


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class KohonenMap(Record):
    """For each unit: the rows that it wins, its mean distance to its neighbours, and its class."""

    shape: Annotated[list[Size], Meta(min_length=2, max_length=2)]
    hits: list[Count]
    gaps: list[Amount]
    labels: list[Count] | None = None

    def __post_init__(self) -> None:
        sizes = {len(each) for each in (self.hits, self.gaps, self.labels) if each is not None}
        require(sizes == {math.prod(self.shape)}, "a map has a figure for each unit.")
        require(any(self.hits), "some unit of a map wins a row.")
        super().__post_init__()


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SearchPoint(Record):
    """A network that a search tried. Its costs are estimates unless it was `measured`.

    A winner that the search did not breed is described in `model`.
    """

    model: str | None = None
    hidden: list[Size]
    activation: str
    bits: list[Size]
    inputs: Count
    score: Amount
    weights: Count
    flash_bytes: Count
    ram_bytes: Count
    cycles: Count
    measured: bool
    fits: bool
    default: bool
    chosen: bool


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Search(Record):
    """What a search was asked for, and the `front` of its best trade-offs."""

    board: str
    format: str
    optimize: str
    budget: dict[str, Count | None]
    interrupted: bool
    metric: str
    validation_rows: Count
    timed: bool
    tried: Count
    ignored: list[str]
    front: list[SearchPoint]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Rival(Record):
    """A model in a comparison: its accuracy or RMSE, its loss, and estimates for its own code."""

    model: str
    score: Amount
    loss: Amount
    flash_bytes: Count
    cycles: Count
    fits: bool
    chosen: bool


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparison(Record):
    """The models among which validation chose. Their costs mean something only with a `board`."""

    metric: str
    validation_rows: Count
    board: str | None = None
    rivals: list[Rival]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Training(Record):
    """How a model was made. `model` is the family, and `rows` is 0 for weights set by hand.

    `version` is mcutrain's. `options` has each of the family's, and `config` has the keywords that
    make the same model from data with the same `data_hash`. Under `--max-flash`, speed may take
    only so much that the model's own C stays within `flash_bytes`.

    `holds_rows` says that the weights may give away a training row, which keeps them out of plots
    and reports. It becomes True if a family leaves it unsaid, or if this record is malformed.

    `shape` describes layers that do not simply follow each other. `units` counts prototypes or
    hyperplanes, `rules` are fuzzy rules in words, and `patterns` are a Hopfield network's.
    The `idle` classes of a series are no event.
    """

    model: str | None = None
    trainer: str | None = None
    version: str | None = None
    data: str | None = None
    data_hash: str | None = None
    rows: Count | None = None
    seed: Count | None = None
    options: dict[str, Any] | None = None
    config: dict[str, Any] | None = None
    notes: list[str] | None = None
    holds_rows: bool | None = None
    framing: Framing | None = None
    curve: Curve | None = None
    search: Search | None = None
    comparison: Comparison | None = None
    flash_bytes: Count | None = None
    shape: str | None = None
    units: Count | None = None
    rules: list[str] | None = None
    patterns: list[Pattern] | None = None
    map: KohonenMap | None = None
    idle: list[str | int] | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class StepScores(Record):
    """A forecast's errors for one target, so many steps ahead."""

    target: str
    step: Size
    rmse: Amount
    last_value_rmse: Amount
    linear_rmse: Amount | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class EventScores(Record):
    """Of the `expected` events of a stream, so many were `found`, `missed` and `wrong`, and so many
    came `once` and rightly. All further events are `false`.

    `delay` is the median of the readings to an event from the end of its gesture, or from the start
    of a `lasting` activity.
    """

    expected: Count
    found: Count
    once: Count
    missed: Count
    wrong: Count
    false: Count
    delay: float | None = None
    lasting: bool = False


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class NoiseLevel(Record):
    """With a share of units `flipped`: how often recall is `exact`, and the nearest is right."""

    flipped: Share
    exact: Share
    nearest: Share


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Scores(Record):
    """How well the integer model does on the rows that it was `scored_on`.

    `baseline` is the accuracy or RMSE of the trivial answer for these rows. The `float_` scores are
    those before quantising, and `summary` holds further lines to print. A model that clearly loses
    to its baseline has a `shortfall`, which says so and gives the likeliest cause.
    """

    # Classes. `recall` and `confusion` (a row for each true class) follow `classes`.
    accuracy: Share | None = None
    balanced_accuracy: Share | None = None
    float_accuracy: Share | None = None
    rejected: Share | None = None
    classes: list[str | int] | None = None
    recall: list[Share | None] | None = None
    confusion: list[list[Count]] | None = None
    events: EventScores | None = None
    # Quantities, and the images of a denoiser
    rmse: Amount | None = None
    mae: Amount | None = None
    float_rmse: Amount | None = None
    target_rmse: dict[str, Amount] | None = None
    noisy_rmse: Amount | None = None
    # Forecasts
    last_value_rmse: Amount | None = None
    linear_rmse: Amount | None = None
    steps: list[StepScores] | None = None
    flagged: Share | None = None
    # Maps and memories
    quantisation_error: Amount | None = None
    topographic_error: Share | None = None
    stored: Count | None = None
    recall_under_noise: list[NoiseLevel] | None = None
    # An import, beside its original
    agreement: Share | None = None
    difference: Amount | None = None

    baseline: Amount | None = None
    rows: Count | None = None
    scored_on: str | None = None
    summary: list[str] | None = None
    shortfall: str | None = None

    def __post_init__(self) -> None:
        if self.baseline is not None:
            require(self.accuracy is not None or self.rmse is not None, "a baseline has a score.")
            require(self.scored_on is not None, "a score says which rows it is for.")
        if self.accuracy is not None or self.steps is not None:
            require(self.baseline is not None, "a score has a baseline.")
        if self.float_accuracy is not None or self.confusion is not None:
            require(self.accuracy is not None, "classes have an accuracy.")
        if self.confusion is not None:
            sizes = {len(self.classes or ()), len(self.recall or ()), len(self.confusion)}
            sizes.update(map(len, self.confusion))
            require(len(sizes) == 1 and self.classes, "each class has a row and a column.")
        for step in self.steps or ():
            is_alike = (step.linear_rmse is None) == (self.linear_rmse is None)
            require(is_alike, "each step has each score.")
        super().__post_init__()


def read_training(members: object, program: Program, classes: int) -> Training:
    """A file's `training`. It only describes, so the model still opens if it is malformed."""
    try:
        training = Training.from_json(members)
        if training.patterns is not None:
            lengths = set(map(len, training.patterns))
            require(lengths == {program.input.size}, "a pattern has a digit for each input.")
        if training.map is not None:
            units = [layer.size for layer in program.layers[-1:]]
            require(units == [len(training.map.hits)], "a map describes the last layer.")
            require(max(training.map.labels or [-1]) < classes, "a unit's label is a class.")
    except McutrainError:
        return Training(holds_rows=True)
    return training


def read_scores(members: object, training: Training) -> Scores:
    """A file's `scores`, or none if they are malformed."""
    try:
        scores = Scores.from_json(members)
        require(scores.stored is None or training.patterns, "stored patterns are listed.")
    except McutrainError:
        return Scores()
    return scores
