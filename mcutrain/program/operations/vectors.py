"""Operations that work element by element, reduce a value, or rearrange it."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from mcutrain.program.operations.value import (
    Ints,
    Value,
    checked_size,
    constants,
    repeated,
    require,
    saturated,
    whole,
    within_limit,
)

_COMBINATIONS: dict[str, np.ufunc] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "equal": np.equal,
    "at_least": np.greater_equal,
}
Combination = Literal["add", "subtract", "multiply", "min", "max", "equal", "at_least"]
Reduction = Literal["sum", "min", "max", "argmin", "argmax"]


def _ends(source: Value, size: int) -> tuple[Ints, Ints]:
    bounds = saturated(source)
    return repeated(bounds.low, size), repeated(bounds.high, size)


class Combine(Value):
    """`left` and `right`, element by element. "equal" and "at_least" (>=) give 1 or 0."""

    elementwise = True

    def __init__(self, kind: Combination, left: Value, right: Value) -> None:
        require(kind in _COMBINATIONS, f"{kind!r} is not a way to combine values.")
        self.kind, self.left, self.right = kind, left, right
        size = max(left.size, right.size)
        corners = [_COMBINATIONS[kind](a, b) for a in _ends(left, size) for b in _ends(right, size)]
        low, high = np.min(corners, axis=0), np.max(corners, axis=0)
        if kind in ("equal", "at_least"):
            low, high = np.zeros(size), np.ones(size)
        elif kind == "multiply" and left is right:
            low = np.maximum(low, 0)
        within_limit(f'the result of "{kind}"', low, high)
        super().__init__(low, high)

    def compute(self, *operands: Ints) -> Ints:
        result: Ints = _COMBINATIONS[self.kind](*(repeated(each, self.size) for each in operands))
        return result.astype(np.int32, copy=False)


class Where(Value):
    """`chosen` where `condition` is not 0, and elsewhere `otherwise`."""

    elementwise = True

    def __init__(self, condition: Value, chosen: Value, otherwise: Value) -> None:
        self.condition, self.chosen, self.otherwise = condition, chosen, otherwise
        size = max(condition.size, chosen.size, otherwise.size)
        _ends(condition, size)
        ends = [*_ends(chosen, size), *_ends(otherwise, size)]
        super().__init__(np.min(ends, axis=0), np.max(ends, axis=0))

    def compute(self, *operands: Ints) -> Ints:
        condition, chosen, otherwise = (repeated(each, self.size) for each in operands)
        return np.where(condition, chosen, otherwise)


class Reduce(Value):
    """Reduce the middle axis of the source, seen as (groups, `length`, `channels`).

    By default that is the whole value. On a tie, "argmin" and "argmax" give the lowest index.
    """

    def __init__(
        self, kind: Reduction, source: Value, length: int | None = None, channels: int = 1
    ) -> None:
        require(kind in get_args(Reduction), f"{kind!r} is not a reduction.")
        self.kind, self.source = kind, source
        self.channels = whole("channels", channels, 1, source.size)
        length = source.size // self.channels if length is None else length
        self.length = whole("length", length, 1, source.size)
        self.groups, left_over = divmod(source.size, self.length * self.channels)
        require(not left_over, "a reduction's length and channels do not divide its source.")
        bounds = saturated(source)
        ends = self._reduce(np.stack([bounds.low, bounds.high], axis=1))
        if kind == "sum":
            partial = bounds.with_zero()
            within_limit("a sum", self._reduce(np.stack([partial.low, partial.high], axis=1)))
        elif kind in ("argmin", "argmax"):
            ends[:] = 0, self.length - 1
        super().__init__(ends[:, 0], ends[:, 1])

    def _reduce(self, source: Ints) -> Ints:
        grouped = source.reshape(self.groups, self.length, self.channels, -1)
        result: Ints = getattr(grouped, self.kind)(axis=1)
        return result.reshape(self.groups * self.channels, -1)

    def compute(self, *operands: Ints) -> Ints:
        return self._reduce(operands[0]).astype(np.int32, copy=False)


class Take(Value):
    """The source's elements at `indices`: a slice, a tile, a reordering or a repetition."""

    def __init__(self, source: Value, indices: ArrayLike) -> None:
        self.source = source
        self.indices = constants("indices", indices, 0, source.size - 1)
        super().__init__(source.bounds.low[self.indices], source.bounds.high[self.indices])

    @property
    def is_slice(self) -> bool:
        """Whether the indices are consecutive, so that a back end need copy nothing."""
        return bool((np.diff(self.indices) == 1).all())

    @property
    def stride(self) -> int | None:
        """The step of indices that rise evenly and leave gaps, as those of one channel do."""
        steps = np.unique(np.diff(self.indices))
        return int(steps[0]) if len(steps) == 1 and steps[0] > 1 else None

    @property
    def run_length(self) -> int:
        """The indices are consecutive in runs of this length, as in tiles and reordered pixels."""
        breaks = np.flatnonzero(np.diff(self.indices) != 1) + 1
        return int(np.gcd.reduce([*breaks, self.size]))

    def compute(self, *operands: Ints) -> Ints:
        return operands[0][self.indices]


class Join(Value):
    """`parts`, one after another."""

    def __init__(self, parts: Sequence[Value]) -> None:
        self.parts = tuple(parts)
        checked_size(sum(part.size for part in self.parts))
        bounds = [saturated(part) for part in self.parts]
        low = np.concatenate([each.low for each in bounds])
        super().__init__(low, np.concatenate([each.high for each in bounds]))

    def compute(self, *operands: Ints) -> Ints:
        return np.concatenate(operands)


def part(value: Value, indices: Sequence[int] | Ints) -> Value:
    """Some elements of `value`, with no step if that is all of them."""
    return value if np.array_equal(indices, np.arange(value.size)) else Take(value, indices)


def joined(parts: Sequence[Value]) -> Value:
    """`parts` one after another, with no step if there is only one."""
    return parts[0] if len(parts) == 1 else Join(parts)
