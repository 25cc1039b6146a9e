"""Refusing what does not fit a board, and saying what would make it fit."""

from mcutrain.errors import McutrainError, kibibytes
from mcutrain.model.model import Model
from mcutrain.targets.boards import Board

_SIZE_OPTIONS = ("hidden", "filters", "units", "grid")
_FEWEST_BITS = 2
_INPUT_BYTES = 4
_NOTABLE_SHARE = 1 / 4  # of the RAM, from which on the window is named as a cause


class NoRoomError(McutrainError):
    """A program needs more bytes of one `memory`, "flash" or "RAM", than a board has."""

    def __init__(self, message: str, memory: str, needed: int, available: int) -> None:
        super().__init__(message)
        self.memory, self.needed, self.available = memory, needed, available


def require_room(
    board: Board, memory: str, needed: int, available: int | None, runtime: str = ""
) -> None:
    """Refuse a program that needs more of a memory than the board has, beside any `runtime`."""
    if available is None or needed <= available:
        return
    need, have = kibibytes(needed), kibibytes(available)
    if need == have:
        need, have = f"{needed:,} bytes", f"{available:,}"
    beside = f" beside {runtime}" if runtime else ""
    message = f"the model needs {need} of {memory} and the {board.title} has {have}{beside}."
    raise NoRoomError(message, memory, needed, available)


def apart_from(error: NoRoomError, board: Board, own_bytes: int, rest: str) -> NoRoomError:
    """The error for firmware of which the model takes about `own_bytes`, beside `rest`."""
    own_bytes = min(own_bytes, error.needed)
    own, whole = kibibytes(own_bytes), kibibytes(error.needed)
    has = f"the {board.title} has {kibibytes(error.available)}"
    if own_bytes > error.available:
        message = f"the model needs about {own} of {error.memory} ({whole} with {rest}) and {has}."
    else:
        message = (
            f"the model and {rest} need {whole} of {error.memory} and {has}. The model alone takes "
            f"about {own}, so it may fit in your own firmware (`mcutrain emit`)."
        )
    return NoRoomError(message, error.memory, error.needed, error.available)


def with_advice(
    error: NoRoomError, model: Model, optimize: str, weights_in_ram: bool
) -> NoRoomError:
    """The error with those remedies that this model has, and that have not been tried."""
    trained = model.training.options or {}
    cause, remedies = "", []
    window_bytes = _INPUT_BYTES * model.program.input.size
    if error.memory == "RAM" and window_bytes >= _NOTABLE_SHARE * error.available:
        if model.window > 1:
            cause = (
                f" Its window of {model.window:,} readings holds "
                f"{model.program.input.size:,} values."
            )
            remedies.append("a lower --rate" if model.schema.sound_rate else "a shorter --window")
        else:
            remedies.append(f"fewer inputs than its {model.program.input.size:,}")
    sizes = [f"--{name}" for name in _SIZE_OPTIONS if name in trained]
    if model.schema.sound_rate and not model.classes:  # an alarm alone has no network
        remedies.append("fewer --bands")
    else:
        remedies.append(f"a smaller {' or '.join(sizes)}" if sizes else "a smaller model")
    if (weights_in_ram or error.memory == "flash") and _has_bits_to_spare(trained.get("bits")):
        remedies.append("fewer --bits")
    if optimize != "size":
        remedies.append("--optimize size")
    message = f"{error}{cause} Try {', or '.join(remedies)}."
    return NoRoomError(message, error.memory, error.needed, error.available)


def _has_bits_to_spare(bits: object) -> bool:
    widths = bits if isinstance(bits, list | tuple) else [bits]
    return any(isinstance(width, int) and width > _FEWEST_BITS for width in widths)
