"""How a family declares its options, so that Python and the command line share one definition."""

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from numbers import Integral, Real
from typing import Any, ClassVar, Protocol, TypeVar

import numpy as np

from mcutrain.errors import UsageError, quoted

_Value = TypeVar("_Value")
_NO_ITEMS = ("", "none")
_ACCEPTED: dict[type, tuple[type, ...]] = {
    int: (Integral, str),
    float: (Real, str),
    bool: (bool, np.bool_),
}


class _Dataclass(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]


_Options = TypeVar("_Options", bound=_Dataclass)


@dataclass(frozen=True)
class Rule:
    """What an option accepts. With `many`, it is a tuple, typed as "32,16"."""

    help: str
    kind: type
    many: bool
    choices: Sequence[object]
    low: float
    high: float

    def parse(self, name: str, given: object) -> object:
        """The checked value of a Python argument, or of a word from the command line."""
        if not self.many:
            return self._one(name, given)
        if isinstance(given, str):
            given = () if given.strip().lower() in _NO_ITEMS else given.split(",")
        items = given if isinstance(given, Sequence | np.ndarray) else (given,)
        return tuple(self._one(name, item) for item in items)

    def _one(self, name: str, given: Any) -> object:
        if isinstance(given, bool | np.bool_) and self.kind is not bool:
            given = "yes" if given else "no"  # which only a yes-or-no option takes
        kinds = _ACCEPTED.get(self.kind, (object,))
        try:
            value = self.kind(given) if isinstance(given, kinds) else None
        except (ValueError, OverflowError):
            value = None
        if self.choices:
            value = value.strip().lower() if isinstance(value, str) else value
            valid = value in self.choices
        elif isinstance(value, int | float):
            valid = self.low <= value <= self.high and abs(value) <= sys.float_info.max
        else:
            valid = value is not None
        if not valid:
            raise UsageError(f"{flag(name)} must be {self._expected()}, not {quoted(given)}.")
        return value

    def _expected(self) -> str:
        if self.choices:
            return "one of " + ", ".join(map(str, self.choices))
        if self.kind is bool:
            return "True or False"
        noun = "a whole number" if self.kind is int else "a number"
        if self.high < math.inf:
            return f"{noun} from {self.low:,} to {self.high:,}"
        return f"{noun} of at least {self.low:,}" if self.low > -math.inf else noun


def option(
    default: _Value,
    help: str,
    *,
    kind: type | None = None,
    choices: Sequence[object] = (),
    low: float = -math.inf,
    high: float = math.inf,
) -> _Value:
    """A field of a family. `kind` is needed where the default is None or empty."""
    example = default[0] if isinstance(default, tuple) and default else default
    rule = Rule(help, kind or type(example), isinstance(default, tuple), choices, low, high)
    return field(default=default, metadata={"rule": rule})


def rule_of(option: Field[Any]) -> Rule | None:
    """An option's rule. A plain field, such as a callback, has none and is for Python only."""
    return option.metadata.get("rule")


def flag(name: str) -> str:
    """An option's name on the command line."""
    return "--" + name.replace("_", "-")


def parse(options_class: type[_Options], given: Mapping[str, object], family: str) -> _Options:
    """A family's options from keyword arguments. One that it does not have is refused."""
    rules = {each.name: rule_of(each) for each in fields(options_class)}
    values = {}
    for name, value in given.items():
        if name not in rules:
            offered = ", ".join(flag(each) for each in rules if rules[each]) or "no options"
            raise UsageError(f"{flag(name)} does not apply to {family}, which takes {offered}.")
        rule = rules[name]
        values[name] = rule.parse(name, value) if rule else value
    return options_class(**values)


def per_layer(bits: Sequence[int], layers: int) -> list[int]:
    """The width of each layer's weights, from what `--bits` gave."""
    if len(bits) not in (1, layers):
        raise UsageError(f"--bits takes one width, or one for each of the {layers} layers.")
    return list(bits) * (layers // len(bits))


def record(options: _Dataclass) -> dict[str, object]:
    """The options as a model file keeps them."""
    return {each.name: getattr(options, each.name) for each in fields(options) if rule_of(each)}


def plain(options: Mapping[str, object]) -> dict[str, Any]:
    """The options that are set, as the numbers, texts and lists that JSON and TOML hold."""
    return {name: np.asarray(it, object).tolist() for name, it in options.items() if it is not None}
