"""A value is a vector of integers, made by one operation, with bounds that hold for any input."""

import inspect
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mcutrain.errors import McutrainError

Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.float64]

LIMIT = 2**30 - 1
"""No value or intermediate result is larger: int32 never overflows, MicroPython never allocates."""

MISSING = -(2**31)
"""The raw input that stands for a missing reading."""

MAX_SIZE = 2**20
MAX_SIDE = 4096
"""Of a window, a stride or the padding of an image."""


class BoundsError(McutrainError):
    """Some input could take a result past `LIMIT`. Lowering catches this to narrow a layer."""


@dataclass(frozen=True, eq=False)
class Bounds:
    """The least and the greatest that each element of a value can be."""

    low: Ints
    high: Ints

    @property
    def magnitude(self) -> int:
        """The largest absolute value of any element."""
        return int(max(-self.low.min(), self.high.max()))

    def per_channel(self, channels: int) -> "Bounds":
        """The bounds of `channels` interleaved channels, each over all of its positions."""
        return Bounds(
            self.low.reshape(-1, channels).min(axis=0), self.high.reshape(-1, channels).max(axis=0)
        )

    def with_zero(self) -> "Bounds":
        """These bounds, widened to hold 0."""
        return self.including(0)

    def including(self, number: int) -> "Bounds":
        """These bounds, widened to hold `number`."""
        return Bounds(np.minimum(self.low, number), np.maximum(self.high, number))


OPERATIONS: dict[str, type["Value"]] = {}
"""Every operation that a model file may hold, by name. Defining one adds it."""


class Value:
    """One step of a program. Its constructor checks the operands and proves the bounds.

    The constructor's signature is the operation's one declaration. A parameter annotated `Value`
    or `Sequence[Value]` is an operand, and any other is an attribute. The constructor keeps each
    under the same name before it calls `super().__init__`. An attribute at its default is not
    saved, so an operation can gain one without disturbing any saved model or hash.

    A constant or an operand shorter than the result is repeated to fill it, so one number serves
    all elements and one number per channel serves an image or a window.
    """

    operation: ClassVar[str]
    """The name in model files and templates: the class's, in snake case."""
    operand_names: ClassVar[tuple[str, ...]]
    defaults: ClassVar[dict[str, Any]]
    """The default of each attribute, or `inspect.Parameter.empty` where it has none."""
    elementwise: ClassVar[bool] = False
    """Whether each element is made from the same element of each operand, and no other."""
    per_channel: ClassVar[tuple[str, ...]] = ()
    """The attributes of an element-wise operation that repeat along the value."""

    scratch_words = 0
    """The 32-bit words that a device needs while it computes the value, as `scratch`."""

    label = ""
    """What the value means, in a few words. It names generated code, and is no part of the hash."""

    def __init_subclass__(cls, saved: bool = True) -> None:
        """`saved=False` marks an operation that only the compiler's passes make."""
        parameters = inspect.signature(cls, eval_str=True).parameters
        kinds = (Value, Sequence[Value])
        cls.operation = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", cls.__name__).lower()
        cls.operand_names = tuple(n for n, each in parameters.items() if each.annotation in kinds)
        cls.defaults = {n: p.default for n, p in parameters.items() if n not in cls.operand_names}
        if saved:
            OPERATIONS[cls.operation] = cls

    def __init__(self, low: ArrayLike, high: ArrayLike) -> None:
        self.bounds = Bounds(np.asarray(low, np.int64), np.asarray(high, np.int64))
        self.size = checked_size(len(self.bounds.low))

    @property
    def operands(self) -> dict[str, Any]:
        """Each operand by name: a value, or a tuple of values."""
        return {name: getattr(self, name) for name in self.operand_names}

    @cached_property
    def sources(self) -> tuple["Value", ...]:
        """The values that `compute` is given, in order."""
        groups = (each if isinstance(each, Sequence) else [each] for each in self.operands.values())
        return tuple(value for group in groups for value in group)

    @property
    def attributes(self) -> dict[str, Any]:
        """Each attribute that is not at its default, by name."""
        return {
            name: getattr(self, name)
            for name, default in self.defaults.items()
            if not _is_default(getattr(self, name), default)
        }

    @property
    def arguments(self) -> dict[str, Any]:
        """What the constructor takes to make this step again."""
        return self.operands | self.attributes

    @property
    def constants_period(self) -> int:
        """The elements after which the `per_channel` attributes repeat."""
        given = self.attributes
        return max((len(given[name]) for name in self.per_channel if name in given), default=1)

    def replace(self, **changes: Any) -> Self:
        """The same operation, with some operands or attributes changed, proved anew."""
        return type(self)(**self.arguments | changes).labelled(self.label)

    def labelled(self, label: str) -> Self:
        """This value, once it has been given a label such as "forecast error"."""
        require(isinstance(label, str), "a label must be text.")
        self.label = label
        return self

    def compute(self, *operands: Ints) -> Ints:
        """The arithmetic itself, on int32 arrays of shape (size, rows). Operands stay unchanged."""
        raise NotImplementedError(f"the simulator supplies each {self.operation}")

    def __repr__(self) -> str:
        return (
            f"<{self.operation}: {self.size} in {self.bounds.low.min()}..{self.bounds.high.max()}>"
        )


class Input(Value):
    """Raw readings: any int32, `MISSING` among them. `Rescale`, `Mask` and `Take` accept these."""

    def __init__(self, size: int) -> None:
        super().__init__(np.full(checked_size(size), MISSING), np.full(size, -MISSING - 1))


class Constant(Value):
    """The same `values` for every input."""

    def __init__(self, values: ArrayLike) -> None:
        self.values = constants("values", values)
        super().__init__(self.values, self.values)

    def compute(self, *operands: Ints) -> Ints:
        return column(self.values)


def _is_default(given: object, default: object) -> bool:
    if default is inspect.Parameter.empty or default is None:
        return given is default
    return bool(np.all(np.asarray(given) == default))


def require(condition: object, problem: str) -> None:
    """Refuse an operation that is not well formed."""
    if not condition:
        raise McutrainError(problem)


def whole(name: str, number: int, low: int, high: int) -> int:
    """`number`, which must be an integer from `low` to `high`."""
    require(
        isinstance(number, int | np.integer) and low <= number <= high,
        f"{name} must be a whole number from {low:,} to {high:,}.",
    )
    return int(number)


def checked_size(size: int) -> int:
    """`size`, checked before an array of that size is made."""
    return whole("the size of a value", size, 1, MAX_SIZE)


def constants(
    name: str, given: ArrayLike, low: int = -LIMIT, high: int = LIMIT, dimensions: int = 1
) -> Ints:
    """A read-only int64 copy of whole numbers, which may come as floats."""
    array = np.atleast_1d(given)
    require(
        array.ndim == dimensions and array.size and array.dtype.kind in "iuf",
        f"{name} must be a {dimensions}-dimensional array of numbers.",
    )
    require((array == np.floor(array)).all(), f"{name} must be whole numbers.")
    if array.min() < low or array.max() > high:
        raise BoundsError(f"{name} must lie within {low:,} to {high:,}.")
    array = array.astype(np.int64)
    array.flags.writeable = False
    return array


def within_limit(what: str, *extremes: ArrayLike) -> None:
    """Raise `BoundsError` if any of `extremes` is past `LIMIT`."""
    if max(np.abs(extreme).max() for extreme in extremes) > LIMIT:
        raise BoundsError(f"{what} could exceed 2^30.")


def saturated(source: Value) -> Bounds:
    """The bounds of an operand that arithmetic is done on, which must not be a raw input."""
    within_limit("an input that was not rescaled", source.bounds.low, source.bounds.high)
    return source.bounds


def repeated(array: Ints, size: int) -> Ints:
    """`array`, repeated along its first axis to `size` entries."""
    require(size % len(array) == 0, f"{len(array)} numbers cannot be repeated to fill {size}.")
    if len(array) == size:
        return array
    return np.tile(array, (size // len(array),) + (1,) * (array.ndim - 1))


def column(array: Ints) -> Ints:
    """Constants in the shape and type that `compute` works in."""
    return array.astype(np.int32)[:, None]
