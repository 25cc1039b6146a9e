"""The `import` command."""

from pathlib import Path
from typing import Any

import click

import mcutrain
from mcutrain.cli.console import json_option, print_json, progress_bar
from mcutrain.cli.scores import print_model_scores
from mcutrain.cli.train import column_options
from mcutrain.data.summary import schema_lines
from mcutrain.errors import UsageError, counted
from mcutrain.model.description import shape_line, tensor_line
from mcutrain.model.model import Model
from mcutrain.workflows.config import import_config
from mcutrain.workflows.keywords import COMMON_HELP


@click.command("import", epilog="Example: mcutrain import net.onnx --data readings.csv -o net.json")
@click.argument("path", metavar="FILE")
@click.option("-o", "--output", required=True, metavar="MODEL", help="The model file to write.")
@click.option(
    "--data", metavar="DATA", help="Rows or recordings to calibrate on. An int8 file needs none."
)
@click.option(
    "--target", metavar="COL", help="The column or columns of answers [after the inputs]."
)
@column_options
@click.option("--window", metavar="N", help="The readings in one input [from a folder's shape].")
@click.option("--hop", metavar="N", help="Readings between the decisions on a window [1].")
@click.option("--task", metavar="classify|regress", help="What the outputs are [from the model].")
@click.option("--classes", metavar="A,B,...", help="The label of each output [sorted, from DATA].")
@click.option(
    "--float-inputs",
    is_flag=True,
    help="Data holds real values, not a quantised tensor's integers.",
)
@click.option("--mean", metavar="X,...", help="What was taken from each column or channel [0].")
@click.option(
    "--std", metavar="X,...", help="What each was then divided by, outside the model [1]."
)
@click.option(
    "--bits",
    metavar="8|4|2,...",
    help="Bits per weight, or one per layer [8]. Fewer save time, or flash under --optimize size.",
)
@click.option("--confidence", is_flag=True, help="Also give the best class's probability.")
@click.option("--reject", metavar="X", help="Answer class -1 when the probability is below this.")
@click.option("--seed", metavar="N", help="The same seed gives the same model [0].")
@click.option("--config", metavar="FILE", help=COMMON_HELP["config"])
@json_option
def import_command(as_json: bool, config: str | None, **flags: Any) -> None:
    """Make a model of a .tflite file, a C array of one, or an .onnx file.

    An int8 TFLite file gives TFLite Micro's outputs, bit for bit. Any other file is calibrated on
    four fifths of the data, and compared with the original on the rest.
    """
    from mcutrain.importers.tflite.file import is_tflite

    stored = {} if config is None else import_config(config)
    options = stored | {name: it for name, it in flags.items() if it not in (None, False)}
    options.setdefault("data", None)
    float_inputs = options.pop("float_inputs", False)
    with progress_bar() as progress:
        if is_tflite(Path(options["path"])):
            model = mcutrain.import_tflite(progress=progress, float_inputs=float_inputs, **options)
        elif float_inputs:
            raise UsageError("--float-inputs is for a quantised TFLite file.")
        else:
            model = mcutrain.import_onnx(progress=progress, **options)
    notes = model.training.notes or []
    if as_json:
        facts = {"task": model.task, "weights": model.program.weight_count, "notes": notes}
        print_json({**model.scores, **facts, "exact": _is_exact(model), "model": options["output"]})
        return
    for line in (*(schema_lines(model) if options["data"] else ()), *notes):
        click.echo(line)
    if model.tensor and _is_exact(model):
        click.echo(f"With TFLite Micro's own arithmetic: {shape_line(model)}.")
        click.echo(tensor_line(model.tensor))
    else:
        click.echo(
            f"Calibrated on {counted(model.training.rows or 0, 'row')}: {shape_line(model)}."
        )
    print_model_scores(model)
    click.echo(f"Wrote {options['output']}")


def _is_exact(model: Model) -> bool:
    return bool(model.tensor and model.tensor.scale)
