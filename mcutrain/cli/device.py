"""The commands that talk to a device: `flash`, `verify`, `emulate`, `doctor` and `capture`."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

import mcutrain
from mcutrain.cli.build import board_option, build_options, format_option, main_option, name_option
from mcutrain.cli.console import json_option, print_json, progress_bar
from mcutrain.errors import counted

if TYPE_CHECKING:
    from mcutrain.device.comparison import Verification

port_option = click.option(
    "--port", metavar="PORT", help="Such as /dev/ttyACM0 or COM3. One known board is found alone."
)
drive_option = click.option(
    "--drive", metavar="DIR", help="The board's drive, if there are several."
)
emulate_option = click.option("--emulate", is_flag=True, help="Use an emulator, not a board.")
samples_option = click.option(
    "--samples",
    type=int,
    metavar="N",
    help="Top up to this many with made-up inputs [1000; fewer for a large emulated model].",
)


@click.command("flash", epilog="Example: mcutrain flash model.json --board pico")
@click.argument("model")
@board_option
@port_option
@drive_option
@main_option
@name_option
@build_options
@json_option
def flash_command(as_json: bool, **options: Any) -> None:
    """Put a model and the harness on a board, and wait until it answers."""
    flashed = mcutrain.flash(**options)
    image = flashed.image
    if as_json:
        sizes = {"flash_bytes": image.flash_bytes, "ram_bytes": image.ram_bytes}
        print_json({"board": image.board.name, "port": flashed.port, **sizes})
    elif flashed.port:
        click.echo(f"Flashed the {image.board.title}. Its port is {flashed.port}.")
    else:
        click.echo("Copied model.py to the board's drive. `mcutrain verify` runs it there.")


@click.command("verify", epilog="Example: mcutrain verify model.json --board pico --emulate")
@click.argument("model")
@board_option
@port_option
@emulate_option
@click.option("--image", metavar="FILE", help="Emulate this firmware, not a fresh build.")
@click.option("--data", metavar="DATA", help="Also send every row of this file.")
@samples_option
@click.option("--seed", default=0, metavar="N", help="For the random vectors [0].")
@build_options
@json_option
def verify_command(as_json: bool, **options: Any) -> None:
    """Check that a device's raw outputs equal the simulator's, bit for bit.

    It sends the data rows, range ends, and random vectors with some missing values. A streaming
    model also has a series pushed. It exits with 1 on a mismatch and names the sample and layer.
    """
    with progress_bar() as progress:
        verdict = mcutrain.verify(progress=progress, **options)
    conclude(verdict, {} if as_json else None, None if options["data"] else options["samples"])


def conclude(
    verdict: "Verification", json_fields: dict[str, object] | None, asked: int | None = None
) -> None:
    """Print a verdict, as JSON beside `json_fields` if there are any, and exit 1 if it is bad.
    `asked` is the number of samples that the user gave, if no data added to it."""
    if json_fields is not None:
        print_json({**json_fields, **asdict(verdict), "highest_rate_hz": verdict.highest_rate_hz})
    else:
        for cycles, step in ((verdict.cycles, "inference"), (verdict.cycles_per_push, "push")):
            if cycles:
                click.echo(f"Cycles {cycles:,.0f} per {step}")
        if verdict.flash_wait_cycles:
            click.echo(f"Cycles {verdict.flash_wait_cycles:,.0f} of an inference wait for flash")
        if waits := verdict.flash_wait_cycles_per_push:
            click.echo(f"Cycles {waits:,.0f} of a push wait for flash")
        worst, rate = verdict.worst_push_cycles, verdict.highest_rate_hz
        if worst and rate and verdict.clock_hz:
            click.echo(f"Cycles {worst:,} for the worst push")
            click.echo(
                f"Rate   up to {rate:,.0f} readings a second from a buffer, or "
                f"{min(verdict.clock_hz / worst, rate):,.0f} without one"
            )
        if verdict.blocks:
            share = verdict.processor_share
            click.echo(
                f"Sound  {verdict.block_samples:,} samples in {counted(verdict.blocks, 'block')}"
                + (f"; listening takes {share:.1%} of the processor" if share else "")
            )
        if asked and verdict.samples > asked:
            click.echo(
                f"Stream more than --samples {asked}, to fill the window and decide a few times"
            )
        if verdict.retries:
            click.echo(f"Link   {counted(verdict.retries, 'request')} lost and sent again")
        click.echo(verdict)
    if not verdict:
        raise SystemExit(1)


@click.command("emulate", epilog="Example: mcutrain emulate model.json --board pico")
@click.argument("model")
@board_option
@click.option(
    "--tcp",
    "tcp_port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help="Listen on this loopback port (0 for any), not on a pseudo-terminal.",
)
@build_options
@json_option
def emulate_command(as_json: bool, **options: Any) -> None:
    """Serve an emulated board, for your own scripts and `verify --port`, until Ctrl-C."""
    with mcutrain.emulate(**options) as served, _until_interrupted() as stopped:
        if as_json:
            print_json({"port": served.port, "ran_on": served.ran_on})
        else:
            click.echo(f"Serving {served.ran_on} on {served.port}\nCtrl-C stops it.")
        while not (stopped() or served.crashed()):
            time.sleep(0.1)


@click.command("doctor", epilog="Example: mcutrain doctor")
@click.argument("model", required=False)
@click.option("--board", metavar="BOARD", help="Look for this kind of board only.")
@port_option
@format_option
@json_option
def doctor_command(as_json: bool, **options: Any) -> None:
    """Say what is connected, what is wrong with it, and whether it runs MODEL."""
    findings = mcutrain.doctor(**options)
    if as_json:
        print_json({"findings": [asdict(finding) for finding in findings]})
    else:
        marks = {True: "ok", False: "problem", None: "other"}
        for finding in findings:
            click.echo(f"{marks[finding.healthy]:8} {finding.text}")
    if any(finding.healthy is False for finding in findings):
        raise SystemExit(1)


@click.command(
    "capture", epilog="Example: mcutrain capture --port /dev/ttyACM0 --label punch -o moves.csv"
)
@click.option("--port", required=True, metavar="PORT", help="Such as /dev/ttyACM0 or COM3.")
@click.option("-o", "--output", required=True, metavar="FILE", help="The CSV file to append to.")
@click.option("--label", metavar="TEXT", help="The class of these rows, for the last column.")
@click.option(
    "--baud",
    type=click.IntRange(1, 2**31 - 1),
    default=115_200,
    metavar="N",
    help="The sketch's rate [115200].",
)
@click.option(
    "--seconds", type=click.FloatRange(0), metavar="X", help="Stop after this long, not at Ctrl-C."
)
@json_option
def capture_command(as_json: bool, **options: Any) -> None:
    """Record the lines of numbers that a sketch prints."""
    with _until_interrupted() as stopped, progress_bar() as progress:
        captured = mcutrain.capture(stopped=stopped, progress=progress, **options)
    if as_json:
        print_json(asdict(captured))
        return
    if captured.unplugged:
        click.echo("The device was unplugged.")
    skipped = f"; skipped {counted(captured.skipped, 'other line')}" if captured.skipped else ""
    click.echo(f"Added {counted(captured.rows, 'row')} to {captured.path}{skipped}")


@contextmanager
def _until_interrupted() -> Iterator[Callable[[], bool]]:
    """Turn Ctrl-C and SIGTERM into a flag, so that the step in hand is finished."""
    received: list[int] = []
    before = {
        number: signal.signal(number, lambda number, frame: received.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
