"""The figures at the top of the page, each with what it rests on."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from mcutrain.device.comparison import Verification
from mcutrain.errors import counted
from mcutrain.model.model import Model
from mcutrain.model.records import Scores
from mcutrain.reporting.chart import size_in_words
from mcutrain.reporting.subject import Subject
from mcutrain.toolchain.image import Image

_FEW_ROWS = 100  # with fewer, an accuracy may be ten points off
_Z_95 = 1.96


@dataclass(frozen=True)
class Tile:
    """`caution` is a reason not to trust the figure, and `share` is how full a memory is."""

    name: str
    figure: str
    details: tuple[str, ...]
    caution: str = ""
    share: float | None = None
    is_score: bool = False


def tiles_of(subject: Subject, verdict: Verification | None) -> list[Tile]:
    """The scores, on the rows given if they have answers, and then what the model costs."""
    tiles = [replace(tile, is_score=True) for tile in _score_tiles(subject)]
    tiles.append(_size_tile(subject.model))
    if isinstance(image := subject.firmware, Image):
        board = image.board
        tiles.append(_memory_tile("Flash", image.flash_bytes, board.flash_bytes, board.title))
        tiles.append(_memory_tile("RAM", image.ram_bytes, board.ram_bytes, board.title))
    if verdict is not None and verdict.cycles:
        name, cycles = "Cycles per run", verdict.cycles
        if verdict.cycles_per_push:
            name, cycles = "Cycles per push", verdict.cycles_per_push
        details = [f"on {verdict.ran_on}"]
        if verdict.worst_push_cycles:
            details.append(f"The worst takes {verdict.worst_push_cycles:,}.")
        tiles.append(Tile(name, f"{cycles:,.0f}", tuple(details)))
    return tiles


def _score_tiles(subject: Subject) -> Iterator[Tile]:
    scores, basis = subject.scores, _basis(subject)
    source = subject.data_name if subject.data_scores else "training's test"
    if scores.flagged is not None:
        unit = "decisions" if subject.model.schema.sound_rate else "readings"
        yield Tile("Alarms", f"{scores.flagged:.2%}", (f"of the {unit} in {source}",))
    if events := scores.events:
        mistakes = f"{events.missed:,} missed, {events.wrong:,} wrong, {events.false:,} false"
        yield Tile(
            "Events found", f"{events.found:,} of {events.expected:,}", (f"in {source}", mistakes)
        )
    if scores.accuracy is not None:
        details = [*basis, f"The commonest class alone gives {scores.baseline:.1%}."]
        if scores.float_accuracy is not None:
            details.append(f"Before quantising: {scores.float_accuracy:.1%}.")
        caution = _flattery(subject) or _doubt(scores)
        yield Tile("Accuracy", f"{scores.accuracy:.1%}", tuple(details), caution)
    elif scores.rmse is not None:
        details = [*basis, _rmse_baseline(scores)]
        if scores.linear_rmse is not None:
            details.append(f"A linear model gives {scores.linear_rmse:.4g}.")
        if scores.float_rmse is not None:
            details.append(f"Before quantising: {scores.float_rmse:.4g}.")
        yield Tile("Error (RMSE)", f"{scores.rmse:.4g}", tuple(details), _flattery(subject))
    elif scores.topographic_error is not None:
        meaning = "The share of rows whose two best units lie apart."
        yield Tile("Topographic error", f"{scores.topographic_error:.1%}", (*basis, meaning))
    elif scores.stored is not None:
        given = len(subject.model.training.patterns or ())
        yield Tile("Patterns stored", f"{scores.stored:,}", (f"of {given:,}",))


def _basis(subject: Subject) -> list[str]:
    """The rows that the scores rest on, with their number even where training did not say it."""
    scores = subject.scores
    basis = f"on {scores.scored_on or 'the test rows'}"
    if scores.rows is not None and f"{scores.rows:,} " not in basis:
        basis += f" ({counted(scores.rows, 'row')})"
    if subject.rows is not None and not subject.data_scores:
        return [basis, "This is training's score, as the data given has no answers."]
    return [basis]


def _flattery(subject: Subject) -> str:
    """Training's own score, where a better one may come from rows that the model learnt."""
    own, given = subject.model.scores, subject.data_scores
    if not subject.may_be_training_rows:
        return ""
    if own.accuracy is not None and given.accuracy is not None and given.accuracy > own.accuracy:
        return f"Training's own test gave {own.accuracy:.1%}."
    if own.rmse is not None and given.rmse is not None and given.rmse < own.rmse:
        return f"Training's own test gave {own.rmse:.4g}."
    return ""


def _doubt(scores: Scores) -> str:
    """The low end of Wilson's 95% interval, where there are few rows."""
    rows, accuracy = scores.rows, scores.accuracy
    if not rows or rows >= _FEW_ROWS or not accuracy:
        return ""
    weight = _Z_95**2 / rows
    reach = math.sqrt(weight * accuracy * (1 - accuracy) + weight**2 / 4)
    least = (accuracy + weight / 2 - reach) / (1 + weight)
    return f"With only {rows}, the true accuracy may be as low as {least:.0%}."


def _rmse_baseline(scores: Scores) -> str:
    if scores.noisy_rmse is not None:
        return f"The noisy images have {scores.noisy_rmse:.4g}."
    guess = "The mean" if scores.steps is None else "The last value"
    return f"{guess} alone gives {scores.baseline:.4g}."


def _size_tile(model: Model) -> Tile:
    program = model.program
    ends = counted(program.input.size, "input"), counted(program.output.size, "output")
    if program.trees and not program.layers:
        trees = sum(len(each.roots) for each in program.trees)
        splits = sum(len(each.columns) for each in program.trees)
        return Tile("Trees", f"{trees:,}", (f"with {counted(splits, 'split')} in all", *ends))
    return Tile("Weights", f"{program.weight_count:,}", ends)


def _memory_tile(name: str, used: int, room: int | None, board: str) -> Tile:
    if not room:
        return Tile(name, size_in_words(used), (f"on {board}",))
    details = (f"of {size_in_words(room)} on {board}",)
    return Tile(name, size_in_words(used), details, share=used / room)
