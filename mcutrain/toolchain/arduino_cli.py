"""Compiling and uploading a sketch with arduino-cli, from its release 1.0 on.

Flags and replies follow its source at 1.5: `internal/cli/compile/compile.go`, `upload/upload.go`
and `feedback/feedback.go` beside it, and `internal/arduino/builder/sizer.go`.
"""

import logging
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

import msgspec

from mcutrain.errors import McutrainError, kibibytes
from mcutrain.files import write_files
from mcutrain.targets.boards import Board
from mcutrain.toolchain.image import Image
from mcutrain.toolchain.room import require_room

_log = logging.getLogger(__name__)

_PROGRAM = "arduino-cli"
_LONGEST_S = 900  # an ESP32's core takes minutes to compile on a Raspberry Pi
_IMAGE_SUFFIXES = (".uf2", ".bin", ".hex")
_SIZES = {
    "flash": re.compile(r"Sketch uses (\d+) bytes.* Maximum is (\d+)"),
    "RAM": re.compile(r"Global variables use (\d+) bytes.* Maximum is (\d+)"),
}
_OVERFLOW = re.compile(r"region \W?(\w+)\W? overflowed by (\d+) bytes")
# How the linker scripts of the nRF52 cores refuse variables that reach into the stack.
_NO_STACK = re.compile(r"overflowed (into|with) stack")
# adafruit-nrfutil, the uploader of Adafruit's and Seeed's cores, prints this and exits with 0.
_FAILED_UPLOAD = "Failed to upgrade target"
_COMPLAINT = re.compile(r"(?i)\berror\b|fatal|undefined|multiple|not found|no device|failed")


class _Section(msgspec.Struct):
    name: str = ""
    size: int = 0
    max_size: int = 0


class _BuilderResult(msgspec.Struct):
    executable_sections_size: list[_Section] = []


class _Port(msgspec.Struct):
    address: str = ""


class _Streams(msgspec.Struct):
    stdout: str = ""
    stderr: str = ""


class _Reply(msgspec.Struct):
    """What is read of the replies to `compile` and `upload`, and of a fatal error."""

    error: str = ""
    output: _Streams = msgspec.field(default_factory=_Streams)
    stdout: str = ""
    compiler_out: str = ""
    compiler_err: str = ""
    builder_result: _BuilderResult | None = None
    updated_upload_port: _Port | None = None


def find_program(board: Board) -> str:
    """The path of arduino-cli."""
    if path := shutil.which(_PROGRAM):
        return str(Path(path).absolute())
    raise McutrainError(
        f"the {board.title} is built and flashed by {_PROGRAM}, which is not on the PATH. Install "
        f"it from arduino.github.io/arduino-cli, and then run `{_install_command(board)}`. "
        "--emulate and `mcutrain emit` do without it."
    )


def build_sketch(library: dict[str, str], sketch: str, board: Board) -> Image:
    """Build the sketch at that path within a library, if it fits the board."""
    main = PurePosixPath(sketch)
    with tempfile.TemporaryDirectory(prefix="mcutrain-") as scratch:
        write_files({Path(scratch, "library", name): text for name, text in library.items()})
        # The paths are relative, since --library would split one at a comma. A --build-path would
        # turn off the cache of compiled cores.
        options = ["--library", "library", "--output-dir", "output"]
        reply = _run(board, scratch, "compile", *options, str(Path("library", main.parent)))
        if reply.error:
            _explain_size(reply, board)
            raise _failure("the build failed", reply, board)
        made = Path(scratch, "output").glob(f"{main.name}.*")
        artifacts = {path.name: path.read_bytes() for path in made}
    suffix = _image_suffix(board, artifacts)
    sections = reply.builder_result.executable_sections_size if reply.builder_result else []
    sizes = {section.name: section for section in sections}
    text, data = sizes.get("text", _Section()), sizes.get("data", _Section())
    return Image(
        board=msgspec.structs.replace(
            board,
            flash_bytes=text.max_size or board.flash_bytes,
            ram_bytes=data.max_size or board.ram_bytes,
        ),
        data=artifact(artifacts, suffix),
        suffix=suffix,
        elf=artifact(artifacts, ".elf"),
        flash_bytes=text.size,
        ram_bytes=data.size,
        stack_bytes=0,
        artifacts=artifacts,
    )


def artifact(artifacts: Mapping[str, bytes], suffix: str) -> bytes:
    """The program as a file of that kind, or nothing if its core makes none."""
    # An ESP32's merged file holds the boot loader and the partitions too, and starts at address 0.
    for ending in (f".ino.merged{suffix}", f".ino{suffix}"):
        for name, content in artifacts.items():
            if name.endswith(ending):
                return content
    return b""


def upload(image: Image, port: str) -> str:
    """Reset the board on `port` in its own way and flash it. Gives the port that it then had."""
    with tempfile.TemporaryDirectory(prefix="mcutrain-") as scratch:
        write_files({Path(scratch, name): data for name, data in image.artifacts.items()})
        reply = _run(image.board, scratch, "upload", "--port", port, "--input-dir", scratch)
    if reply.error or _FAILED_UPLOAD in reply.stdout:
        raise _failure(
            f"the upload to the {image.board.title} on {port} failed", reply, image.board
        )
    return reply.updated_upload_port.address if reply.updated_upload_port else port


def _run(board: Board, folder: str, action: str, *arguments: str) -> _Reply:
    command = [find_program(board), action, "--json", "--fqbn", str(board.arduino_fqbn), *arguments]
    _log.debug("%s", shlex.join(command))
    try:
        result = subprocess.run(
            command,
            cwd=folder,
            env={**os.environ, "ARDUINO_LOCALE": "en"},  # some causes are told only in words
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            encoding="utf-8",
            errors="replace",
            timeout=_LONGEST_S,
        )
    except subprocess.TimeoutExpired:
        return _Reply(error=f"{_PROGRAM} took over {_LONGEST_S // 60} minutes")
    except OSError as error:
        return _Reply(error=f"cannot run {command[0]}: {error.strerror}")
    _log.debug("%s", result.stdout + result.stderr)
    try:
        # A failed build is a result like any other. All other errors go to standard error.
        reply = msgspec.json.decode(result.stdout.strip() or result.stderr, type=_Reply)
    except msgspec.DecodeError:
        reply = _Reply(compiler_err=result.stderr)
    if result.returncode and not reply.error:
        reply.error = f"exit status {result.returncode}"
    return reply


def _image_suffix(board: Board, artifacts: Mapping[str, bytes]) -> str:
    for suffix in (f".{board.flashing.image}",) if board.flashing else _IMAGE_SUFFIXES:
        if artifact(artifacts, suffix):
            return suffix
    raise McutrainError(f"{_PROGRAM} made no image for {board.arduino_fqbn}. Add -v to see why.")


def _explain_size(reply: _Reply, board: Board) -> None:
    """A reply has no sizes if they are too large, so they are read from what was printed."""
    for memory, pattern in _SIZES.items():
        if sizes := pattern.search(reply.compiler_out):
            require_room(board, memory, int(sizes[1]), int(sizes[2]))
    if overflow := _OVERFLOW.search(reply.compiler_err):
        raise McutrainError(
            f"the sketch is {kibibytes(int(overflow[2]))} too large for the memory {overflow[1]} "
            f"of the {board.title}. Try a smaller model."
        )
    if _NO_STACK.search(reply.compiler_err):
        raise McutrainError(
            f"the sketch's variables leave no RAM for the stack of the {board.title}. "
            "Try a smaller model."
        )


def _failure(what: str, reply: _Reply, board: Board) -> McutrainError:
    streams = (reply.compiler_err, reply.output.stderr, reply.output.stdout, reply.stdout)
    printed = "\n".join(streams)
    if "platform not installed" in reply.error or re.search("Platform .* not found", reply.error):
        return McutrainError(
            f"{_PROGRAM} lacks the core of the {board.title}. Run `{_install_command(board)}`."
        )
    if "unknown flag: --json" in printed:
        return McutrainError(f"this {_PROGRAM} is too old. Install release 1.0 or later.")
    complaints = (line for line in printed.splitlines() if _COMPLAINT.search(line))
    failure = McutrainError(f"{what}: {next(complaints, reply.error).strip()}")
    failure.add_note(printed)
    return failure


def _install_command(board: Board) -> str:
    platform = ":".join(str(board.arduino_fqbn).split(":")[:2])
    index = f" --additional-urls {board.arduino_index}" if board.arduino_index else ""
    return f"{_PROGRAM} core install {platform}{index}"
