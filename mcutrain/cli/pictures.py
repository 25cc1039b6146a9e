"""`read` and `denoise`."""

import click

import mcutrain
from mcutrain.cli.console import json_option, print_json
from mcutrain.errors import counted


@click.command("read", epilog="Example: mcutrain read digits.json postcode.png")
@click.argument("model")
@click.argument("picture")
@json_option
def read_command(model: str, picture: str, as_json: bool) -> None:
    """Print what is written in the boxes of a form, as the integer MODEL reads it.

    PICTURE shows one or more rows of closed boxes. An empty box gives _, and a rejected one ?.
    """
    form = mcutrain.read(model, picture)
    if as_json:
        print_json({"text": form.text, "rows": form.rows})
    else:
        click.echo(form.text)


@click.command("denoise", epilog="Example: mcutrain denoise cleaner.json noisy.png -o clean.png")
@click.argument("model")
@click.argument("data")
@click.option("-o", "--output", required=True, metavar="PATH", help="A PNG file, or a folder.")
@json_option
def denoise_command(model: str, data: str, output: str, as_json: bool) -> None:
    """Clean a picture, or a folder of them, as a device running the denoiser MODEL would.

    Pictures are resized to the model's size first.
    """
    paths = mcutrain.denoise(model, data, output)
    if as_json:
        print_json({"files": [str(path) for path in paths]})
    elif len(paths) > 1:
        click.echo(f"Wrote {output} ({counted(len(paths), 'picture')})")
    else:
        click.echo(f"Wrote {output}")
