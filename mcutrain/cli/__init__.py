"""The `mcutrain` command: it finds a subcommand, and turns every error into one line."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
from contextlib import suppress
from difflib import get_close_matches
from functools import partial
from importlib import import_module
from typing import Any

import click
from click.shell_completion import CompletionItem

import mcutrain
from mcutrain.cli.completion import with_completion
from mcutrain.errors import McutrainError, UsageError
from mcutrain.threads import USERS_CHOICE

# Name -> (module, summary). Listing the commands must not import numpy, so summaries live here.
_COMMANDS: dict[str, tuple[str, str]] = {
    "deploy": ("deploy", "Train, build, flash and verify."),
    "train": ("train", "Train a model on tables, recordings, sounds or pictures."),
    "search": ("search", "Find the best model that fits a board and a budget."),
    "import": ("imports", "Convert a TFLite or ONNX file into a model."),
    "simulate": ("predict", "Predict on this computer, exactly as a device would."),
    "evaluate": ("predict", "Score a model on rows with answers."),
    "fill": ("fill", "Complete the gaps in a recorded series."),
    "read": ("pictures", "Read the boxes of a form in a picture."),
    "denoise": ("pictures", "Clean pictures with a denoiser."),
    "info": ("info", "Describe a model file."),
    "plot": ("report", "Draw figures of a model as PNG or SVG."),
    "report": ("report", "Write an HTML page about a model, with a playground."),
    "boards": ("build", "List the boards and bare cores."),
    "emit": ("build", "Write a model as source files for your own firmware."),
    "build": ("build", "Compile a model into a board's firmware."),
    "flash": ("device", "Put a model on a board."),
    "verify": ("device", "Check a device against the simulator, bit for bit."),
    "emulate": ("device", "Serve an emulated board on a port."),
    "doctor": ("device", "Say what is connected and what is wrong with it."),
    "capture": ("device", "Record the numbers that a sketch prints."),
}


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        origin = "" if record.levelno >= logging.WARNING else f"{record.name}: "
        click.echo(origin + record.getMessage(), err=True)


def _set_verbosity(ctx: click.Context, _: click.Parameter, verbose: bool) -> None:
    """Show the library's log until the command ends. The flag may stand before or after it."""
    logger, root = logging.getLogger("mcutrain"), ctx.find_root()
    if ctx is root:
        handler = _ToStandardError()
        logger.addHandler(handler)
        root.call_on_close(partial(logger.removeHandler, handler))
        root.call_on_close(partial(logger.setLevel, logger.level))
    if verbose:
        logger.setLevel(logging.DEBUG)


_VERBOSE = click.Option(
    ["-v", "--verbose"],
    is_flag=True,
    expose_value=False,
    callback=_set_verbosity,
    help="Trace the tools that are run, and the frames on the serial link.",
)


def _buffer_standard_output() -> None:
    """Unbuffered, as under PYTHONUNBUFFERED, a write may stop short on a full disk with no error.

    click flushes after each message, so output is as prompt as before.
    """
    if isinstance(sys.stdout, io.TextIOWrapper) and isinstance(sys.stdout.buffer, io.RawIOBase):
        sys.stdout = open(  # noqa: SIM115
            sys.stdout.fileno(), "w", buffering=1, encoding=sys.stdout.encoding, closefd=False
        )


def _drop_refused_output() -> None:
    """Python would try it again at exit, and report the failure a second time."""
    try:
        click.echo(nl=False)
    except OSError:
        with suppress(OSError):
            sys.stdout.close()


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = import_module(f"{__name__}.{_COMMANDS[cmd_name][0]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        if _VERBOSE not in command.params:
            command.params.append(_VERBOSE)
        return with_completion(command) if ctx.resilient_parsing else command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        # click suggests only among commands that are already imported.
        mistyped = args[0] not in _COMMANDS and not ctx.resilient_parsing
        if mistyped and (alike := get_close_matches(args[0], _COMMANDS, 1)):
            ctx.fail(f"No such command {args[0]!r}. Did you mean {alike[0]!r}?")
        return super().resolve_command(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        # click's own would import every command for its summary.
        names = [name for name in _COMMANDS if name.startswith(incomplete)]
        commands = [CompletionItem(name, help=_COMMANDS[name][1]) for name in names]
        return commands + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run as the program, which unlike a library may set things up for its whole process."""
        os.environ.setdefault(USERS_CHOICE, "1")  # so that NumPy starts no BLAS threads at all
        # Searching the modules for garbage, as they load and again at exit, takes up to 0.15 s.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
        # Leave as after Ctrl-C, which removes half-written files and stops other processes.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        _buffer_standard_output()
        return super().__call__(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except UsageError as error:
            raise click.UsageError(str(error)) from error
        except McutrainError as error:
            raise click.ClickException(str(error)) from error
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has seen enough
        except OSError as error:
            _drop_refused_output()
            where = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{where}{error.strerror or error}.") from error
        except MemoryError as error:
            raise click.ClickException("out of memory. Try a smaller file or model.") from error


@click.group(
    cls=_Commands,
    params=[_VERBOSE],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Example: mcutrain deploy digits5x7 --board pico --emulate",
)
@click.version_option(mcutrain.__version__)
def main() -> None:
    """A CSV goes in, verified microcontroller firmware comes out."""
    # Users' labels and file names may hold characters that the terminal's encoding lacks.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
