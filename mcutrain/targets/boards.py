"""Board descriptions: the TOML files under `boards/`, a bare core, or a user's own file."""

import difflib
import re
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from mcutrain.errors import McutrainError, quoted
from mcutrain.files import PathLike, read_file
from mcutrain.targets.cores import CORES, PORTABLE

_C_FORMATS = ("c", "cmake", "arduino")
_FORMATS_OF_32_BITS = (*_C_FORMATS, "zephyr", "micropython", "circuitpython")
# VENDOR:ARCHITECTURE:BOARD and any menu choices, in the letters that arduino-cli's `fqbn.go` takes.
_FQBN = re.compile(r"(?a)([\w.-]+:[\w.-]+:[\w.-]+)(:[\w.,=-]+)?")

_Positive = Annotated[int, msgspec.Meta(gt=0, lt=2**32)]
_Identifier = Annotated[str, msgspec.Meta(pattern=r"^[a-z][a-z0-9_]*\Z")]
_UsbId = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{4}:[0-9a-f]{4}\Z")]
_UsbText = Annotated[str, msgspec.Meta(pattern=r"^[ -~]{1,30}\Z")]


class Serial(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The port on which the harness answers."""

    baud: _Positive = 115_200
    receive_bytes: Annotated[int, msgspec.Meta(ge=0, le=65_536)] = 0
    """How much the host may send ahead of the device's reading."""
    usb_ids: tuple[_UsbId, ...] = ()
    """Each `vendor:product`, in lower-case hexadecimal."""
    usb_product: _UsbText | None = None
    """The USB product string, where mcutrain's firmware is itself the USB device."""
    micropython_usb_ids: tuple[_UsbId, ...] = ()
    probe_board_ids: tuple[_UsbText, ...] = ()
    """The port is that of a debug probe, whose serial number starts with one of these."""


class Flashing(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How an image gets onto the board."""

    route: Literal["drive", "probe", "avrdude"]
    """The chip's own boot drive, the drive of a debug probe beside it, or Arduino's boot loader."""
    image: Literal["uf2", "hex", "bin"]
    uf2_family: _Positive | None = None
    drive_file: str = ""
    """A file in the root of the boot drive..."""
    drive_text: str = ""
    """...and a regular expression for the text in it that tells this board from others."""
    boot_usb_ids: tuple[_UsbId, ...] = ()
    reboot_baud: _Positive | None = None
    """Opening the port at this rate sends running firmware to the boot loader."""
    upload_bauds: tuple[_Positive, ...] = (115_200,)
    """The rates at which avrdude looks for the boot loader, in turn."""

    def __post_init__(self) -> None:
        if self.image == "uf2" and not self.uf2_family:
            raise ValueError("a `uf2` image needs `uf2_family`")
        if self.route == "avrdude" and (self.image != "hex" or not self.upload_bauds):
            raise ValueError("avrdude needs a `hex` image and at least one of `upload_bauds`")
        try:
            re.compile(self.drive_text)
        except re.error as error:
            raise ValueError(f"`drive_text` is not a regular expression: {error}") from error


class Board(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """One board. Without a `chip` it can be emitted for, but has no firmware of its own."""

    name: str = ""
    """The stem of its file."""
    title: str
    core: str
    chip: _Identifier | None = None
    """Whose start-up code and emulator it has: a name from `chips.CHIPS`."""
    clock_hz: _Positive | None = None
    flash_bytes: _Positive | None = None
    ram_bytes: _Positive | None = None
    code_in_ram: bool = False
    """Flash is slow, so kernels and weights belong in RAM where they fit."""
    instruction_cache_bytes: _Positive | None = None
    """The cache in front of a slow flash, which the inner loops of kernels should fit."""
    quad_flash: bool = False
    """An RP2040's flash has the continuous quad read of Winbond's W25Q series."""
    formats: tuple[str, ...] = _C_FORMATS
    arduino_fqbn: str | None = None
    """Arduino's name for the board. One without a `chip` is built and flashed by arduino-cli."""
    arduino_index: str | None = None
    """The address from which arduino-cli installs the board's core, if that is not Arduino's."""
    has_viper: bool = False
    """Its stock MicroPython has the native code emitter. That of an Arm board is taken to."""
    micropython_heap_bytes: _Positive | None = None
    """The free heap of its stock MicroPython."""
    circuitpython_ids: tuple[str, ...] = ()
    """What follows `Board ID:` in the `boot_out.txt` on its drive."""
    evidence: str = "untested"
    serial: Serial = Serial()
    flashing: Flashing | None = None
    settings: dict[str, int] = {}
    """Pins and switches for the chip's templates."""

    def __post_init__(self) -> None:
        if self.core not in (*CORES, PORTABLE):
            raise ValueError(f"`core` must be one of {', '.join(CORES)} or {PORTABLE}")
        if self.chip and not (self.flash_bytes and self.ram_bytes and self.clock_hz):
            raise ValueError("a board with a `chip` needs `clock_hz`, `flash_bytes`, `ram_bytes`")
        if self.arduino_fqbn is not None and not _FQBN.fullmatch(self.arduino_fqbn):
            raise ValueError("`arduino_fqbn` must be like arduino:samd:mkrzero")
        if self.chip and not self.flashing:
            raise ValueError("a board with a `chip` needs `[flashing]`")


BoardLike = Board | PathLike
"""A board, the name of a built-in board or bare core, an FQBN, or the path of a TOML file."""


def boards() -> tuple[Board, ...]:
    """The built-in boards, then the bare cores."""
    described = sorted(
        (entry for entry in files("mcutrain._boards").iterdir() if entry.name.endswith(".toml")),
        key=lambda entry: entry.name.removesuffix(".toml"),
    )
    bare = map(_bare_core, (*CORES, PORTABLE))
    return (*(_parse(entry.read_bytes(), entry.name) for entry in described), *bare)


def find_board(board: BoardLike) -> Board:
    """The board that a user means."""
    if isinstance(board, Board):
        return board
    path = Path(board)
    if path.suffix.lower() == ".toml":
        return _parse(read_file(path), str(path))
    known = {each.name: each for each in boards()}
    if fqbn := _FQBN.fullmatch(str(board)):
        return _board_of_fqbn(fqbn[1], fqbn[2] or "", known.values())
    by_letters = {_letters(name): each for name, each in known.items()}
    if _letters(str(board)) in by_letters:
        return by_letters[_letters(str(board))]
    close = difflib.get_close_matches(_letters(str(board)), by_letters, n=1)
    guess = f" Did you mean {by_letters[close[0]].name}?" if close else ""
    raise McutrainError(
        f"there is no board {quoted(board)}.{guess} Choose from {', '.join(known)}. For another "
        "board, name its core, its Arduino FQBN (see `arduino-cli board list`) or a .toml file."
    )


def _letters(name: str) -> str:
    return re.sub(r"[ _:-]", "", name.lower())


def _board_of_fqbn(name: str, choices: str, known: Iterable[Board]) -> Board:
    """Any board of arduino-cli's. It gets portable C, unless it is a built-in board."""
    for board in known:
        if board.chip is None and f"{board.arduino_fqbn}:".startswith(f"{name}:"):
            if not choices:
                return board
            # The board's own choices stay, unless the user names the same menu.
            menus = _menus(str(board.arduino_fqbn).removeprefix(name)) | _menus(choices)
            fqbn = f"{name}:{','.join(menus.values())}"
            # A choice of partitions changes the room, which arduino-cli then checks alone.
            return msgspec.structs.replace(board, arduino_fqbn=fqbn, flash_bytes=None)
    return Board(name=name + choices, title=name, core=PORTABLE, arduino_fqbn=name + choices)


def _menus(choices: str) -> dict[str, str]:
    """Each `menu=choice` at the end of an FQBN, by its menu."""
    return {each.partition("=")[0]: each for each in re.findall(r"[^:,]+", choices)}


def _bare_core(core: str) -> Board:
    formats: tuple[str, ...] = _C_FORMATS if core == "avr" else _FORMATS_OF_32_BITS
    if core in ("rv32imc", "xtensa", PORTABLE):
        formats += ("esp-idf",)
    is_emulated = core == "xtensa" or (core in CORES and CORES[core].unicorn_model is not None)
    return Board(
        name=core,
        title="Any chip" if core == PORTABLE else f"Any {core} chip",
        core=core,
        formats=formats,
        evidence="core run" if is_emulated else "not run by --emulate",
    )


def _parse(content: bytes, source: str) -> Board:
    try:
        board = msgspec.toml.decode(content.decode("utf-8-sig"), type=Board)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise McutrainError(
            f"{source} is not a valid board file: {error}. Correct that; the file is TOML, with "
            "the keys in docs/reference/boards.md."
        ) from error
    return msgspec.structs.replace(board, name=Path(source).stem)
