"""`plot`: figures of a model as one image file."""

from pathlib import Path
from typing import Any

from mcutrain.errors import McutrainError, UsageError, quoted
from mcutrain.files import PathLike, refuse_overwriting, write_file
from mcutrain.model.modelfile import ModelLike
from mcutrain.reporting.catalogue import FIGURES, chart_of, charts_of
from mcutrain.reporting.subject import Subject
from mcutrain.targets.boards import BoardLike


def plot(
    model: ModelLike,
    output: PathLike,
    *figures: str,
    data: Any = None,
    board: BoardLike | None = None,
    format: str = "c",
    optimize: str = "speed",
    show_training_rows: bool = False,
) -> tuple[str, ...]:
    """Draw the named figures, or all that fit, into a PNG or SVG file. Give their names.

    The only rows drawn are those of `data`, unless `show_training_rows` is set.
    """
    kind = Path(output).suffix.lower().removeprefix(".")
    if kind not in ("png", "svg"):
        raise UsageError(f"{output}: a plot's name must end in .png or .svg.")
    for name in figures:
        if name not in FIGURES:
            raise UsageError(
                f"there is no figure {quoted(name)}. Choose from {', '.join(FIGURES)}."
            )
    refuse_overwriting(output, model, data, board)
    from mcutrain.reporting.drawing import render

    subject = Subject.of(model, data, board, format, optimize, show_training_rows)
    charts = {} if figures else charts_of(subject)
    for name in figures:
        if (chart := chart_of(name, subject)) is None:
            raise McutrainError(f"the figure {quoted(name)} needs {FIGURES[name].needs}.")
        charts[name] = chart
    if not charts:
        raise McutrainError("no figure fits this model alone. Add --data or --board.")
    write_file(output, render(list(charts.values()), kind))
    return tuple(charts)
