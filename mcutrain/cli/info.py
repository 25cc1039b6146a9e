"""The `info` command, and the lines about a model that other commands print too."""

from typing import Any

import click

import mcutrain
from mcutrain.cli.console import json_option, print_json, print_table
from mcutrain.cli.scores import print_scores
from mcutrain.errors import quoted
from mcutrain.program.columns import Feature
from mcutrain.program.model import Model
from mcutrain.training.description import layer_widths


def shape_line(model: Model) -> str:
    """The family and its size."""
    family, layers = model.training.get("model", "model"), layer_widths(model.program)
    if not layers:
        return f"{family}, with no weights"
    sizes = "-".join(map(str, [layers[0].inputs, *(layer.outputs for layer in layers)]))
    if model.horizon:  # the linear path lies beside the network, not before it
        hidden = "".join(f"{layer.outputs}-" for layer in layers[1:-1])
        sizes = f"{layers[0].inputs}-{hidden}{layers[0].outputs}"
        family = f"linear path and {family}" if len(layers) > 1 else "linear path"
    elif family == "tiled":  # the tiles' layers lie side by side
        options = model.training["options"]
        joining = layers[-1 - len(options["hidden"]) :]
        widths = [joining[0].inputs, *(layer.outputs for layer in joining)]
        sizes = f"{options['tiles']} x {options['tiles']}, joined by {'-'.join(map(str, widths))}"
    elif "rules" in model.training:
        sizes = f"with {len(model.training['rules'])} rules"
    elif model.task == "recall":
        sizes = f"of {layers[0].inputs} units"
    bits = " and ".join(map(str, sorted({layer.weight_bits for layer in layers})))
    return f"{family} {sizes}, {model.program.weight_count:,} weights of {bits} bits"


def print_model_scores(model: Model) -> None:
    """The scores that a model carries, and what quantising cost."""
    scores = model.scores
    if "baseline" in scores:
        print_scores(scores)
    for line in scores.get("summary", ()):
        click.echo(line)
    if "float_accuracy" in scores:
        cost = 100 * (scores["float_accuracy"] - scores["accuracy"])
        click.echo(
            f"In floating point: {scores['float_accuracy']:.1%}, "
            f"so quantising {'gained' if cost < 0 else 'cost'} {abs(cost):.1f} points."
        )
    elif "float_rmse" in scores:
        click.echo(f"In floating point, before quantising: RMSE {scores['float_rmse']:.4g}.")
    for rule in model.training.get("rules", ()):
        click.echo(rule)


@click.command("info", epilog="Example: mcutrain info model.json")
@click.argument("path", metavar="MODEL")
@json_option
def info_command(path: str, as_json: bool) -> None:
    """Describe a model file: its inputs, outputs, layers and scores."""
    model = mcutrain.load(path)
    facts = mcutrain.info(model)
    if as_json:
        print_json(facts)
        return
    click.echo(f"{shape_line(model)}; task {model.task}; hash {facts['hash']}")
    if "data" in model.training and model.training.get("rows") != 0:
        click.echo(f"Trained on {quoted(model.training['data'])}{_how(facts['training'])}")
    if model.window > 1:
        click.echo(f"Window of {model.window} readings; horizon {model.horizon}")
    click.echo()
    if model.image:
        click.echo("Input: an image of {} x {} x {} (height, width, channels)".format(*model.image))
    else:
        print_table(("Input", "Usual range", "The device takes"), map(_input_row, model.features))
    click.echo()
    print_table(
        ("Output", "Offset", "Size", "One unit is"),
        (
            (quoted(result.name), offset, result.size, f"{result.scale:.6g}")
            for result, offset in model.offsets.items()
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


def _how(training: dict[str, Any]) -> str:
    usual = ("trainer", "backprop")  # which the families that have their own rule also carry
    keys = [k for k in ("rows", "trainer", "seed") if k in training and (k, training[k]) != usual]
    return "".join(f", {key} {training[key]}" for key in keys)


def _input_row(feature: Feature) -> tuple[str, str, str]:
    if feature.categories:
        return quoted(feature.name), ", ".join(map(quoted, feature.categories)), "its index, from 0"
    takes = f"the reading times 2^{feature.exponent}" if feature.exponent else "the reading"
    return quoted(feature.name), f"{feature.low:.6g} to {feature.high:.6g}", takes
