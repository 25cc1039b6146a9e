"""The host simulator. It takes and gives int32 arrays of shape (rows, size).

Inside, a value is (size, rows), so that numpy's inner loops run along the rows however small a
layer is. Rows go through in batches that stay in the processor's cache.
"""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mcutrain.errors import McutrainError
from mcutrain.program.graph import Program, Stage, in_order
from mcutrain.program.operations import Constant, Infer, Input, Ints, State, Value, Window
from mcutrain.program.operations.value import column
from mcutrain.threads import one_thread

_BATCH_ELEMENTS = 2**18  # in the widest value
_STREAM_BATCH_ROWS = 1024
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
        raise McutrainError(f"expected rows of {parameter.size} inputs, not shape {rows.shape}.")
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

    Each push depends on the state that the one before left, yet the rows are computed together:
    the state at each row is guessed, and the rows up to the first wrong guess are exact. They are
    kept, and the states just computed are the next guess. Most state is soon forgotten, so a pass
    keeps hundreds of rows; at worst it keeps one.
    """

    def __init__(self, program: Program) -> None:
        if program.push is None or program.stream is None:
            raise McutrainError("this model takes whole rows, not a stream of readings.")
        self._stage: Stage = program.push
        self._stream = program.stream
        self._rows = min(_batch_rows(self._stage.steps), _STREAM_BATCH_ROWS)
        # The first column of a guess is the true state.
        self._guesses = {
            state: np.zeros((state.size, 1), np.int32) for state in self._stream.updates
        }
        self._histories = {
            step: np.zeros((step.source.size, step.length - 1), np.int32)
            for step in self._stage.steps
            if isinstance(step, Window)
        }

    @one_thread()
    def push(self, readings: ArrayLike) -> tuple[Ints, NDArray[np.bool_]]:
        """The outputs after each raw reading, and whether each was ready."""
        rows = _rows(readings, self._stage.parameter)
        outputs = np.empty((len(rows), self._stream.output.size), np.int32)
        ready = np.empty(len(rows), np.bool_)
        done = 0
        while done < len(rows):
            known = self._compute_with_guesses(rows[done : done + self._rows])
            exact = self._keep_exact_rows(known)
            outputs[done : done + exact] = known[self._stream.output][:, :exact].T
            ready[done : done + exact] = known[self._stream.ready][0, :exact]
            done += exact
        return outputs, ready

    def _compute_with_guesses(self, rows: Ints) -> dict[Value, Ints]:
        known = {self._stage.parameter: np.ascontiguousarray(rows.T)}
        for step in self._stage.steps:
            if isinstance(step, State):
                known[step] = self._guesses[step].take(np.arange(len(rows)), axis=1, mode="clip")
            elif isinstance(step, Window):
                series = np.hstack([self._histories[step], known[step.source]])
                known[step] = np.vstack([series[:, k : k + len(rows)] for k in range(step.length)])
            else:
                known[step] = _compute(step, known, len(rows))
        return known

    def _keep_exact_rows(self, known: dict[Value, Ints]) -> int:
        exact = int(known[self._stage.parameter].shape[1])
        stored = {
            state: known[value].clip(column(state.low), column(state.high))
            for state, value in self._stream.updates.items()
        }
        for state, values in stored.items():
            wrong = (values[:, :-1] != known[state][:, 1:]).any(axis=0)
            exact = min(exact, int(wrong.argmax()) + 1) if wrong.any() else exact
        self._guesses = {state: values[:, exact - 1 :] for state, values in stored.items()}
        for window, history in self._histories.items():
            series = np.hstack([history, known[window.source][:, :exact]])
            self._histories[window] = series[:, exact:]
        return exact
