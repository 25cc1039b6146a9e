"""`report`: one HTML page about a model, which needs no other file and no network."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

import mcutrain
from mcutrain.codegen.templates import new_environment
from mcutrain.data.series.series import Series
from mcutrain.data.sound.clips import Clips
from mcutrain.device.comparison import Verification
from mcutrain.errors import UsageError
from mcutrain.files import PathLike, file_name, refuse_overwriting, write_file
from mcutrain.metrics.scores import score_line
from mcutrain.model.model import Model
from mcutrain.model.modelfile import ModelLike
from mcutrain.progress import Progress, silent
from mcutrain.reporting.catalogue import charts_of
from mcutrain.reporting.interface import column_lines, facts_of, output_lines, summary_of
from mcutrain.reporting.playground import description, scripts_of
from mcutrain.reporting.subject import Subject
from mcutrain.reporting.tiles import tiles_of
from mcutrain.targets.boards import BoardLike
from mcutrain.toolchain.image import Image

_WITHHELD = (
    "This model's weights hold training rows, so the playground and pictures of them are left out. "
    "Add --show-training-rows to include them."
)


@dataclass(frozen=True)
class Report:
    """What a page shows. `verification` is None unless one ran for this page."""

    path: Path
    figures: tuple[str, ...]
    playground: bool
    verification: Verification | None
    notes: tuple[str, ...]


def report(
    model: ModelLike,
    output: PathLike,
    *,
    data: Any = None,
    board: BoardLike | None = None,
    port: str | None = None,
    emulate: bool | None = None,
    format: str = "c",
    optimize: str = "speed",
    playground: bool = True,
    show_training_rows: bool = False,
    progress: Progress = silent,
) -> Report:
    """Write a page with every figure that fits the model, and a playground that runs its C.

    With a `board`, the firmware is built, and verified on `port` or else in the emulator, unless
    `emulate` is False. The page shows rows of `data`, and no others: if the weights themselves
    hold training rows, what would reveal them is left out unless `show_training_rows` is set.
    """
    if Path(output).suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{output}: a report's name must end in .html.")
    if board is None and (port or emulate):
        raise UsageError(f"{'--port' if port else '--emulate'} needs --board.")
    if port:
        from mcutrain.device.connection import refuse_both

        refuse_both(bool(emulate), port)
    refuse_overwriting(output, model, data, board)
    from mcutrain.reporting.drawing import inline_svg

    subject = Subject.of(model, data, board, format, optimize, show_training_rows)
    charts = charts_of(subject)
    verdict = _verify(subject, port, progress) if port or emulate is not False else None
    drawings = {}
    for done, (name, chart) in enumerate(charts.items()):
        progress("Drawing", done, len(charts))
        drawings[name] = inline_svg(chart)
    withheld = playground and subject.weights_are_private
    playable = playground and not withheld
    no_room = subject.firmware if isinstance(subject.firmware, Exception) else None
    page = _page().render(
        name="model" if isinstance(model, Model) else Path(model).stem,
        model=subject.model,
        summary=summary_of(subject.model),
        subject=subject,
        data_name=subject.rows and file_name(subject.rows.name),
        image=None if no_room else subject.firmware,
        no_room=no_room,
        verdict=verdict,
        tiles=tiles_of(subject, verdict),
        charts=charts,
        drawings=drawings,
        playground=description(subject) if playable else None,
        scripts=scripts_of(subject.model),
        facts=facts_of(subject.model),
        columns=column_lines(subject.model),
        outputs=output_lines(subject.model),
        withheld=_WITHHELD if withheld else None,
        version=mcutrain.__version__,
    )
    notes = [f"Not verified: {no_room}"] if no_room else []
    if withheld:
        notes.append(_WITHHELD)
    path = write_file(output, page.encode(errors="replace"))
    return Report(path, tuple(charts), playable, verdict, tuple(notes))


def _verify(subject: Subject, port: str | None, progress: Progress) -> Verification | None:
    model, image = subject.model, subject.firmware
    if not isinstance(image, Image):
        return None
    from mcutrain.device import connection, verification

    samples = verification.default_samples(model, emulated=port is None)
    readings = subject.rows.readings if isinstance(subject.rows, Series) else subject.samples
    rows = verification.share_of_rows(
        model, subject.rows if isinstance(subject.rows, Clips) else readings, samples
    )
    options = connection.BuildOptions(format=subject.format, optimize=subject.optimize)
    with connection.start(model, image, port, options) as device:
        return verification.verify_device(device, rows, samples, progress=progress)


def _page() -> jinja2.Template:
    environment = new_environment("mcutrain.reporting", "page", autoescape=True)
    environment.filters.update(score_line=score_line, count="{:,.0f}".format)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("page.html.j2")
