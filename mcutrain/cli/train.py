"""The `train` command, and the options and summary that `deploy` shares with it."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any, TypeVar

import click

from mcutrain.cli.console import json_option, print_json, print_table, progress_bar
from mcutrain.cli.scores import print_model_scores
from mcutrain.cli.sections import FamilyOption, TrainingCommand
from mcutrain.data.summary import schema_lines
from mcutrain.errors import counted
from mcutrain.families.catalogue import TRAINERS, model_names
from mcutrain.families.source import TASKS
from mcutrain.model.description import shape_line
from mcutrain.model.records import Comparison
from mcutrain.options import flag
from mcutrain.workflows.keywords import COMMON_HELP, Use, family_help, family_options
from mcutrain.workflows.train import Trained, run_training

_Command = TypeVar("_Command", bound=Callable[..., Any])


def _common(name: str, **settings: Any) -> Callable[[_Command], _Command]:
    """None has a default here, so that a `--config` file can supply it."""
    return click.option(flag(name), help=COMMON_HELP[name], **settings)


_COLUMNS = (
    _common("features", metavar="COL,..."),
    _common("ignore", metavar="COL,..."),
    _common("missing", metavar="CODE,..."),
    _common("group", metavar="COL"),
)
_SOURCE = (
    _common("target", metavar="COL"),
    _common("task", type=click.Choice(TASKS, case_sensitive=False)),
    _common("test", metavar="FILE"),
    *_COLUMNS,
    _common("classes", metavar="A,B,..."),
    _common("config", metavar="FILE"),
)
_FAMILY = (
    _common("size", metavar="WxH"),
    _common("model", type=click.Choice(model_names(), case_sensitive=False), metavar="NAME"),
    _common("max_flash", metavar="BYTES"),
    _common("trainer", type=click.Choice(TRAINERS, case_sensitive=False)),
    _common("seed", type=int, metavar="N"),
)


def column_options(command: _Command) -> _Command:
    """Add `--features`, `--ignore`, `--missing` and `--group`."""
    return _with_options(command, *_COLUMNS)


def source_options(command: _Command) -> _Command:
    """Add `--target`, `--task`, `--test` and the options about columns."""
    return _with_options(command, *_SOURCE)


def train_options(command: _Command) -> _Command:
    """Add the keyword options of `run_training`: the common ones, then every family's."""
    families = map(_family_option, family_options().values())
    return _with_options(command, *_SOURCE, *_FAMILY, *families)


def _with_options(command: _Command, *options: Callable[[Any], Any]) -> _Command:
    for add in reversed(options):
        command = add(command)
    return command


def _family_option(uses: list[Use]) -> Callable[[_Command], _Command]:
    """One flag for all the families that have the option. The chosen family parses its text."""
    first, field, rule = uses[0]
    package = first.__module__.split(".")[2]
    option = partial(click.option, cls=FamilyOption, package=package, help=family_help(uses))
    if rule.kind is bool and not field.default:
        return option(flag(field.name), is_flag=True, default=None)
    if rule.kind is bool:
        both = f"{flag(field.name)}/{flag('no_' + field.name)}"
        return option(both, default=None)
    choices = dict.fromkeys(str(choice) for _, _, each in uses for choice in each.choices)
    metavar = "|".join(choices) or {int: "N", float: "X"}.get(rule.kind, "TEXT")
    return option(flag(field.name), metavar=f"{metavar},..." if rule.many else metavar)


def training_fields(trained: Trained) -> dict[str, Any]:
    """What `--json` says about a training run."""
    model = trained.model
    return {
        **model.scores,
        "task": model.task,
        "weights": model.program.weight_count,
        "training_rows": len(trained.split.train),
        "schema": asdict(model.schema),
        "notes": trained.notes,
        **({"comparison": model.training.comparison} if model.training.comparison else {}),
    }


def print_comparison(comparison: Comparison, figures: str) -> None:
    """The models among which validation chose."""
    classes, board = comparison.metric == "accuracy", comparison.board
    costs = f", with {figures} on {board}" if board else ""
    click.echo(
        f"Compared by the loss on {counted(comparison.validation_rows, 'validation row')}{costs}:"
    )
    header = ["Model", "Accuracy" if classes else "RMSE", "Loss"]
    rows = []
    for rival in comparison.rivals:
        cells = [rival.model, format(rival.score, ".1%" if classes else ".4g"), f"{rival.loss:.3g}"]
        if board:
            cells += [f"{rival.flash_bytes:,}", f"{rival.cycles:,}"]
        rows.append([*cells, "chosen" if rival.chosen else "" if rival.fits else "over budget"])
    print_table([*header, *(("Flash", "Cycles") if board else ()), ""], rows)


def print_training(trained: Trained) -> None:
    """What was decided, the model, and its scores."""
    for line in (*schema_lines(trained.model), *trained.notes):
        click.echo(line)
    if comparison := trained.model.training.comparison:
        print_comparison(comparison, "estimates for their own code")
    by_hand = trained.model.training.rows == 0
    unit = "clip" if trained.model.schema.sound_rate else "row"
    made = "Set by hand" if by_hand else f"Trained on {counted(len(trained.split.train), unit)}"
    click.echo(f"{made}: {shape_line(trained.model)}.")
    print_model_scores(trained.model)


@click.command(
    "train", TrainingCommand, epilog="Example: mcutrain train digits5x7 --hidden 16 -o digits.json"
)
@click.argument("data")
@click.option("-o", "--output", required=True, metavar="MODEL", help="The model file to write.")
@click.option("--board", metavar="BOARD", help="Choose a model that fits this board's memory.")
@train_options
@json_option
def train_command(as_json: bool, **options: Any) -> None:
    """Train a model on DATA: a table, a log, a folder of recordings, sounds or pictures, or a
    built-in set. It is scored on rows that played no part in training.

    Most jobs need only -o. Defaults are in square brackets, and names in round brackets are the
    kinds of model that take an option.
    """
    with progress_bar() as progress:
        trained = run_training(progress=progress, **options)
    if as_json:
        print_json({**training_fields(trained), "model": options["output"]})
    else:
        print_training(trained)
        click.echo(f"Wrote {options['output']}")
