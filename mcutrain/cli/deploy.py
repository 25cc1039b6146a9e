"""The `deploy` command."""

from typing import Any

import click

import mcutrain
from mcutrain.cli import device
from mcutrain.cli.build import board_option, build_options, memory_fields, print_memory
from mcutrain.cli.console import json_option, progress_bar
from mcutrain.cli.sections import TrainingCommand
from mcutrain.cli.train import print_training, train_options, training_fields


@click.command(
    "deploy", TrainingCommand, epilog="Example: mcutrain deploy digits5x7 --board pico --emulate"
)
@click.argument("data")
@board_option
@device.port_option
@device.drive_option
@device.emulate_option
@click.option("-o", "--output", metavar="MODEL", help="Also keep the model in this file.")
@device.samples_option
@click.option("--force", is_flag=True, help="Go on with a model that loses to its baseline.")
@build_options
@train_options
@json_option
def deploy_command(as_json: bool, **options: Any) -> None:
    """Train on DATA, build firmware, flash it, and verify it bit for bit on the test rows.

    Most jobs need only --board, and --emulate if none is plugged in. Defaults are in square
    brackets, and names in round brackets are the kinds of model that take an option.
    """
    with progress_bar() as progress:
        done = mcutrain.deploy(progress=progress, **options)
    if as_json:
        fields = {**training_fields(done.trained), **memory_fields(done.image)}
        device.conclude(done.verification, {**fields, "model": options["output"]})
        return
    print_training(done.trained)
    if options["output"]:
        click.echo(f"Wrote {options['output']}")
    print_memory(done.image)
    device.conclude(done.verification, None, options["samples"])
