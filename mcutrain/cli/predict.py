"""`simulate` and `evaluate`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import click

import mcutrain
from mcutrain.cli.console import json_option, print_json
from mcutrain.cli.scores import print_scores
from mcutrain.files import refuse_overwriting, write_file
from mcutrain.model.records import Scores
from mcutrain.workflows.predict import BelowMarkError


@click.command("simulate", epilog="Example: mcutrain simulate digits.json digits5x7")
@click.argument("model")
@click.argument("data")
@click.option("-o", "--output", metavar="FILE", help="Write the CSV to a file.")
@click.option("--raw", is_flag=True, help="Add the integers that the device outputs.")
@click.option("--beyond", default=0, metavar="N", help="Forecast N more rows past the end.")
@json_option
def simulate_command(
    model: str, data: str, output: str | None, raw: bool, beyond: int, as_json: bool
) -> None:
    """Print, as CSV, what a device running MODEL would answer for each row of DATA.

    DATA is a file, a built-in set, or - for standard input. Its columns are matched by name, and
    it needs no target. A model of small images also takes one drawn in lines of # and dots.
    A forecast's prediction is of the row after the one that it stands in.
    """
    if output:
        refuse_overwriting(output, model, data)
    result = mcutrain.simulate(model, data, beyond)
    if raw:
        outputs = {f"output {index}": column for index, column in enumerate(result.outputs.T)}
        result = replace(result, columns={**result.columns, **outputs})
    _print_notes(result.notes)
    if output:
        write_file(output, result.to_csv())
    if as_json:
        print_json({name: column.tolist() for name, column in result.columns.items()})
    elif not output:
        click.echo(result.to_csv().encode(), nl=False)


@click.command("evaluate", epilog="Example: mcutrain evaluate digits.json digits5x7")
@click.argument("model")
@click.argument("data")
@click.option("--min-accuracy", type=float, metavar="X", help="Exit 1 below this share, as 0.95.")
@click.option("--max-rmse", type=float, metavar="X", help="Exit 1 above this RMSE.")
@json_option
def evaluate_command(model: str, data: str, as_json: bool, **marks: float | None) -> None:
    """Score the integer MODEL on every row of DATA, beside a trivial baseline.

    Rows that the model was trained on flatter it. A built-in set gives its test rows.
    """
    try:
        _print_evaluation(mcutrain.evaluate(model, data, **marks), as_json)
    except BelowMarkError as error:
        _print_evaluation(error.scores, as_json)
        raise


def _print_evaluation(scores: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(scores)
    else:
        _print_notes(scores.get("notes", ()))
        print_scores(Scores.from_json(scores))


def _print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        click.echo(note, err=True)
