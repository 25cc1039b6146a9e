"""The commands `emit`, `build` and `boards`, and the options of every command that builds."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

import mcutrain
from mcutrain.cli.console import json_option, print_json, print_table
from mcutrain.codegen.target import GOALS
from mcutrain.errors import kibibytes
from mcutrain.targets.cores import PORTABLE
from mcutrain.toolchain.formats.catalogue import FORMATS, PYTHON_FORMATS, Options, without_tier
from mcutrain.toolchain.image import Image

_Command = TypeVar("_Command", bound=Callable[..., Any])
_BOARD_HELP = "A name from `mcutrain boards`, an FQBN or a TOML file"
_EVIDENCE = """\
All evidence is from emulators. Nothing has run on silicon yet.
"Core run" is the model on the board's core alone. "Sketch compiled" is against the headers of the
board's real Arduino core. arduino-cli itself has not run: its stand-in follows its source.
--board also takes the FQBN of any board that arduino-cli knows."""

board_option = click.option("--board", required=True, metavar="BOARD", help=f"{_BOARD_HELP}.")
format_option = click.option(
    "--format",
    type=click.Choice(list(FORMATS), case_sensitive=False),
    metavar="FORMAT",
    default="c",
    help=f"The form of the code: {', '.join(FORMATS)} [c].",
)
optimize_option = click.option(
    "--optimize",
    type=click.Choice(GOALS, case_sensitive=False),
    default="speed",
    help="Spend memory on speed, or save it [speed].",
)
_cc_option = click.option(
    "--cc", metavar="GCC", help="Compile with this gcc, not the built-in clang."
)
main_option = click.option(
    "--main", metavar="FILE.c", help="Your application, in place of the harness."
)
name_option = click.option(
    "--name", default="model", metavar="NAME", help="The prefix of files and symbols [model]."
)


def build_options(command: _Command) -> _Command:
    """Add `--format`, `--optimize` and `--cc`."""
    return format_option(optimize_option(_cc_option(command)))


@click.command("emit", epilog="Example: mcutrain emit model.json --board pico --name net -o src")
@click.argument("model")
@click.option("--board", default=PORTABLE, metavar="BOARD", help=f"{_BOARD_HELP} [{PORTABLE}].")
@click.option("-o", "--output", required=True, metavar="DIR", help="The folder to write into.")
@name_option
@format_option
@optimize_option
@click.option("--harness", is_flag=True, help="Also write the harness that `verify` talks to.")
@json_option
def emit_command(as_json: bool, model: str, output: str, board: str, **options: Any) -> None:
    """Write a model as source files for your own firmware."""
    from mcutrain.toolchain.build import write_project

    project = write_project(model, output, board, Options(**options))
    paths = [Path(output, name) for name in project.files]
    if as_json:
        sizes = {"flash_bytes": project.flash_bytes, "ram_bytes": project.ram_bytes}
        times = {"cycles": project.cycles, "worst_push_cycles": project.worst_push_cycles}
        sound = {
            "listening_ram_bytes": project.listening_ram_bytes,
            "processor_share": project.processor_share,
        }
        print_json({"files": paths, **sizes, **times, **sound})
        return
    click.echo(f"Wrote {', '.join(map(str, paths))}")
    click.echo(
        f"The model takes about {kibibytes(project.flash_bytes)} of flash "
        f"and {kibibytes(project.ram_bytes)} of RAM, beside your arrays of inputs and outputs."
    )
    if project.copied_bytes:
        click.echo(
            f"Of that RAM, {kibibytes(project.copied_bytes)} is code and weights, copied to SRAM "
            f"for speed. Define {options['name'].upper()}_STAY_IN_FLASH to keep it."
        )
    if project.cycles:
        click.echo(f"A run takes an estimated {project.cycles:,} cycles.")
    if project.worst_push_cycles:
        click.echo(f"A push that decides takes an estimated {project.worst_push_cycles:,} cycles.")
    if project.listening_ram_bytes:
        share = project.processor_share
        click.echo(
            f"Listening with {options['name']}_push_block needs only "
            f"{kibibytes(project.listening_ram_bytes)} of that RAM"
            + (f", and an estimated {share:.0%} of the processor." if share else ".")
        )
        if share and share > 1:
            click.echo("It may not keep up. Train with a lower --rate or fewer --filters.")


@click.command("build", epilog="Example: mcutrain build model.json --board pico -o model.uf2")
@click.argument("model")
@board_option
@click.option("-o", "--output", metavar="IMAGE", help="The file to write; it may end in .elf.")
@main_option
@name_option
@build_options
@json_option
def build_command(as_json: bool, output: str | None, **options: Any) -> None:
    """Compile a model into a board's firmware, and show the memory that it takes."""
    from mcutrain.targets.chips import is_bare

    image = mcutrain.build(output=output, **options)
    if as_json:
        print_json({"board": image.board.name, "image": output, **memory_fields(image)})
        return
    if output:
        click.echo(f"Wrote {output} for the {image.board.title}")
    print_memory(image)
    if not options["main"] and without_tier(options["format"]) not in PYTHON_FORMATS:
        click.echo("That includes the harness and its buffers. `emit` estimates the model alone.")
    if not output and not is_bare(image.board):
        click.echo(f"Nothing was written. Add -o {options['name']}{image.suffix} to keep it.")


def memory_fields(image: Image) -> dict[str, int]:
    """An image's sizes, for `--json`."""
    sizes = ("flash_bytes", "ram_bytes", "stack_bytes", "weight_bytes")
    return {size: getattr(image, size) for size in sizes}


def print_memory(image: Image) -> None:
    """Show an image's sizes beside its board's."""
    from mcutrain.targets.chips import is_bare

    board = image.board
    flash, ram = kibibytes(image.flash_bytes), kibibytes(image.ram_bytes)
    if board.flash_bytes and not is_bare(board):
        flash += f" of {kibibytes(board.flash_bytes)}"
    if board.ram_bytes and not is_bare(board):
        ram += f" of {kibibytes(board.ram_bytes)}"
    if image.artifacts and not image.ram_bytes:
        ram = "not reported by the board's Arduino core"
    click.echo(
        f"Flash  {flash}, with {image.weight_bytes:,} bytes of weights\nRAM    {ram}"
        + (f", with at most {image.stack_bytes:,} bytes of stack" if image.stack_bytes else "")
    )


@click.command("boards", epilog="Example: mcutrain boards --json")
@json_option
def boards_command(as_json: bool) -> None:
    """List the boards and bare cores, and how far each has been checked."""
    boards = mcutrain.boards()
    if as_json:
        keys = ("name", "title", "core", "flash_bytes", "ram_bytes", "formats", "evidence")
        print_json({"boards": [{key: getattr(board, key) for key in keys} for board in boards]})
        return
    print_table(
        ("Name", "Board", "Core", "Flash", "RAM", "Formats", "Evidence"),
        (
            (
                *(board.name, board.title, board.core),
                *(_room(board.flash_bytes), _room(board.ram_bytes)),
                *(", ".join(board.formats), board.evidence),
            )
            for board in boards
        ),
    )
    click.echo(_EVIDENCE)


def _room(size: int | None) -> str:
    return "-" if size is None else kibibytes(size)
