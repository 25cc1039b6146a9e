"""TFLite's resource variables, which a streaming model keeps between calls, as a push's state."""

from collections.abc import Hashable

import numpy as np

from mcutrain.importers.tensors import UnsupportedError
from mcutrain.importers.tflite.file import Tensor
from mcutrain.importers.tflite.layers import RANGES, Held, take
from mcutrain.importers.tflite.movement import Array
from mcutrain.program.graph import Stream, in_order
from mcutrain.program.operations import Combine, Constant, Join, State, Take, Value, Window
from mcutrain.program.rewriting import rewrite_values


class Variables:
    """The variables during one walk. Unless it `streams`, each starts at its first value."""

    def __init__(self, streams: bool) -> None:
        self._streams = streams
        self._names: dict[Tensor, Hashable] = {}
        self._first: dict[Hashable, Array] = {}
        self._current: dict[Hashable, Held] = {}
        self._states: dict[Hashable, State] = {}
        self.are_used = False

    def name(self, handle: Tensor, name: Hashable) -> None:
        """Say which variable a handle stands for."""
        self._names[handle] = name

    def set_up(self, handle: Tensor, values: Array) -> None:
        """Give a variable the integers that it has after a reset."""
        self._first[self._names[handle]] = values.ravel().astype(np.int64)

    def read(self, handle: Tensor, tensor: Tensor) -> Held:
        """What a variable holds, as `tensor`."""
        name = self._names[handle]
        if tensor.type not in RANGES:
            raise UnsupportedError(f"it keeps {tensor.type} between calls")
        if name not in self._current:
            if name not in self._first:
                raise UnsupportedError("the file gives the variable no first value")
            self._current[name] = self._at_start(name, tensor)
            self.are_used = True
        return Held(tensor, self._current[name].value, self._current[name].offset)

    def assign(self, handle: Tensor, held: Held) -> None:
        """Store in a variable."""
        self._current[self._names[handle]] = held

    def _at_start(self, name: Hashable, tensor: Tensor) -> Held:
        """A reset makes every state 0, so a state is the variable less its first value."""
        first = self._first[name]
        offset = -int(first[0])
        start = Constant(first + offset)
        if not self._streams:
            return Held(tensor, start, offset)
        least, most = RANGES[tensor.type]
        state = self._states[name] = State(least - first, most - first).labelled("variable")
        return Held(tensor, Combine("add", state, start) if start.values.any() else state, offset)

    @property
    def change_size(self) -> bool:
        """Whether a variable ends a call with another size than it began with."""
        return any(self._current[it].value.size != len(self._first[it]) for it in self._states)

    def stream(self, output: Value) -> Stream:
        """The push that gives `output`, and stores what each variable now holds."""
        updates = {state: self._stored(name) for name, state in self._states.items()}
        queues = dict(filter(None, (_as_window(*pair) for pair in updates.items())))
        # A window's source may come from an earlier queue, which must be replaced first.
        new: dict[Value, Value] = {}
        for queue in in_order(queues):
            if queue in queues:
                window = queues[queue]
                new = rewrite_values([window], given=new)
                new[queue] = new[window]
        # Only the variables that are still read need to be stored.
        pending, kept = [output], {}
        while pending:
            result = pending.pop()
            new = rewrite_values([result], _without_nested_takes, new)
            for state in in_order([new[result]]):
                if isinstance(state, State) and state not in kept:
                    kept[state] = updates[state]
                    pending.append(updates[state])
        return Stream(new[output], Constant(1), {state: new[it] for state, it in kept.items()})

    def _stored(self, name: Hashable) -> Value:
        first = self._first[name]
        value = self._current[name].with_offset(-int(first[0]))
        return Combine("subtract", value, Constant(first - first[0])) if np.ptp(first) else value


def _as_window(state: State, update: Value) -> tuple[Value, Value] | None:
    """If a state is the end of a queue that each call adds to, the queue and a window for it.

    A window is not copied at each push, and the simulator computes all its rows at once.
    """
    if not isinstance(update, Take) or not isinstance(queue := update.source, Join):
        return None
    is_end = np.array_equal(update.indices, np.arange(queue.size - state.size, queue.size))
    if not is_end or len(queue.parts) != 2 or queue.parts[0] is not state:
        return None
    added = queue.parts[1]
    if state in in_order([added]):
        return None
    window = Window(added, -(-queue.size // added.size)).labelled(f"recent {added.label}".strip())
    return queue, take(window, np.arange(window.size - queue.size, window.size))


def _without_nested_takes(value: Value) -> Value | None:
    if isinstance(value, Take) and isinstance(value.source, Take):
        return take(value.source, value.indices)
    return None
