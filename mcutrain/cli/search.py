"""The `search` command."""

from typing import Any

import click

import mcutrain
from mcutrain.cli.build import board_option, format_option, optimize_option
from mcutrain.cli.console import json_option, print_json, print_table, progress_bar
from mcutrain.cli.scores import print_model_scores
from mcutrain.cli.sections import TrainingCommand
from mcutrain.cli.train import print_comparison, source_options
from mcutrain.data.summary import schema_lines
from mcutrain.errors import counted, quoted
from mcutrain.families.catalogue import TRAINERS
from mcutrain.model.description import shape_line
from mcutrain.model.records import Search, SearchPoint
from mcutrain.workflows.memory import in_bytes

_MOST_NAMES = 12


def _in_bytes(context: click.Context, option: click.Parameter, text: str | None) -> int | None:
    return None if text is None else in_bytes(option.opts[0], text)


@click.command(
    "search",
    TrainingCommand,
    epilog="Example: mcutrain search digits5x7 --board pico --max-cycles 3000 -o net.json",
)
@click.argument("data")
@board_option
@click.option("-o", "--output", metavar="MODEL", help="The model file to write.")
@click.option(
    "--max-flash", metavar="BYTES", callback=_in_bytes, help="The firmware's flash, such as 16k."
)
@click.option("--max-ram", metavar="BYTES", callback=_in_bytes, help="The firmware's RAM.")
@click.option("--max-cycles", type=int, metavar="N", help="The cycles of the slowest run.")
@click.option("--max-weights", type=int, metavar="N", help="The weights, without biases.")
@format_option
@optimize_option
@source_options
@click.option(
    "--trainer",
    type=click.Choice(TRAINERS, case_sensitive=False),
    help="What finds each structure's weights [backprop].",
)
@click.option(
    "--model",
    type=click.Choice(["auto", "mlp"], case_sensitive=False),
    help="Any family, or networks only [auto].",
)
@click.option("--candidates", type=int, metavar="N", help="Structures to try [48].")
@click.option("--workers", type=int, metavar="N", help="Local processes [one for each core].")
@click.option("--cluster", metavar="ADDRESS", help="Run the trials on this Dask scheduler.")
@click.option("--seed", type=int, metavar="N", help="The same seed gives the same model [0].")
@json_option
def search_command(as_json: bool, **options: Any) -> None:
    """Find the best model for DATA that fits a board and a budget.

    Layers, widths, activations, bits and inputs evolve. Validation rows choose among them, and then
    between the best and the network, trees and RBF that `train` makes within the budget. The winner
    is built and timed in the emulator. Ctrl-C keeps the best so far.
    """
    given = {name: value for name, value in options.items() if value is not None}
    with progress_bar() as progress:
        model = mcutrain.search(progress=progress, **given)
    record, output = model.training.search, options["output"]
    assert record is not None
    chosen = next(point for point in record.front if point.chosen)
    if as_json:
        cost = {key: chosen[key] for key in record.budget}
        print_json({**model.scores, **cost, "search": record, "model": output})
        return
    for line in schema_lines(model):
        click.echo(line)
    _print_front(record)
    if model.training.comparison:
        print_comparison(model.training.comparison, "the firmware's costs")
    click.echo(f"Chosen: {shape_line(model)}.")
    if record.ignored:
        names = ", ".join(map(quoted, record.ignored[:_MOST_NAMES]))
        if len(record.ignored) > _MOST_NAMES:
            names += f" and {len(record.ignored) - _MOST_NAMES} more"
        click.echo(f"It ignores the columns {names}.")
    speed = "at most {:,} cycles in the emulator"
    if not record.timed:
        speed = "an estimated {:,} cycles as C"
    click.echo(
        f"Built for {record.board} with --format {record.format} "
        f"--optimize {record.optimize}: "
        f"{chosen.flash_bytes:,} bytes of flash, {chosen.ram_bytes:,} of RAM, "
        f"{speed.format(chosen.cycles)}."
    )
    print_model_scores(model)
    click.echo(f"Wrote {output}" if output else "Nothing was written. Add -o MODEL to keep it.")


def _print_front(record: Search) -> None:
    stopped = "Stopped early. " if record.interrupted else ""
    click.echo(
        f"{stopped}The front of {record.tried} structures, each scored on "
        f"{counted(record.validation_rows, 'validation row')} (~ marks a model not built):"
    )
    classes = record.metric == "accuracy"
    header = ("Inputs", "Hidden", "Bits", "Weights", "Flash", "RAM", "Cycles")
    print_table(
        ("Accuracy" if classes else "RMSE", *header, ""),
        (
            (format(it.score, ".1%" if classes else ".4g"), *_cells(it))
            for it in record.front
            if not it.model
        ),
    )


def _cells(point: SearchPoint) -> tuple[str, ...]:
    hidden, bits = (",".join(map(str, sizes)) for sizes in (point.hidden, point.bits))
    about = "" if point.measured else "~"
    remarks = {"chosen": point.chosen, "default": point.default, "over budget": not point.fits}
    return (
        *(str(point.inputs), f"{hidden} {point.activation}" if hidden else "none", bits),
        f"{point.weights:,}",
        *(f"{about}{cost:,}" for cost in (point.flash_bytes, point.ram_bytes, point.cycles)),
        ", ".join(remark for remark, holds in remarks.items() if holds),
    )
