"""The keywords of `train`, `search` and `deploy`: their types for editors, and their help.

A family declares and checks its own options. A test holds these types to those declarations.
"""

import inspect
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import Field
from typing import Any, TypedDict, TypeVar, get_args, get_type_hints

from mcutrain.data.choices import Codes, Names
from mcutrain.data.images.datasets import Size
from mcutrain.families.catalogue import FAMILIES, model_names
from mcutrain.families.family import Family
from mcutrain.files import PathLike
from mcutrain.model.model import Task
from mcutrain.options import Rule

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Numbers = int | Sequence[int]
Use = tuple[type[Family], Field[Any], Rule]


class SearchOptions(TypedDict, total=False):
    """The data's options and the trainers', which `search` takes too."""

    target: Names
    task: Task | None
    test: Any
    features: Names
    ignore: Names
    missing: Codes
    group: str | int | None
    classes: Names
    config: PathLike | None
    model: str
    trainer: str
    seed: int
    # Networks
    balance: bool
    pca: int
    confidence: bool
    reject: float
    skip: str | Sequence[str]
    steps: int
    batch_size: int
    optimizer: str
    learning_rate: float
    momentum: float
    weight_decay: float
    dropout: float
    patience: int
    target_error: float
    # The genetic algorithm
    generations: int
    population: int


class TrainOptions(SearchOptions, total=False):
    """Every option of `train`."""

    size: Size | None
    max_flash: int | str
    # Networks
    hidden: _Numbers
    activation: str
    bits: _Numbers
    # Trees
    rounds: int
    leaves: int
    # Series
    window: int
    horizon: int
    transform: str
    hop: int
    anomaly: bool
    false_alarms: float
    idle: str | Sequence[str]
    bank: int
    summarise: bool
    shift: float
    # Classic networks
    passes: int
    units: int
    standardise: bool
    width: float
    unknown: bool
    ridge: float
    grid: _Numbers
    radius: float
    rule: str
    sweeps: int
    rules: int
    # Images
    rotate: float
    zoom: float
    noise: float
    filters: _Numbers
    block: str | Sequence[str]
    kernel: _Numbers
    stride: _Numbers
    pool: _Numbers
    tiles: int
    tile_hidden: _Numbers
    # Sound
    rate: int
    lasting: bool
    bands: int
    spacing: str
    threshold: float


COMMON_HELP = {
    "target": "The column or columns to predict [the last that varies].",
    "task": "Classes or a quantity [chosen from the target].",
    "test": "Score on this file [a fifth of DATA].",
    "features": "Use only these columns as inputs, in this order.",
    "ignore": "Leave these columns out.",
    "missing": "Cells that are missing readings, as in -200,err or depth=0. `none` infers no code.",
    "group": "Hold out whole groups, such as people, by this column.",
    "classes": "The classes to look for in the names of a folder's files.",
    "config": "Take options from this TOML file, such as `info --config` prints.",
    "size": "Resize images, or take a table's columns as pixels [at most 32 a side].",
    "model": f"The kind of model: {', '.join(model_names())} [mlp].",
    "max_flash": "Fit the model, or with --board the whole firmware, in this flash, such as 32k.",
    "trainer": "Train by gradients, or by the genetic algorithm [backprop].",
    "seed": "The same seed gives the same model [0].",
}


def family_options() -> dict[str, list[Use]]:
    """Each option that a family declares, with the families that have it."""
    uses: dict[str, list[Use]] = {}
    for family in FAMILIES:
        for field, rule in family.flags():
            uses.setdefault(field.name, []).append((family, field, rule))
    return uses


def family_help(uses: list[Use]) -> str:
    """What an option means to each family that has it."""
    users: dict[str, list[str]] = {}
    for family, field, rule in uses:
        user = family.title().removeprefix("--model ").removeprefix("--trainer ")
        user = user.replace("--window", "series")
        users.setdefault(_with_default(rule.help, field.default), []).append(user)
    return " ".join(f"({', '.join(names)}) {text}" for text, names in users.items())


def _with_default(help: str, value: object) -> str:
    if value is None or value == () or isinstance(value, bool):
        return help
    shown = ",".join(map(str, value)) if isinstance(value, tuple) else value
    return f"{help.removesuffix('.')} [{shown}]."


def spelled_out(function: _Function) -> _Function:
    """Make `help()` and notebooks show the keywords that stand behind `**options: Unpack[...]`."""
    signature = inspect.signature(function)
    *named, rest = signature.parameters.values()
    types = get_type_hints(get_args(rest.annotation)[0])
    keywords = [inspect.Parameter(name, rest.KEYWORD_ONLY, default=None) for name in types]
    texts = COMMON_HELP | {name: family_help(uses) for name, uses in family_options().items()}
    entries = [
        textwrap.fill(
            f"{name}: {texts[name]}", 96, initial_indent=" " * 4, subsequent_indent=" " * 8
        )
        for name in types
    ]
    function.__doc__ = "\n".join([f"{inspect.getdoc(function)}\n\nOptions [defaults]:", *entries])
    vars(function)["__signature__"] = signature.replace(parameters=[*named, *keywords])
    return function
