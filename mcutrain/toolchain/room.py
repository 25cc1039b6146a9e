"""Refusing what does not fit a board, and saying what would make it fit."""

from mcutrain.errors import McutrainError, kibibytes
from mcutrain.model.model import Model
from mcutrain.program.operations import FilterBank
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
    cause, remedies = "", []
    learner, inputs = _learner_options(model), model.program.input.size
    is_notable = error.memory == "RAM" and _INPUT_BYTES * inputs >= _NOTABLE_SHARE * error.available
    if is_notable and model.window > 1:
        cause = f" Its window of {model.window:,} readings holds {inputs:,} values."
        remedies.append("a lower --rate" if model.schema.sound_rate else "a shorter --window")
    elif is_notable:
        remedies.append(f"fewer inputs than its {inputs:,}")
    remedies += [it for it in _size_remedies(model, learner) if it not in remedies]
    if (weights_in_ram or error.memory == "flash") and _has_bits_to_spare(learner.get("bits")):
        remedies.append("fewer --bits")
    if optimize != "size":
        remedies.append("--optimize size")
    message = f"{error}{cause} Try {', or '.join(remedies)}."
    return NoRoomError(message, error.memory, error.needed, error.available)


def _learner_options(model: Model) -> dict[str, object]:
    """The options that shaped the model. Its record also has those of a network that it lacks."""
    options = dict(model.training.options or {})
    has_network = len(model.program.layers) > 1
    is_linear_path = model.horizon and not has_network and not model.program.trees
    if is_linear_path or (model.schema.sound_rate and not model.classes):
        return {}
    if _has_bank(model):  # a linear model reads it, unless a network was asked for
        return {it: options[it] for it in model.training.config or {} if it in options}
    if not has_network:
        options.pop("hidden", None)
    return options


def _has_bank(model: Model) -> bool:
    return any(isinstance(step, FilterBank) for step in model.program.steps)


def _size_remedies(model: Model, learner: dict[str, object]) -> list[str]:
    sizes = [f"--{name}" for name in _SIZE_OPTIONS if name in learner]
    if _has_bank(model):
        sizes.append("--bank")
    if sizes:
        return [f"a smaller {' or '.join(sizes)}"]
    if "rounds" in learner:
        return ["fewer --rounds or --leaves"]
    if model.schema.sound_rate and not model.classes:
        return ["fewer --bands"]
    if model.horizon:
        columns = ["fewer --features"] if len(model.features) > 1 else []
        return ["a shorter --window", *columns]
    return ["a smaller model"]


def _has_bits_to_spare(bits: object) -> bool:
    widths = bits if isinstance(bits, list | tuple) else [bits]
    return any(isinstance(width, int) and width > _FEWEST_BITS for width in widths)
