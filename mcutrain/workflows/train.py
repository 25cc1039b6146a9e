"""The front door: data and options go in, and a scored integer model comes out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Unpack

from mcutrain.data.dataset import Dataset
from mcutrain.data.images.framing import framing_of
from mcutrain.data.pinning import pinned
from mcutrain.data.readers import is_sound
from mcutrain.data.splits import Split
from mcutrain.errors import McutrainError
from mcutrain.families import catalogue as families
from mcutrain.families.auto import Auto
from mcutrain.families.family import Family, Fit
from mcutrain.families.mlp.family import Mlp
from mcutrain.families.mlp.growing import SHAPE_OPTIONS
from mcutrain.families.room import fit_within
from mcutrain.families.series import family as series
from mcutrain.families.sound.family import Sound
from mcutrain.families.source import Source
from mcutrain.files import PathLike, file_name
from mcutrain.metrics.quantities import linear_rmse
from mcutrain.metrics.scores import with_float_score
from mcutrain.metrics.shortfall import shortfall
from mcutrain.model.model import Model
from mcutrain.model.modelfile import check_destination
from mcutrain.model.raw_inputs import with_codes_masked
from mcutrain.model.records import Scores
from mcutrain.options import Rule
from mcutrain.progress import Progress, silent
from mcutrain.targets.boards import BoardLike, find_board
from mcutrain.threads import one_thread
from mcutrain.toolchain.image import Image
from mcutrain.workflows.config import with_config, with_origin
from mcutrain.workflows.keywords import TrainOptions, spelled_out
from mcutrain.workflows.memory import Memory, in_bytes

_SEED = Rule("", int, many=False, choices=(), low=0, high=2**32 - 1)


@dataclass(frozen=True)
class Trained:
    """A model, the rows on each side of its split, and sentences on what was decided."""

    model: Model
    split: Split
    notes: tuple[str, ...]


@spelled_out
def train(
    data: Any,
    y: Any = None,
    *,
    board: BoardLike | None = None,
    output: PathLike | None = None,
    progress: Progress = silent,
    **options: Unpack[TrainOptions],
) -> Model:
    """Train a model on a file, a folder, a built-in set, a data frame, or `X` and `y`.

    It is saved to `output`, if that is given. `model.scores` comes from test rows that chose
    nothing; `test` may be a pair `(X, y)`. With a `board`, the model is one that fits its memory.
    """
    return run_training(data, y, board=board, output=output, progress=progress, **options).model


@one_thread()
def run_training(
    data: Any,
    y: Any = None,
    *,
    output: PathLike | None = None,
    progress: Progress = silent,
    builder: Callable[[Model], Image] | None = None,
    **options: Any,
) -> Trained:
    """`train`, giving the test rows and the notes too. An option that is None is left out.

    A caller that gives its `builder` finds out for itself if the board is too small after all.
    """
    given, pins = with_config(data, options)
    source, theirs = Source.of(data, y, given)
    model = theirs.pop("model", None) or (Sound.name if is_sound(data) else "mlp")
    trainer = theirs.pop("trainer", "backprop")
    seed = checked_seed(theirs.pop("seed", 0))
    board = theirs.get("board")
    memory = _memory(theirs, builder)
    if output is not None:
        check_destination(output, data, source.test, options.get("config"), board)
    if model != Sound.name:
        source, theirs = series.with_implied_window(source, families.choose(model, trainer), theirs)
    family = configure(model, trainer, theirs)
    rows = pinned(family.prepare(source, seed), pins)
    fitted = _fit_in(memory, family, rows.train, seed, progress)
    scored = replace(fitted.model, scores=_scores(family, fitted, rows))
    scored = replace(scored, scores=replace(scored.scores, shortfall=shortfall(scored, rows)))
    # The path of a board file may be private.
    limits = {"board": board if board == memory.core else None, "max_flash": memory.max_flash}
    scored = with_origin(scored, data, source, rows, given | theirs | limits)
    if output is not None:
        scored.save(output)
    return Trained(scored, rows, rows.train.notes + fitted.notes)


@one_thread()
def fit_model(
    dataset: Dataset,
    model: str = "mlp",
    trainer: str = "backprop",
    seed: int = 0,
    progress: Progress = silent,
    **options: Any,
) -> Model:
    """An unscored model that has learnt from every row of `dataset`."""
    memory = _memory(options)
    return _fit_in(memory, configure(model, trainer, options), dataset, seed, progress).model


def checked_seed(seed: object) -> int:
    """A seed that NumPy takes."""
    checked = _SEED.parse("seed", seed)
    assert isinstance(checked, int)
    return checked


def configure(model: str, trainer: str, options: dict[str, Any]) -> Family:
    """The family asked for, with its checked options."""
    given = {name: value for name, value in options.items() if value is not None}
    family = families.choose(model, trainer)
    if "window" in given:
        return series.Windowed.around(family, given)
    configured = family.parse(given)
    if isinstance(configured, Mlp) and len(configured.bits) == 1:
        return replace(configured, chooses=tuple(it for it in SHAPE_OPTIONS if it not in given))
    return configured


def _memory(options: dict[str, Any], builder: Callable[[Model], Image] | None = None) -> Memory:
    """The limits among the options, which are taken out of them."""
    board, size = options.pop("board", None), options.pop("max_flash", None)
    most = None if size is None else in_bytes("--max-flash", size)
    return Memory(None if board is None else find_board(board), most, builder)


def _fit_in(memory: Memory, family: Family, dataset: Dataset, seed: int, progress: Progress) -> Fit:
    """A family that chooses its size is given less room until its model fits."""

    fit = partial(fit_family, dataset=dataset, seed=seed, progress=progress)
    if isinstance(family, Auto):
        family = replace(family, limits=memory)
    if memory.flash_bytes is None:
        return fit(family)
    fitted, price = fit_within(memory, family, fit)
    if not price.fits and (memory.builder is None or memory.max_flash is not None):
        raise memory.refusal(fitted.model)
    return fitted


def fit_family(family: Family, dataset: Dataset, seed: int, progress: Progress) -> Fit:
    """The family's model, with its record and its columns' codes."""
    if dataset.task == "classify" and len(dataset.classes) < 2:
        raise McutrainError(f"{dataset.name} has only one class. Name the labels with --target.")
    fitted = family.fit(dataset, seed, progress)
    own, settings = fitted.model.training, family.settings()
    training = replace(
        own,
        model=own.model or settings.model,
        trainer=settings.trainer,
        options={**(settings.options or {}), **(own.options or {})},
        data=file_name(dataset.name),
        rows=len(dataset) if own.rows is None else own.rows,
        seed=int(seed),
        notes=list(fitted.notes),
        framing=framing_of(dataset) if dataset.image else None,
        # Weights are private unless their family says that they are not.
        holds_rows=True if own.holds_rows is None else own.holds_rows,
    )
    model = replace(fitted.model, training=training, schema=dataset.schema)
    return replace(fitted, model=with_codes_masked(model))


def _scores(family: Family, fitted: Fit, rows: Split) -> Scores:
    scores = family.score(fitted.model, rows)
    if scores.target_rmse and _is_table(rows.train):
        scores = replace(scores, linear_rmse=linear_rmse(rows.train, rows.test))
    if fitted.unquantised is None or rows.test.answers is None or scores.rejected:
        return scores
    return with_float_score(scores, fitted.model, rows.test, fitted.unquantised(rows.test.readings))


def _is_table(rows: Dataset) -> bool:
    """Whether each row is one reading of each feature, and not part of a series or a picture."""
    return type(rows) is Dataset and not rows.image and rows.readings.shape[1] == len(rows.features)
