"""The `train` command, and the options and summary that `deploy` shares with it."""

from collections.abc import Callable
from dataclasses import Field, asdict
from functools import partial
from typing import Any, TypeVar

import click

from mcutrain.cli.console import json_option, print_json, progress_bar
from mcutrain.cli.scores import print_model_scores
from mcutrain.data.summary import schema_lines
from mcutrain.families.catalogue import FAMILIES, TRAINERS, model_names
from mcutrain.families.family import Family
from mcutrain.families.source import TASKS
from mcutrain.model.description import shape_line
from mcutrain.options import Rule, flag
from mcutrain.workflows.train import Trained, run_training

_Command = TypeVar("_Command", bound=Callable[..., Any])
_Use = tuple[type[Family], Field[Any], Rule]

_COLUMNS = (
    click.option("--features", metavar="COL,...", help="Only these columns are inputs, in order."),
    click.option("--ignore", metavar="COL,...", help="These columns are no inputs."),
    click.option(
        "--missing",
        metavar="CODE,...",
        help="Cells that are missing readings, as in -200,err or depth=0. `none` infers no code.",
    ),
    click.option("--group", metavar="COL", help="Rows with one value stay on one side of a split."),
)
_SOURCE = (
    click.option(
        "--target", metavar="COL", help="The column or columns to predict [the last that varies]."
    ),
    click.option(
        "--task",
        type=click.Choice(TASKS, case_sensitive=False),
        help="Classes or a quantity [chosen from the target].",
    ),
    click.option("--test", metavar="FILE", help="Score on this file [a fifth of DATA]."),
    *_COLUMNS,
)
_FAMILY = (
    click.option(
        "--size",
        metavar="WxH",
        help="Resize images, or take a table's columns as pixels [at most 32 a side].",
    ),
    click.option(
        "--model",
        type=click.Choice(model_names(), case_sensitive=False),
        metavar="NAME",
        default="mlp",
        help=f"The family: {', '.join(model_names())} [mlp].",
    ),
    click.option(
        "--trainer",
        type=click.Choice(TRAINERS, case_sensitive=False),
        default="backprop",
        help="Gradients, or the genetic algorithm [backprop].",
    ),
    click.option("--seed", default=0, metavar="N", help="The same seed gives the same model [0]."),
)

_SECTIONS = {
    "mlp": "Networks, with the families that take each option",
    "genetic": "The genetic algorithm",
    "series": "Series",
    "classic": "Classic networks",
    "images": "Images",
}


class _FamilyOption(click.Option):
    def __init__(self, *args: Any, section: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.section = section


class TrainingCommand(click.Command):
    """A command whose help lists the families' many options in sections, after its own."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for param in self.get_params(ctx):
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx)):
                title = param.section if isinstance(param, _FamilyOption) else "Options"
                sections.setdefault(title, []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records, col_max=22)


def source_options(command: _Command) -> _Command:
    """Add `--target`, `--task`, `--test` and the options about columns."""
    for add in reversed(_SOURCE):
        command = add(command)
    return command


def train_options(command: _Command) -> _Command:
    """Add the keyword options of `run_training`: the common ones, then every family's."""
    uses: dict[str, list[_Use]] = {}
    for family in FAMILIES:
        for field, rule in family.flags():
            uses.setdefault(field.name, []).append((family, field, rule))
    for add in reversed([*_SOURCE, *_FAMILY, *map(_family_option, uses.values())]):
        command = add(command)
    return command


def _family_option(uses: list[_Use]) -> Callable[[_Command], _Command]:
    """One flag for all the families that have the option. The chosen family parses its text."""
    first, field, rule = uses[0]
    users: dict[str, list[str]] = {}
    for family, its_field, its_rule in uses:
        user = family.title().removeprefix("--model ").removeprefix("--trainer ")
        users.setdefault(_with_default(its_rule.help, its_field.default), []).append(user)
    help = " ".join(f"({', '.join(names)}) {text}" for text, names in users.items())
    section = _SECTIONS.get(first.__module__.split(".")[2], first.title())
    option = partial(click.option, cls=_FamilyOption, section=section, help=help)
    if rule.kind is bool and not field.default:
        return option(flag(field.name), is_flag=True, default=None)
    if rule.kind is bool:
        both = f"{flag(field.name)}/{flag('no_' + field.name)}"
        return option(both, default=None)
    choices = dict.fromkeys(str(choice) for _, _, each in uses for choice in each.choices)
    metavar = "|".join(choices) or {int: "N", float: "X"}.get(rule.kind, "TEXT")
    return option(flag(field.name), metavar=metavar + ",..." * rule.many)


def _with_default(help: str, value: object) -> str:
    if value is None or value == () or isinstance(value, bool):
        return help
    shown = ",".join(map(str, value)) if isinstance(value, tuple) else value
    return f"{help.removesuffix('.')} [{shown}]."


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
    }


def print_training(trained: Trained) -> None:
    """What was decided, the model, and its scores."""
    for line in (*schema_lines(trained.model), *trained.notes):
        click.echo(line)
    by_hand = trained.model.training.rows == 0
    made = "Set by hand" if by_hand else f"Trained on {len(trained.split.train):,} rows"
    click.echo(f"{made}: {shape_line(trained.model)}.")
    print_model_scores(trained.model)


@click.command(
    "train", TrainingCommand, epilog="Example: mcutrain train digits5x7 --hidden 16 -o digits.json"
)
@click.argument("data")
@click.option("-o", "--output", required=True, metavar="MODEL", help="The model file to write.")
@train_options
@json_option
def train_command(as_json: bool, **options: Any) -> None:
    """Train an integer model on DATA: a table, a folder with a file per class, or a built-in set.

    The score is the integer model's, on rows that played no part in training.
    """
    with progress_bar() as progress:
        trained = run_training(progress=progress, **options)
    if as_json:
        print_json({**training_fields(trained), "model": options["output"]})
    else:
        print_training(trained)
        click.echo(f"Wrote {options['output']}")
