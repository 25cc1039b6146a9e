"""The operations through which an entry point acts: it writes results, stores state, and calls.

No model file holds these. `pushes` is the number of pushes from one such action to the next.
"""

from mcutrain.program import simulator
from mcutrain.program.operations import Infer, Ints, State, Value, Window


class Copy(Value, saved=False):
    """The source, in another place."""

    elementwise = True

    def __init__(self, source: Value) -> None:
        self.source = source
        super().__init__(source.bounds.low, source.bounds.high)

    def compute(self, *operands: Ints) -> Ints:
        return operands[0]


class Effect(Value, saved=False):
    """What an entry point does with `source`. These are the results of its graph."""

    def __init__(self, source: Value, pushes: int = 1) -> None:
        self.source, self.pushes = source, pushes
        super().__init__(source.bounds.low, source.bounds.high)

    def compute(self, *operands: Ints) -> Ints:
        return operands[0]


class Deliver(Effect, saved=False):
    """Writes the source to the entry point's output."""


class Store(Effect, saved=False):
    """Writes the source, which is within the state's bounds, to `state` as the push ends."""

    def __init__(self, source: Value, state: State, pushes: int = 1) -> None:
        self.state = state
        super().__init__(source, pushes)


class Enter(Effect, saved=False):
    """Goes on to the next slower block of the push, if the source is not 0."""


class Return(Effect, saved=False):
    """Makes the source the result of a push. With `is_held` it is a state, as this push left it."""

    def __init__(self, source: Value, is_held: bool = False) -> None:
        self.is_held = is_held
        super().__init__(source)


class Ring(Window, saved=False):
    """A window that takes a new value on every `pushes`-th push."""

    def __init__(self, source: Value, length: int, pushes: int) -> None:
        self.pushes = pushes
        super().__init__(source, length)


class Call(Value, saved=False):
    """What `infer` gives for the source, from the routine named `callee`."""

    def __init__(self, source: Value, callee: str, infer: Infer) -> None:
        self.source, self.callee, self.infer = source, callee, infer
        super().__init__(infer.bounds.low, infer.bounds.high)

    def compute(self, *operands: Ints) -> Ints:
        return simulator.trace([self.infer.output], operands[0].T, self.infer.scaled)[0].T
