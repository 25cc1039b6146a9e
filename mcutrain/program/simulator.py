"""The host simulator. It takes and gives int32 arrays of shape (rows, size).

Inside, a value is (size, rows), so that numpy's inner loops run along the rows however small a
layer is. Rows go through in batches that stay in the processor's cache.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from mcutrain.errors import McutrainError, counted
from mcutrain.program.graph import Program, Stage, in_order, periods_of
from mcutrain.program.operations import Combine, Constant, Infer, Input, Ints, State, Value, Window
from mcutrain.program.operations.value import column
from mcutrain.threads import one_thread

_BATCH_ELEMENTS = 2**18  # in the widest value
_STREAM_BATCH_ROWS = 1024
_MOST_BATCHES_AS_ONE = 16  # with a hop; longer batches make a long gap take more passes
_WIDE_ROW = 32  # long enough for an inner loop, so not worth transposing in memory


def run(program: Program, inputs: ArrayLike) -> Ints:
    """The raw outputs for rows of raw inputs: what `NAME_run` gives on a device."""
    return trace([program.output], inputs)[0]


@one_thread()
def trace(values: Sequence[Value], inputs: ArrayLike, given: Value | None = None) -> list[Ints]:
    """What each of `values` holds for rows of raw inputs, or for rows of the value `given`.

    The values need not belong to a finished program, so lowering can calibrate as it builds.
    """
    steps = in_order(values, given)
    parameter = given or next(step for step in steps if isinstance(step, Input))
    rows = _rows(inputs, parameter)
    results = [np.empty((len(rows), value.size), np.int32) for value in values]
    order: Literal["K", "C"] = "K" if parameter.size >= _WIDE_ROW else "C"
    for batch in batches(len(rows), [parameter, *steps]):
        known = {parameter: np.asarray(rows[batch].T, order=order)}
        for step in steps:
            if step is not parameter:
                known[step] = _compute(step, known, batch.stop - batch.start)
        for result, value in zip(results, values, strict=True):
            result[batch] = known[value].T
    return results


def batches(rows: int, values: Sequence[Value]) -> Iterator[slice]:
    """Slices of `rows` rows, each as long as suits the widest of `values`."""
    length = _batch_rows(values)
    return (slice(start, min(start + length, rows)) for start in range(0, rows, length))


def _batch_rows(values: Sequence[Value]) -> int:
    return max(_BATCH_ELEMENTS // max(value.size for value in values), 1)


def _rows(inputs: ArrayLike, parameter: Value) -> Ints:
    rows = np.asarray(inputs)
    if rows.ndim != 2 or rows.shape[1] != parameter.size:
        raise McutrainError(
            f"expected rows of {counted(parameter.size, 'input')}, not shape {rows.shape}."
        )
    narrow = rows.astype(np.int32, copy=False)
    if narrow is not rows and not np.array_equal(narrow, rows):
        raise McutrainError("raw inputs must be 32-bit integers. Model.encode makes them.")
    return narrow


def _compute(step: Value, known: dict[Value, Ints], rows: int) -> Ints:
    if isinstance(step, Infer):
        return trace([step.output], known[step.source].T, given=step.scaled)[0].T
    result = step.compute(*(known[source] for source in step.sources))
    return np.broadcast_to(result, (step.size, rows)) if isinstance(step, Constant) else result


class Streamer:
    """A streaming model's state, as after `NAME_reset`, and `NAME_push` for many readings at once.

    Each push depends on the state that the one before left, yet the rows are computed together.
    The state at each row is guessed, the steps that lead from it to the next state are computed,
    and that is the next guess, until it no longer changes. Each pass settles at least one more
    row, and as most state is soon forgotten, a few passes settle them all.
    """

    def __init__(self, program: Program) -> None:
        if program.push is None or program.stream is None:
            raise McutrainError("this model takes whole rows, not a stream of readings.")
        self._stage: Stage = program.push
        self._stream, self._hop = program.stream, program.hop
        steps = self._stage.steps
        self._periods = periods_of([self._stage.parameter, *steps])
        self._loops = _feedback_loops(self._stream.updates)
        # A window is only a view of its source, so it takes no room of its own.
        rows = [_batch_rows([it]) * self._periods[it] for it in steps if not isinstance(it, Window)]
        self._rows = min([*rows, _STREAM_BATCH_ROWS * min(self._hop, _MOST_BATCHES_AS_ONE)])
        self._ticks: dict[int, range] = {}  # for each period, its pushes in the present batch
        self._known: dict[Value, Ints] = {}  # each value on the pushes of its own period
        self.reset()

    def reset(self) -> None:
        """Forget every reading, as `NAME_reset` does."""
        self._pushes = 0
        self._states: dict[State, Ints] = {
            state: np.zeros((state.size, 1), np.int32) for state in self._stream.updates
        }
        self._histories: dict[Window, Ints] = {
            step: np.zeros((step.length - 1, step.source.size), np.int32)
            for step in self._stage.steps
            if isinstance(step, Window)
        }
        self._held: Ints = np.zeros((self._stream.output.size + 1, 1), np.int32)

    @one_thread()
    def push(self, readings: ArrayLike) -> tuple[Ints, NDArray[np.bool_]]:
        """The outputs after each raw reading, and whether each was ready."""
        rows = _rows(readings, self._stage.parameter)
        results = np.empty((len(rows), len(self._held)), np.int32)
        for start in range(0, len(rows), self._rows):
            batch = slice(start, start + self._rows)
            results[batch] = self._push_batch(rows[batch]).T
        return np.ascontiguousarray(results[:, :-1]), results[:, -1] != 0

    def _push_batch(self, rows: Ints) -> Ints:
        """The outputs of each push, with `ready` below them."""
        stream, count = self._stream, len(rows)
        self._ticks = {
            period: range((stream.phase - self._pushes - 1) % period, count, period)
            for period in set(self._periods.values())
        }
        self._known = {self._stage.parameter: np.ascontiguousarray(rows.T)}
        for states in self._loops:
            self._settle(states)
        self._evaluate(step for step in self._stage.steps if step not in self._known)
        fresh = np.vstack([self._at(each, self._hop) for each in (stream.output, stream.ready)])
        held = self._holding(self._held, fresh, self._hop)
        self._held, results = held[:, -1:].copy(), held[:, 1:]
        idle = np.ones(count, np.bool_)
        idle[self._ticks[self._hop].start :: self._hop] = False
        for place, number in stream.between.items():
            results[place, idle] = number
        for window, history in self._histories.items():
            series = np.vstack([history, self._known[window.source].T])
            self._histories[window] = series[len(series) - len(history) :]
        self._pushes += count
        return results

    def _settle(self, states: list[State]) -> None:
        """Find what the states of one feedback loop hold at each push of the batch."""
        updates = self._stream.updates
        steps = in_order([*states, *(updates[state] for state in states)], *self._known)
        looped: set[Value] = set(states)
        for step in steps:
            if looped.intersection(step.sources):
                looped.add(step)
        self._evaluate(step for step in steps if step not in looped)
        guesses = {
            state: self._states[state].repeat(len(self._ticks[1]) + 1, 1) for state in states
        }
        while True:
            self._known.update((state, guess[:, :-1]) for state, guess in guesses.items())
            self._evaluate(step for step in steps if step in looped and step not in guesses)
            stored = {state: self._stored(state, self._known[updates[state]]) for state in states}
            if all(np.array_equal(stored[it][:, :-1], self._known[it]) for it in states):
                self._states |= {state: stored[state][:, -1:].copy() for state in states}
                return
            guesses = {state: self._next_guess(state, stored[state]) for state in states}

    def _stored(self, state: State, values: Ints) -> Ints:
        """What a state holds before each push and after the last, if it is given `values`."""
        period = self._periods[self._stream.updates[state]]
        clamped = values.clip(column(state.low), column(state.high)).astype(np.int32, copy=False)
        return self._holding(self._states[state], clamped, period)

    def _next_guess(self, state: State, stored: Ints) -> Ints:
        """A running total forgets nothing, so its guess is carried on from the last exact push."""
        update = self._stream.updates[state]
        if not (isinstance(update, Combine) and update.kind == "add" and update.left is state):
            return stored
        period = self._periods[update]
        wrong = (stored[:, :-1] != self._known[state]).any(axis=0)
        if not wrong.any():
            return stored
        exact = bisect_left(self._ticks[period], int(wrong.argmax()))
        totals = self._known[update].astype(np.int64)
        gains = totals[:, exact:] - self._at(state, period)[:, exact:]
        totals[:, exact:] = stored[:, [wrong.argmax()]] + gains.cumsum(axis=1)
        return self._stored(state, totals)

    def _holding(self, before: Ints, values: Ints, period: int) -> Ints:
        """`before`, and then for each push the latest of `values`, which are `period` apart."""
        joined = np.hstack([before, values])
        if period == 1:
            return joined
        pushes = np.arange(len(self._ticks[1]) + 1)
        return joined[:, (pushes - self._ticks[period].start + period - 1) // period]

    def _at(self, value: Value, period: int) -> Ints:
        """A value on those pushes only on which steps of a longer `period` run."""
        own = self._periods[value]
        return self._known[value][:, self._ticks[period].start // own :: period // own]

    def _evaluate(self, steps: Iterable[Value]) -> None:
        for step in steps:
            period = self._periods[step]
            operands = {source: self._at(source, period) for source in step.sources}
            if not (count := len(self._ticks[period])):
                self._known[step] = np.empty((step.size, 0), np.int32)
            elif isinstance(step, Window):
                series = np.vstack([self._histories[step], operands[step.source].T]).ravel()
                self._known[step] = sliding_window_view(series, step.size)[:: step.source.size].T
            else:
                self._known[step] = _compute(step, operands, count)


def _feedback_loops(updates: Mapping[State, Value]) -> list[list[State]]:
    """The states in groups that depend on each other, each after those that it depends on."""
    read = {
        state: {each for each in in_order([value]) if isinstance(each, State)}
        for state, value in updates.items()
    }
    loops: dict[frozenset[State], list[State]] = {}
    for state in updates:
        reached, pending = {state}, [state]
        while pending:
            new = read[pending.pop()] - reached
            reached |= new
            pending += new
        loops.setdefault(frozenset(reached), []).append(state)
    return [loops[reached] for reached in sorted(loops, key=len)]
