"""What a plot or a page is about: a model, and the rows and the board that the user gave."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.builtin import BUILT_IN
from mcutrain.data.dataset import Dataset, Rows, spread
from mcutrain.data.images.datasets import black_and_white
from mcutrain.data.images.pictures import WHITE
from mcutrain.data.matching import match
from mcutrain.data.series.series import Series, held, window_ends, windows
from mcutrain.data.sound.clips import Clips
from mcutrain.errors import McutrainError, counted
from mcutrain.files import file_name
from mcutrain.metrics import scores
from mcutrain.metrics.playback import play
from mcutrain.metrics.sound import as_streamed
from mcutrain.model.columns import Readings
from mcutrain.model.model import Model
from mcutrain.model.modelfile import ModelLike, load
from mcutrain.model.records import Scores
from mcutrain.program.operations import Ints
from mcutrain.targets.boards import Board, BoardLike, find_board
from mcutrain.toolchain.image import Image

if TYPE_CHECKING:
    from mcutrain.toolchain.room import NoRoomError

_MOST_SAMPLES = 2000
_MOST_SAMPLED_VALUES = 4_000_000  # over all the steps of a run


@dataclass(frozen=True, eq=False)
class Subject:
    """Each costly fact is found when a figure first asks for it, and then kept."""

    model: Model
    rows: Dataset | None = None
    board: Board | None = None
    format: str = "c"
    optimize: str = "speed"
    show_training_rows: bool = False

    @classmethod
    def of(
        cls,
        model: ModelLike,
        data: Any,
        board: BoardLike | None,
        format: str,
        optimize: str,
        show_training_rows: bool,
    ) -> "Subject":
        """Read what the user named."""
        loaded = _without_folders(load(model))
        found = None if board is None else find_board(board)
        rows = None if data is None else _read(loaded, data)
        return cls(loaded, rows, found, format, optimize, show_training_rows)

    @cached_property
    def sampled(self) -> Rows:
        """Some rows from all over the data; for a series, the ticks at which windows end."""
        values = sum(step.size for step in self.model.program.steps)
        most = min(_MOST_SAMPLES, _MOST_SAMPLED_VALUES // values + 1)
        if isinstance(self.rows, Series):
            ends = window_ends(self.rows.recordings, self.model.window)
            return ends[spread(len(ends), most)]
        return spread(len(self.rows or ()), most)

    @cached_property
    def samples(self) -> Readings:
        """The model's whole input, in sensor units, at each of `sampled`. Empty without data."""
        if self.rows is None or not len(self.sampled):
            return np.empty((0, self.model.program.input.size))
        if isinstance(self.rows, Clips):
            streams = (as_streamed(self.model, self.rows.samples[at]) for at in self.sampled)
            return np.array([each[-self.model.window :] for each in streams], np.float32)
        if isinstance(self.rows, Series):
            return windows(held(self.rows), self.sampled, self.model.window)
        return self.rows.readings[self.sampled]

    def examples(self, count: int) -> Readings:
        """Up to `count` of the samples."""
        return self.samples[shuffled(len(self.samples))[:count]]

    @cached_property
    def played(self) -> tuple[Ints, NDArray[np.bool_]]:
        """The outputs after each reading of a series, and whether they were ready."""
        assert isinstance(self.rows, Series)
        return play(self.model, self.rows)

    def has(self, *extras: str) -> bool:
        """Whether the model gives any of these extra results."""
        return any(extra.name in extras for extra in self.model.extras)

    @property
    def data_name(self) -> str:
        """What to call the rows given, beside a score on them."""
        name = file_name(self.rows.name) if self.rows else ""
        return f"{name} (training rows may be among them)" if self.may_be_training_rows else name

    @property
    def may_be_training_rows(self) -> bool:
        """Whether the data has the name of the file that the model was trained on."""
        name = file_name(self.rows.name) if self.rows else None
        return name == self.model.training.data and name not in (None, *BUILT_IN)

    @property
    def data_notes(self) -> list[str]:
        """What reading the data decided, without the data's folders."""
        if self.rows is None:
            return []
        return [it.replace(self.rows.name, file_name(self.rows.name)) for it in self.rows.notes]

    @cached_property
    def data_scores(self) -> Scores:
        """The scores on the rows given. Empty if there are none, or they have no answers."""
        model, rows = self.model, self.rows
        if rows is None or model.task == "recall":
            return Scores()
        name = self.data_name
        if model.gives_image:
            return scores.score(model, rows, f"{counted(len(rows), 'image')} of {name}")
        needs_no_answers = bool(model.horizon) or self.has("anomaly")
        if model.task == "cluster":
            needs_no_answers = model.training.map is not None
        if not needs_no_answers and (rows.answers is None or model.task == "cluster"):
            return Scores()
        if isinstance(rows, Series):
            return scores.score(model, rows, name)
        unit = "clip" if isinstance(rows, Clips) else "row"
        return scores.score(model, rows, f"{counted(len(rows), unit)} of {name}")

    @property
    def scores(self) -> Scores:
        """Those on the rows given, or else those that training stored."""
        return self.data_scores or self.model.scores

    @cached_property
    def firmware(self) -> "Image | NoRoomError | None":
        """The model and the harness built for the board, or why they do not fit it."""
        if self.board is None:
            return None
        from mcutrain.toolchain.build import build_to_emulate
        from mcutrain.toolchain.room import NoRoomError

        try:
            return build_to_emulate(self.model, self.board, self.format, self.optimize)
        except NoRoomError as error:
            return error

    @property
    def weights_are_private(self) -> bool:
        """Whether the weights would give away training rows that are not to be shown."""
        facts = self.model.training
        may_be_shown = self.show_training_rows or facts.data in BUILT_IN
        return bool(facts.holds_rows) and not may_be_shown

    @property
    def paper_and_ink(self) -> tuple[float, float]:
        """The readings drawn white and black: photographs as they are, and glyphs as ink."""
        low, high = black_and_white(self.model.features)
        return (high, low) if high == WHITE else (low, high if high > low else low + 1)

    @property
    def shows_photographs(self) -> bool:
        """Whether light and dark are the pictures' own, which no theme may change."""
        paper, ink = self.paper_and_ink
        return paper > ink or self.model.image[2:] == (3,)


def shuffled(count: int) -> Rows:
    """The places below `count`, always in the same order. Even steps may meet only one class."""
    return np.random.default_rng(0).permutation(count)


def _without_folders(model: Model) -> Model:
    """A model of format 1 names its --test file with its folders, which may be private."""
    scores = model.scores
    folders = re.search(r"\S*[/\\](.*[/\\])?", scores.scored_on or "")
    if folders is None:
        return model
    summary = scores.summary and [line.replace(folders[0], "") for line in scores.summary]
    scored_on = folders.string.replace(folders[0], "")
    return replace(model, scores=replace(scores, scored_on=scored_on, summary=summary))


def _read(model: Model, data: Any) -> Dataset:
    try:
        return match(model, data)
    except McutrainError:
        if model.horizon or model.input_kind != "series":
            raise
        return match(model, data, labelled=False)
