"""A model: an integer program, with the names and units that give its numbers meaning."""

import math
from collections.abc import Callable
from dataclasses import asdict, astuple, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from mcutrain.errors import counted, quoted
from mcutrain.files import PathLike
from mcutrain.model import columns, display, envelope
from mcutrain.model.columns import Feature
from mcutrain.model.records import Scores, Training, read_scores, read_training
from mcutrain.model.schema import Schema
from mcutrain.model.tensor import InputTensor
from mcutrain.program import listing, simulator
from mcutrain.program.graph import Program
from mcutrain.program.operations import Ints
from mcutrain.program.operations.value import checked_size, require, whole

Label = str | int
Task = Literal["classify", "regress", "cluster", "recall"]
InputKind = Literal["table", "image", "series"]
REJECTED = -1
PROBABILITY = "probability"
"""The extra with each class's probability, where the scores themselves are log odds."""
CLASS_EXTRAS = ("steady", "event")
"""A stream's extras that hold a class's index, or -1 for none."""


@dataclass(frozen=True)
class Result:
    """`size` consecutive outputs. Each, less `zero_point` and times `scale`, is a quantity."""

    name: str
    size: int = 1
    scale: float = 1.0
    zero_point: int = 0

    def __post_init__(self) -> None:
        checked_size(self.size)
        whole("a result's zero point", self.zero_point, -128, 255)
        require(isinstance(self.name, str), "names must be text.")
        require(0 < float(self.scale) < math.inf, "a result's scale must be positive.")


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What training gives and every later step takes.

    The outputs are `targets` and then `extras`. A classifier has one target, named after its label
    column, with a score for each of `classes`. A regression has one for each target column, and in
    a forecast each holds `horizon` steps. Extras have mcutrain's own names, which become C macros:
    "class" (an index or `REJECTED`; it overrides the highest score), "confidence" and so on.

    The inputs are `window` readings of `features`, oldest first. `image` is the (height, width,
    channels) of inputs that are pixels, and with `gives_image` the target is such an image too.
    `tensor` describes the inputs of an imported network, where they are no named columns.
    `schema` says how the training data was read, and so how later files are. `training` and
    `scores` only describe.
    """

    program: Program
    task: Task
    features: tuple[Feature, ...]
    targets: tuple[Result, ...]
    classes: tuple[Label, ...] = ()
    extras: tuple[Result, ...] = ()
    window: int = 1
    horizon: int = 0
    image: tuple[int, ...] = ()
    training: Training = field(default_factory=Training)
    scores: Scores = field(default_factory=Scores)
    schema: Schema = field(default_factory=Schema)
    gives_image: bool = False
    tensor: InputTensor | None = None

    def __post_init__(self) -> None:
        inputs, push = self.program.input.size, self.program.push
        require(self.task in get_args(Task), f"{self.task!r} is not a task.")
        whole("the window", self.window, 1, inputs)
        whole("the horizon", self.horizon, 0, self.program.output.size)
        require(len(self.features) * self.window == inputs, "the columns do not fit the inputs.")
        require(not push or push.parameter.size == len(self.features), "push needs each column.")
        require(not self.image or math.prod(self.image) == inputs, "the image has another size.")
        require(not self.tensor or math.prod(self.tensor.shape) == inputs, "the tensor differs.")
        require(len(self.image) in (0, 3), "an image has a height, a width and channels.")
        for side in self.image:
            whole("an image's side", side, 1, inputs)
        require(not self.horizon or (push and self.task == "regress"), "a forecast needs push.")
        steps = {target.size for target in self.targets}
        require(not self.horizon or steps == {self.horizon}, "a forecast has each step ahead.")
        sizes = [result.size for result in self.targets + self.extras]
        require(self.targets and sum(sizes) == self.program.output.size, "outputs lack names.")
        if self.gives_image:
            is_alike = self.image and self.task == "regress" and sizes[0] == inputs
            require(is_alike, "a cleaned image is as large as its input.")
        require(all(extra.name.isidentifier() for extra in self.extras), "an extra is misnamed.")
        require(all(isinstance(label, Label) for label in self.classes), "a label is not text.")
        scored = sizes[0] if self.task == "classify" else 0
        require(len(set(self.classes)) == len(self.classes) == scored, "classes lack scores.")
        is_index = all(
            extra.scale == 1 for extra in self.extras if extra.name in ("class", *CLASS_EXTRAS)
        )
        require(is_index, "the chosen class has no scale.")

    def __repr__(self) -> str:
        results = counted(len(self.targets), "target")
        if self.classes:
            results = f"{len(self.classes)} classes"
        weights = counted(self.program.weight_count, "weight")
        facts = [counted(len(self.features), "input"), results, weights]
        return f"<mcutrain.Model to {self.task}: {', '.join(facts + display.figures(self.scores))}>"

    def _repr_html_(self) -> str:
        rows: dict[str, list[str]] = {
            "Task": [self.task],
            "Family": [self.training.model or ""],
            "Inputs": display.inputs(self.features, self.image),
            "Window": [f"{self.window:,} readings"] if self.window > 1 else [],
            "Horizon": [f"{self.horizon:,} ahead"] if self.horizon else [],
            "Outputs": [quoted(result.name) for result in self.targets + self.extras],
            "Classes": [display.labels(self.classes)],
            "Layers": display.layers(self.program),
            "Weights": [f"{self.program.weight_count:,}"],
            "Score": display.score(self.scores),
        }
        return display.table(f"mcutrain model {self.hash:08x}", rows)

    @property
    def input_kind(self) -> InputKind:
        """What the model is given: rows, pictures, or readings that are pushed one at a time."""
        if self.program.push:
            return "series"
        return "image" if self.image else "table"

    @property
    def has_columns(self) -> bool:
        """Whether each feature is a column to name, and not a pixel or a tensor's element."""
        return not self.image and not (self.tensor and self.window == 1)

    @property
    def is_imported(self) -> bool:
        """Whether another library trained it."""
        return (self.training.model or "").startswith("imported")

    @property
    def sample_period(self) -> float | None:
        """The seconds between the readings of a series, or None if its data did not tell."""
        return self.schema.sample_period

    @cached_property
    def hash(self) -> int:
        """32 bits that identify the program and all that its numbers mean.

        Firmware reports them, so a stale one is noticed. What only describes is left out.
        """
        meaning = {
            "program": listing.to_json(self.program, labels=False),
            "task": self.task,
            "features": [
                (each.name, int(each.exponent), each.categories, list(map(float, each.missing)))
                for each in self.features
            ],
            "targets": [(each.name, int(each.size), float(each.scale)) for each in self.targets],
            "extras": [(each.name, int(each.size), float(each.scale)) for each in self.extras],
            "zero_points": [int(each.zero_point) for each in self.targets],
            "tensor": self.tensor and astuple(self.tensor),
            "classes": self.classes,
            "shape": [int(size) for size in (self.window, self.horizon, *self.image)],
            "sample_period": self.sample_period and float(self.sample_period),
        }
        return int(listing.digest(meaning)[:8], 16)

    @cached_property
    def layout(self) -> list[tuple[Result, int]]:
        """Each target and then each extra, with the place where it starts among the outputs."""
        results = self.targets + self.extras
        starts = np.cumsum([0, *(result.size for result in results)]).tolist()
        return list(zip(results, starts, strict=False))

    @cached_property
    def offsets(self) -> dict[Result, int]:
        """Where each extra starts. A target may equal an extra, so `layout` has the targets."""
        return dict(self.layout[len(self.targets) :])

    def _readings(self, table: Any) -> columns.Readings:
        return columns.as_readings(self.features, table, self.window)

    def encode(self, table: Any) -> Ints:
        """The raw inputs that a device takes for rows in sensor units (see `predict`)."""
        return self._encode(self._readings(table))

    def encode_readings(self, table: Any) -> Ints:
        """The raw inputs that `push` takes, for rows that each hold one reading."""
        return self._encode(columns.as_readings(self.features, table))

    def _encode(self, readings: columns.Readings) -> Ints:
        if self.tensor and self.tensor.scale:
            return self.tensor.quantise(readings)
        return columns.encode(self.features, readings)

    def run(self, table: Any) -> Ints:
        """The raw outputs that a device gives for rows in sensor units."""
        return self._in_batches(table, lambda outputs: outputs)

    def predict(self, table: Any) -> NDArray[Any]:
        """A label (None if rejected) or the target values for each row, as a device finds them.

        `table` is an array or lists in the order of `features`, or a data frame or dict, whose
        columns are matched by name. NaN is a missing reading.
        """
        return self._in_batches(table, self.decode)

    def _in_batches(self, table: Any, finish: Callable[[Ints], NDArray[Any]]) -> NDArray[Any]:
        """Beside `table`, only what `finish` makes of the raw outputs is kept for every row."""
        readings, program = self._readings(table), self.program
        results = finish(np.empty((0, program.output.size), np.int32))
        results = np.empty((len(readings), *results.shape[1:]), results.dtype)
        for batch in simulator.batches(len(readings), [program.input, program.output]):
            results[batch] = finish(simulator.run(program, self._encoder(readings[batch])))
        return results

    @cached_property
    def _encoder(self) -> Callable[[columns.Readings], Ints]:
        if self.tensor and self.tensor.scale:
            return self.tensor.quantise
        return columns.Encoder(self.features, self.program.input.size)

    def decode(self, outputs: Ints) -> NDArray[Any]:
        """The predictions that raw outputs stand for; one-dimensional if each is one number."""
        if self.task == "classify":
            return self._labels[self.class_indices(outputs)]
        sizes = [each.size for each in self.targets]
        scales = np.repeat([each.scale for each in self.targets], sizes)
        values = outputs[:, : len(scales)]
        if any(each.zero_point for each in self.targets):
            values = values - np.repeat([each.zero_point for each in self.targets], sizes)
        values = values * (scales if self.task == "regress" else 1)
        return values[:, 0] if len(scales) == 1 else values

    @cached_property
    def _labels(self) -> NDArray[Any]:
        mixed = len({type(label) for label in self.classes}) > 1
        plain = not mixed and all(extra.name != "class" for extra in self.extras)
        return np.array(self.classes) if plain else np.array([*self.classes, None], object)

    def class_indices(self, outputs: Ints) -> Ints:
        """Each row's index in `classes`, or `REJECTED`. On a tie the lowest index wins."""
        decided = self.extra("class", outputs)
        if decided is not None:
            return decided[:, 0].astype(np.int64)
        best: Ints = outputs[:, : len(self.classes)].argmax(axis=1)
        return best

    def extra(self, name: str, outputs: Ints) -> NDArray[np.float64] | None:
        """The named extra result in its own units, (rows, size), or None if there is none."""
        for extra in self.extras:
            if extra.name == name:
                start = self.offsets[extra]
                return outputs[:, start : start + extra.size] * np.float64(extra.scale)
        return None

    def save(self, path: PathLike) -> Path:
        """Write the model file, atomically."""
        return envelope.write(path, self.to_json())

    def to_json(self) -> dict[str, Any]:
        """The members of the model file."""
        return {
            "task": self.task,
            "features": [asdict(feature) for feature in self.features],
            "targets": [asdict(target) for target in self.targets],
            "classes": self.classes,
            "extras": [asdict(extra) for extra in self.extras],
            "window": self.window,
            "horizon": self.horizon,
            "image": self.image,
            "gives_image": self.gives_image,
            "tensor": self.tensor and asdict(self.tensor),
            "schema": asdict(self.schema),
            "training": dict(self.training),
            "scores": dict(self.scores),
            "program": listing.to_json(self.program),
        }

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> Self:
        """The model that a file's members describe, with its bounds proved again."""
        program = listing.from_json(document["program"])
        training = read_training(document["training"], program, len(document["classes"]))
        tensor = document["tensor"]
        if tensor is not None:
            tensor = InputTensor(**tensor | {"shape": tuple(tensor["shape"])})
        return cls(
            program=program,
            task=document["task"],
            features=tuple(
                Feature(**each | {key: tuple(each[key]) for key in ("categories", "missing")})
                for each in document["features"]
            ),
            targets=tuple(Result(**each) for each in document["targets"]),
            classes=tuple(document["classes"]),
            extras=tuple(Result(**each) for each in document["extras"]),
            window=document["window"],
            horizon=document["horizon"],
            image=tuple(document["image"]),
            gives_image=bool(document["gives_image"]),
            tensor=tensor,
            training=training,
            scores=read_scores(document["scores"], training),
            schema=Schema.from_json(document["schema"]),
        )
