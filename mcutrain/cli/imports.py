"""The `import` command."""

from pathlib import Path
from typing import Any

import click

import mcutrain
from mcutrain.cli.console import json_option, print_json, progress_bar
from mcutrain.cli.scores import print_model_scores
from mcutrain.data.summary import schema_lines
from mcutrain.model.description import shape_line


@click.command("import", epilog="Example: mcutrain import net.onnx --data readings.csv -o net.json")
@click.argument("path", metavar="FILE")
@click.option("--data", metavar="DATA", help="Rows to calibrate on, with or without answers.")
@click.option("-o", "--output", required=True, metavar="MODEL", help="The model file to write.")
@click.option(
    "--target", metavar="COL", help="The column or columns of answers [after the inputs]."
)
@click.option("--task", metavar="classify|regress", help="What the outputs are [from the model].")
@click.option("--classes", metavar="A,B,...", help="The label of each output [sorted, from DATA].")
@click.option("--mean", metavar="X,...", help="What was taken from each column or channel [0].")
@click.option(
    "--std", metavar="X,...", help="What each was then divided by, outside the model [1]."
)
@click.option("--bits", metavar="8|4|2,...", help="Bits per weight, or one per layer [8].")
@click.option("--confidence", is_flag=True, help="Also give the best class's probability.")
@click.option("--reject", metavar="X", help="Answer class -1 when the probability is below this.")
@click.option("--seed", metavar="N", help="The same seed gives the same model [0].")
@json_option
def import_command(as_json: bool, **options: Any) -> None:
    """Make an integer model of a network from PyTorch, Keras or scikit-learn.

    It is compared with the original on a fifth of the data, which calibrates nothing.
    """
    from mcutrain.importers.tflite.file import is_tflite

    if is_tflite(Path(options["path"])):
        given = {key: options[key] for key in ("output", "task", "classes") if options[key]}
        click.echo(shape_line(mcutrain.import_tflite(options["path"], **given)))
        return
    with progress_bar() as progress:
        model = mcutrain.import_onnx(progress=progress, **options)
    notes = model.training.notes or []
    if as_json:
        facts = {"task": model.task, "weights": model.program.weight_count, "notes": notes}
        print_json({**model.scores, **facts, "model": options["output"]})
        return
    for line in (*schema_lines(model), *notes):
        click.echo(line)
    click.echo(f"Calibrated on {model.training.rows:,} rows: {shape_line(model)}.")
    print_model_scores(model)
    click.echo(f"Wrote {options['output']}")
