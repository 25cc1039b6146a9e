"""Board descriptions: the TOML files under `boards/`, a bare core, or a user's own file."""

import re
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from mcutrain.errors import McutrainError, quoted
from mcutrain.files import PathLike, read_file
from mcutrain.targets.cores import CORES, PORTABLE

_C_FORMATS = ("c", "cmake", "arduino")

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
    formats: tuple[str, ...] = _C_FORMATS
    arduino_fqbn: str | None = None
    """Arduino's name for the board, where mcutrain can build a sketch for it."""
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
        if self.chip and not self.flashing:
            raise ValueError("a board with a `chip` needs `[flashing]`")


BoardLike = Board | PathLike
"""A board, the name of a built-in board or bare core, or the path of a TOML file."""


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
    name = re.sub(r"[ _]", "-", str(board).lower())
    if name not in known:
        raise McutrainError(
            f"there is no board {quoted(board)}. "
            f"Choose from {', '.join(known)}, or give a .toml file."
        )
    return known[name]


def _bare_core(core: str) -> Board:
    return Board(
        name=core,
        title="Any chip" if core == PORTABLE else f"Any {core} chip",
        core=core,
        formats=_C_FORMATS if core == "avr" else (*_C_FORMATS, "micropython"),
        evidence="core only",
    )


def _parse(content: bytes, source: str) -> Board:
    try:
        board = msgspec.toml.decode(content.decode("utf-8-sig"), type=Board)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise McutrainError(f"{source} is not a valid board file: {error}.") from error
    return msgspec.structs.replace(board, name=Path(source).stem)
