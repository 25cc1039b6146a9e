"""`plot` and `report`."""

from dataclasses import asdict
from typing import Any

import click

import mcutrain
from mcutrain.cli.build import format_option, optimize_option
from mcutrain.cli.console import json_option, print_json, progress_bar
from mcutrain.reporting.catalogue import FIGURES

_data_option = click.option("--data", metavar="DATA", help="Rows to score, and to show some of.")
_board_option = click.option("--board", metavar="BOARD", help="Show memory and cycles on this.")
_training_rows_option = click.option(
    "--show-training-rows", is_flag=True, help="Allow the rows that a pnn, map or memory stores."
)


@click.command(
    "plot",
    epilog="Example: mcutrain plot digits.json confusion misread --data digits5x7 -o errors.png",
    help="Draw figures of a model into one PNG or SVG file.\n\n"
    f"Without a FIGURE, it draws all that fit the model. They are: {', '.join(FIGURES)}.",
)
@click.argument("model")
@click.argument(
    "figures",
    nargs=-1,
    type=click.Choice(list(FIGURES), case_sensitive=False),
    metavar="[FIGURE]...",
)
@click.option("-o", "--output", required=True, metavar="FILE", help="A .png or .svg file.")
@_data_option
@_board_option
@_training_rows_option
@format_option
@optimize_option
@json_option
def plot_command(
    model: str, figures: tuple[str, ...], output: str, as_json: bool, **options: Any
) -> None:
    drawn = mcutrain.plot(model, output, *figures, **options)
    if as_json:
        print_json({"path": output, "figures": drawn})
    else:
        click.echo(f"Wrote {output}: {', '.join(drawn)}")


@click.command(
    "report",
    epilog="Example: mcutrain report digits.json --data digits5x7 --board pico -o digits.html",
)
@click.argument("model")
@click.option("-o", "--output", required=True, metavar="PAGE.html", help="The page to write.")
@_data_option
@_board_option
@click.option("--port", metavar="PORT", help="Verify the flashed board here, not an emulator.")
@click.option(
    "--emulate/--no-emulate", default=None, help="Verify in the emulator [yes, with --board]."
)
@click.option(
    "--playground/--no-playground",
    default=True,
    help="Run the model in the page, which then holds its weights [yes].",
)
@_training_rows_option
@format_option
@optimize_option
@json_option
def report_command(as_json: bool, **options: Any) -> None:
    """Write one self-contained page: the figures that fit the model, and a playground.

    With --board it also builds and verifies the firmware, and exits with 1 on a mismatch.
    """
    with progress_bar() as progress:
        page = mcutrain.report(progress=progress, **options)
    if as_json:
        print_json(asdict(page))
    else:
        shown = (*page.figures, "playground") if page.playground else page.figures
        click.echo(f"Wrote {page.path}: {', '.join(shown)}")
        for line in (*page.notes, page.verification):
            if line is not None:
                click.echo(line)
    if page.verification is not None and not page.verification:
        raise SystemExit(1)
