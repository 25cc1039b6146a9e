"""Operations for the `push` entry point of a streaming model. A reset sets all state to 0."""

import numpy as np
from numpy.typing import ArrayLike

from mcutrain.program.operations.value import (
    LIMIT,
    MAX_SIZE,
    BoundsError,
    Ints,
    Value,
    checked_size,
    constants,
    repeated,
    require,
    saturated,
    whole,
)


class State(Value):
    """What the previous push stored (see `Stream.updates`), clamped to `low` and `high`."""

    def __init__(self, low: ArrayLike, high: ArrayLike) -> None:
        self.low = constants("low", low, -LIMIT, 0)
        self.high = constants("high", high, 0, LIMIT)
        require(len(self.low) == len(self.high), "a state needs both bounds for each element.")
        super().__init__(self.low, self.high)


class Window(Value):
    """The source's last `length` values, this push's among them, oldest first."""

    def __init__(self, source: Value, length: int) -> None:
        self.source = source
        self.length = whole("length", length, 1, MAX_SIZE)
        size = checked_size(self.length * source.size)
        bounds = saturated(source).with_zero()
        super().__init__(repeated(bounds.low, size), repeated(bounds.high, size))


class Every(Value):
    """The source, on every `period`-th push. Whatever is made from it is computed on those pushes
    only, so a `Window` of it holds values that lie `period` pushes apart."""

    def __init__(self, source: Value, period: int) -> None:
        self.source = source
        self.period = whole("period", period, 2, MAX_SIZE)
        bounds = saturated(source)
        super().__init__(bounds.low, bounds.high)

    def compute(self, *operands: Ints) -> Ints:
        return operands[0]


class Infer(Value):
    """The program's `infer` stage, from `scaled` to `output`, run on `source`.

    This is how `push` shares code and weights with `run`. `scaled` may also be a later value of
    that stage, if `output` is made from it alone.
    """

    def __init__(self, source: Value, scaled: Value, output: Value) -> None:
        self.source, self.scaled, self.output = source, scaled, output
        require(source.size == scaled.size, f"infer takes {scaled.size} values, not {source.size}.")
        given, proved = source.bounds, scaled.bounds
        if np.any(given.low < proved.low) or np.any(given.high > proved.high):
            raise BoundsError("infer is given values outside the bounds that it was proved for.")
        super().__init__(output.bounds.low, output.bounds.high)
        self.sources = (source,)  # the other operands only name the stage
