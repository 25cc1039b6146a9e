"""A board or an emulator that runs a known model."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mcutrain.device.comparison import Mismatch, Verification, first_difference
from mcutrain.device.protocol.link import Answers, Link
from mcutrain.device.series import push_series
from mcutrain.device.transport import TimesFlash, Transport
from mcutrain.errors import McutrainError
from mcutrain.model.model import Model
from mcutrain.program import simulator
from mcutrain.program.operations import Ints, Value
from mcutrain.progress import Progress, silent


def products_of(model: Model) -> int:
    """The multiply-accumulates of one run."""
    return sum(each.weights[0].size * each.size for each in model.program.layers)


class StaleFirmwareError(McutrainError):
    """The device runs the harness around another model."""


class Device:
    """Made by `mcutrain.connect`. Tables are in sensor units, as for `Model.predict`."""

    def __init__(
        self,
        model: Model,
        transport: Transport,
        trace_points: Callable[[], Sequence[Value]] = tuple,
        clock_hz: int | None = None,
    ) -> None:
        """Take over `transport`. `trace_points` is called only to explain a mismatch."""
        self.model, self.ran_on = model, transport.description
        self._trace_points, self._clock_hz = trace_points, clock_hz
        try:
            self._link = Link(transport, products_of(model))
            self._require_the_model()
        except BaseException:
            transport.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the port or stop the emulator."""
        self._link.transport.close()

    def run(self, table: Any) -> Ints:
        """The device's raw outputs for each row."""
        return self._link.run(self.model.encode(table)).outputs

    def predict(self, table: Any) -> NDArray[Any]:
        """The device's label or values for each row."""
        return self.model.decode(self.run(table))

    def reset(self) -> None:
        """Empty a streaming model's state."""
        self._link.reset()

    def push(self, readings: Any) -> tuple[Ints, NDArray[np.bool_]]:
        """A streaming model's raw outputs after each reading, and whether each was ready."""
        answers = self._link.push(self.model.encode_readings(readings))
        return answers.outputs, answers.ready

    def assert_matches(self, table: Any = None, *, series: Any = None) -> None:
        """Raise `AssertionError` unless every raw output equals the simulator's.

        The rows of `table` are run; the readings of `series` are pushed after a reset.
        """
        __tracebackhide__ = True  # pytest then points at the user's line
        verdict = self.compare(
            {} if table is None else {"row": self.model.encode(table)},
            {} if series is None else {"reading": self.model.encode_readings(series)},
        )
        if not verdict:
            raise AssertionError(str(verdict))

    def compare(
        self, rows: Mapping[str, Ints], series: Mapping[str, Ints], progress: Progress = silent
    ) -> Verification:
        """Run groups of raw rows, and push raw series. Each key names its kind of sample."""
        program = self.model.program
        tally = _Tally(sum(map(len, [*rows.values(), *series.values()])), progress)
        if not tally.total:
            raise McutrainError("there are no samples to compare. Give at least one row.")
        cycles = waits = 0
        for origin, inputs in rows.items():
            answers = self._link.run(inputs, tally.progress)
            tally.add(origin, inputs, answers, simulator.run(program, inputs), answers.ready)
            cycles += answers.cycles
            waits += answers.flash_wait_cycles
        runs, first = tally.samples, tally.first and self._traced(tally.first)
        streams = []
        for origin, inputs in series.items():
            self.reset()
            streams.append(pushed := push_series(self._link, self.model, inputs, tally.progress))
            tally.add(origin, inputs, pushed.answers, *pushed.due(self.model, inputs), pushed.ends)
        pushes, times_flash = tally.samples - runs, isinstance(self._link.transport, TimesFlash)
        per_push = sum(each.answers.cycles for each in streams) / max(pushes, 1) or None
        push_waits = sum(each.answers.flash_wait_cycles for each in streams) / max(pushes, 1)
        period_cycles = (self._clock_hz or 0) * (self.model.sample_period or 0)
        return Verification(
            samples=tally.samples,
            mismatches=tally.mismatches,
            ran_on=self.ran_on,
            cycles=cycles / runs if cycles else None,
            cycles_per_push=per_push,
            first_mismatch=first or tally.first,
            retries=self._link.retries,
            worst_push_cycles=max((each.worst_cycles for each in streams), default=0) or None,
            clock_hz=self._clock_hz,
            flash_wait_cycles=waits / runs if cycles and times_flash else None,
            flash_wait_cycles_per_push=push_waits if per_push and times_flash else None,
            blocks=sum(len(each.block_sizes) for each in streams),
            block_samples=sum(sum(each.block_sizes) for each in streams),
            processor_share=per_push / period_cycles if per_push and period_cycles else None,
        )

    def _require_the_model(self) -> None:
        identity, program = self._link.identity, self.model.program
        sizes = (program.input.size, program.output.size)
        if identity.model_hash != self.model.hash or (identity.inputs, identity.outputs) != sizes:
            raise StaleFirmwareError(
                f"stale firmware: {self.ran_on} runs model {identity.model_hash:08x}, and this is "
                f"model {self.model.hash:08x}. Build and flash it again (`mcutrain flash`)."
            )

    def _traced(self, mismatch: Mismatch) -> Mismatch:
        row = np.array(mismatch.inputs)
        with suppress(McutrainError):  # the mismatch stands even if it cannot be explained
            if traced := self._link.trace(row):
                layer = first_difference(self.model.program, self._trace_points(), row, traced)
                return replace(mismatch, layer=layer)
        return mismatch


class _Tally:
    """The count of samples and mismatches so far."""

    def __init__(self, total: int, progress: Progress) -> None:
        self.total, self._progress = total, progress
        self.samples = self.mismatches = 0
        self.first: Mismatch | None = None

    def progress(self, stage: str, done: int, total: int) -> None:
        self._progress(stage, min(self.samples + done, self.total), self.total)

    def add(
        self,
        origin: str,
        inputs: Ints,
        answers: Answers,
        due: Ints,
        ready: NDArray[np.bool_],
        ends: Ints | None = None,
    ) -> None:
        """`ends` has the last of the inputs to each answer, if there are fewer answers."""
        differs = (answers.outputs != due).any(axis=1)
        wrong = np.flatnonzero((answers.ready != ready) | (ready & differs))
        if len(wrong) and self.first is None:
            index = int(wrong[0])
            sample = index if ends is None else int(ends[index])
            self.first = Mismatch(
                sample=self.samples + sample + 1,
                origin=f"{origin} {sample + 1:,}",
                inputs=tuple(inputs[sample].tolist()),
                device=tuple(answers.outputs[index].tolist()) if answers.ready[index] else None,
                simulator=tuple(due[index].tolist()) if ready[index] else None,
            )
        self.samples += len(inputs)
        self.mismatches += len(wrong)
