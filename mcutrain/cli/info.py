"""The `info` command."""

import click

import mcutrain
from mcutrain.cli.console import json_option, print_json, print_table
from mcutrain.cli.scores import print_model_scores
from mcutrain.errors import quoted
from mcutrain.model.columns import Feature
from mcutrain.model.description import shape_line, tensor_line
from mcutrain.model.model import Result
from mcutrain.model.records import Training


@click.command("info", epilog="Example: mcutrain info model.json")
@click.argument("path", metavar="MODEL")
@click.option("--config", is_flag=True, help="Print the TOML file that makes this model again.")
@json_option
def info_command(path: str, config: bool, as_json: bool) -> None:
    """Describe a model file: its inputs, outputs, layers and scores."""
    model = mcutrain.load(path)
    if config and not as_json:
        click.echo(mcutrain.config_of(model).encode(errors="backslashreplace"), nl=False)
        return
    facts = mcutrain.info(model)
    if as_json:
        print_json(facts)
        return
    click.echo(f"{shape_line(model)}; task {model.task}; hash {facts['hash']}")
    if model.training.data is not None and model.training.rows != 0:
        made = "Calibrated" if model.is_imported else "Trained"
        click.echo(f"{made} on {quoted(model.training.data)}{_how(model.training)}")
    if model.window > 1:
        click.echo(f"Window of {model.window} readings; horizon {model.horizon}")
    click.echo()
    if model.image and not model.tensor:
        click.echo("Input: an image of {} x {} x {} (height, width, channels)".format(*model.image))
    if model.tensor:
        click.echo(tensor_line(model.tensor))
    if model.has_columns:
        print_table(("Input", "Usual range", "The device takes"), map(_input_row, model.features))
    click.echo()
    print_table(
        ("Output", "Offset", "Size", "One unit is"),
        (
            (quoted(result.name), offset, result.size, _unit(result))
            for result, offset in model.layout
        ),
    )
    if model.classes:
        click.echo(f"Classes, from 0: {', '.join(map(quoted, model.classes))}")
    if facts["layers"]:
        click.echo()
        print_table(
            ("Layer", "Inputs", "Outputs", "Weights", "Input bits", "Weight bits"),
            (layer.values() for layer in facts["layers"]),
        )
    click.echo()
    print_model_scores(model)


def _how(training: Training) -> str:
    # The families that have a rule of their own also carry "backprop".
    trainer = None if training.trainer == "backprop" else training.trainer
    facts = {"rows": training.rows, "trainer": trainer, "seed": training.seed}
    return "".join(f", {name} {value}" for name, value in facts.items() if value is not None)


def _unit(result: Result) -> str:
    return f"{result.scale:.6g}" + (f", from {result.zero_point}" if result.zero_point else "")


def _input_row(feature: Feature) -> tuple[str, str, str]:
    if feature.categories:
        return quoted(feature.name), ", ".join(map(quoted, feature.categories)), "its index, from 0"
    takes = f"the reading times 2^{feature.exponent}" if feature.exponent else "the reading"
    return quoted(feature.name), f"{feature.low:.6g} to {feature.high:.6g}", takes
