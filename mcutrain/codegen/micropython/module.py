"""The MicroPython back end: one module for a model, in one of three tiers with one interface."""

import keyword
import re
import sys
from dataclasses import dataclass

from mcutrain.codegen.harness import PROTOCOL
from mcutrain.codegen.micropython.plan import plan_program
from mcutrain.codegen.seal import sealed
from mcutrain.codegen.spelling import identifiers
from mcutrain.codegen.templates import render
from mcutrain.errors import UsageError, quoted
from mcutrain.model.columns import numbered
from mcutrain.model.description import remark_on
from mcutrain.model.model import Model
from mcutrain.model.raw_inputs import limits
from mcutrain.program.operations import LIMIT, MISSING

# A module of one of these names would run at boot, or be hidden by the firmware's own.
_TAKEN_NAMES = {
    *("boot", "main", "code", "machine", "micropython", "network", "bluetooth", "board"),
    *("framebuf", "neopixel", "onewire", "dht", "rp2", "pyb", "esp", "esp32", "vfs", "deflate"),
    *sys.stdlib_module_names,
}
# What the 32-bit heap takes, which it hands out in blocks of 16 bytes.
_OBJECT_BYTES = 36
_INTERFACE_BYTES = 2304
_VIPER_ROUNDING_BYTES = 700
_LIMIT_WORDS = 9  # a tuple of three numbers, and its place in another
_BYTECODE_BYTES_PER_TOKEN, _VIPER_BYTES_PER_TOKEN = 4, 7


@dataclass(frozen=True)
class Tier:
    """One way to run the arithmetic."""

    title: str
    runs_on: str
    missing: int
    """The raw input for a missing reading. Python could not read -2^31 without allocating."""


PLAIN = Tier("plain", "any MicroPython or CircuitPython", -LIMIT - 1)
VIPER = Tier("viper", "MicroPython with a native code emitter", -LIMIT - 1)
MACHINE_CODE = Tier("machine-code", "MicroPython with the Thumb assembler", MISSING)
ACTIONS = ("run", "reset", "push", "round_inputs", "round_reading")
"""What a module asks of its machine code."""


@dataclass(frozen=True)
class Engine:
    """The part of a module that differs by tier. It defines `_run`, `_reset` and `_push`."""

    tier: Tier
    text: str
    state_words: int
    weight_bytes: int
    heap_bytes: int
    """An estimate, for a 32-bit port."""
    longest_literal: int
    """While it compiles the module, MicroPython holds a literal over twice."""
    stack_bytes: int = 0
    ending: str = ""
    """What follows all the rest of the module."""


@dataclass(frozen=True)
class Module:
    """A model as the text of one module."""

    text: str
    engine: Engine
    heap_bytes: int


def python_engine(model: Model, tier: Tier) -> Engine:
    """The operations in Python, plain or for viper."""
    viper = tier is VIPER
    plan = plan_program(model.program, viper)
    text = render("micropython/steps.py.j2", plan=plan, viper=viper, limit=LIMIT)
    rows = [row for weights in plan.weights for row in weights.rows]
    weight_bytes = sum(map(len, rows))
    # An array is built from a literal, which stays in the heap beside it.
    copied = sum(len(row) for each in plan.weights if each.bits > 8 for row in each.rows)
    words = sum(map(len, plan.tables.values())) * (2 if viper else 1)
    objects = len(plan.tables) + len(plan.layout.slots) + len(plan.weights if viper else rows)
    objects += len(plan.layout.views)
    tokens = len(re.findall(r"\w+", text[text.index("def ") :]))
    heap_bytes = weight_bytes + copied + 4 * words + plan.buffer_bytes + _OBJECT_BYTES * objects
    heap_bytes += tokens * (_VIPER_BYTES_PER_TOKEN if viper else _BYTECODE_BYTES_PER_TOKEN)
    literals = [b"".join(weights.rows) for weights in plan.weights] if viper else rows
    longest = max(map(len, literals), default=0)
    return Engine(tier, text, plan.state_words, weight_bytes, heap_bytes, longest)


def emit_module(model: Model, name: str, engine: Engine) -> Module:
    """The module `name` around an engine."""
    check_name(name)
    exponents = [feature.exponent for feature in model.features]
    names = tuple(feature.name for feature in model.features)
    is_named = model.has_columns and names != numbered(len(names))
    columns = dict(zip(identifiers(names), names, strict=True)) if is_named else {}
    body = render(
        "micropython/module.py.j2",
        name=name,
        model=model,
        program=model.program,
        engine=engine,
        tier=engine.tier,
        actions=ACTIONS,
        limit=LIMIT,
        limits=limits(model),
        columns=columns,
        exponents=exponents if any(exponents) else None,
        categories={i: each.categories for i, each in enumerate(model.features) if each.categories},
        remark_on=remark_on,
        decided=bool(model.classes) and any(extra.name == "class" for extra in model.extras),
    )
    program = model.program
    words = program.input.size + program.output.size + len(exponents) + engine.state_words
    words += _LIMIT_WORDS * len(limits(model))
    labels = [*model.classes, *(label for each in model.features for label in each.categories)]
    labels += [*columns, *columns.values()]
    label_bytes = sum(len(str(label)) + _OBJECT_BYTES for label in labels)
    heap_bytes = engine.heap_bytes + 4 * words + label_bytes + _INTERFACE_BYTES
    if engine.tier is VIPER:
        heap_bytes += _VIPER_ROUNDING_BYTES
    return Module(sealed(f"{name}.py", body + engine.ending), engine, heap_bytes)


def emit_harness(name: str, called: bool = False) -> str:
    """The module that serves the model `name` to `verify`.

    One that is `called` leaves the port to the REPL, and uses nothing that CircuitPython lacks.
    """
    return render("micropython/harness.py.j2", name=name, called=called, limit=LIMIT, **PROTOCOL)


def check_name(name: str) -> None:
    """Refuse a name that a board could not import the module by."""
    if not (name.isascii() and name.isidentifier()) or keyword.iskeyword(name):
        raise UsageError(f"{quoted(name)} cannot name a Python module. Try --name net.")
    if name in _TAKEN_NAMES:
        raise UsageError(f"MicroPython has its own use for the name {name}. Try --name net.")
