"""The host's half of the protocol: identify, run, reset, push, block and trace."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from mcutrain.codegen.harness import PROTOCOL_VERSION, Kind, Refusal
from mcutrain.device.protocol.pipeline import Pipeline, RefusedError, Request
from mcutrain.device.transport import LinkError, TimesFlash, Transport
from mcutrain.errors import McutrainError
from mcutrain.program.operations import Ints
from mcutrain.program.operations.value import MAX_SIZE
from mcutrain.progress import Progress, silent

_PATIENCE_WHILE_WORKING = 3
# A model gets that patience again for each so many multiply-accumulates. Plain MicroPython does
# about 50,000 a second on a Pico, and so this many in 8 s of the 12.
_PRODUCTS_PER_PATIENCE = 400_000
_STREAM_ATTEMPTS = 5
_IDENTITY_VALUES = 9

_Pushing = Callable[[Progress], tuple[Ints, int]]
"""Sends a part of a stream, and gives the rows of its replies and its cycles."""


@dataclass(frozen=True)
class Identity:
    """What the firmware says of itself."""

    model_hash: int
    inputs: int
    outputs: int
    channels: int
    batch_values: int
    receive_bytes: int
    history: int


@dataclass(frozen=True)
class Answers:
    """Raw outputs, one row for each row sent."""

    outputs: Ints
    ready: NDArray[np.bool_]
    """False, with outputs of zero, while a streaming model's window is filling."""
    cycles: int
    """For all rows together, or 0 if the device has no counter."""
    flash_wait_cycles: int = 0
    """Those that were spent waiting for flash, if an emulator can tell."""


class Link:
    """A conversation with the harness. Faults on the line are retried, or raise `LinkError`."""

    def __init__(self, transport: Transport, products: int = 0) -> None:
        """`products` is the multiply-accumulates of one run, for which a device is given time."""
        self.transport = transport
        self._pipeline = Pipeline(transport)
        self._timeout_s = transport.patience_s * _PATIENCE_WHILE_WORKING
        self._timeout_s *= 1 + products / _PRODUCTS_PER_PATIENCE
        self._stream: list[_Pushing] | None = None
        self._position = 0
        self.identity = self._identify()
        self._pipeline.receive_bytes = self.identity.receive_bytes

    @property
    def retries(self) -> int:
        """How many requests had to be sent again."""
        return self._pipeline.retries

    def run(self, rows: Ints, progress: Progress = silent) -> Answers:
        """Run the model on each row of raw inputs."""
        identity = self.identity
        _check(rows, identity.inputs)
        fitting = identity.batch_values // max(identity.inputs, identity.outputs)
        batches = _batches(rows, self._in_time(fitting))
        requests = [Request(Kind.RUN, batch.ravel().tolist()) for batch in batches]
        waited = self._flash_waits()
        counts = list(map(len, batches))
        outputs, cycles = self._gather(requests, counts, identity.outputs, None, progress)
        return Answers(
            outputs, np.ones(len(rows), dtype=bool), cycles, self._flash_waits() - waited
        )

    def _flash_waits(self) -> int:
        return self.transport.flash_wait_cycles if isinstance(self.transport, TimesFlash) else 0

    def reset(self) -> None:
        """Empty a streaming model's state."""
        if not self.identity.channels:
            raise McutrainError("this model keeps no state, so it has no reset or push. Use run.")
        self._ask(Request(Kind.RESET), self._timeout_s)
        self._stream, self._position = [], 0

    def push(self, readings: Ints, progress: Progress = silent) -> Answers:
        """Push each reading once. If the device reboots, the series so far is pushed anew."""
        if self._stream is None:
            self.reset()
        _check(readings, self.identity.channels)
        return self._streamed(partial(self._push, readings), progress)

    def push_blocks(self, blocks: Sequence[Ints], progress: Progress = silent) -> Answers:
        """`push` for sound, with one call of the model and one answer for each block of samples.
        A block has from one sample to a window of them."""
        if self._stream is None:
            self.reset()
        return self._streamed(partial(self._push_blocks, blocks), progress)

    def _streamed(self, pushing: _Pushing, progress: Progress) -> Answers:
        stream, self._stream = self._stream or [], None  # unknown, should this call fail
        lost: list[_Pushing] = []
        for _ in range(_STREAM_ATTEMPTS):
            try:
                for earlier in lost:
                    earlier(silent)
                waited = self._flash_waits()
                results, cycles = pushing(progress)
            except RefusedError as refusal:
                if refusal.status != Refusal.NO_STREAM:
                    raise
                self.reset()
                self._stream, lost = None, stream
                continue
            stream.append(pushing)
            self._stream, ready = stream, results[:, 0] != 0
            waits = self._flash_waits() - waited
            return Answers(results[:, 1:] * ready[:, None], ready, cycles, waits)
        raise LinkError(
            f"link fault: {self.transport.description} keeps restarting. Check its power."
        )

    def trace(self, row: Ints) -> list[int] | None:
        """Every value that one run computes, or None from firmware built without the trace."""
        _check(row[None], self.identity.inputs)
        try:
            return self._ask(Request(Kind.TRACE, row.tolist()), self._timeout_s)
        except RefusedError:
            return None

    def _identify(self) -> Identity:
        values = self._ask(Request(Kind.IDENTIFY), self.transport.patience_s)
        if values[:1] != [PROTOCOL_VERSION] or len(values) != _IDENTITY_VALUES:
            raise LinkError(
                f"{self.transport.description} runs the harness of another release of mcutrain. "
                "Run `mcutrain flash` again."
            )
        _, hash_high, hash_low, *sizes = values
        if min(values) < 0 or not all(0 < size <= MAX_SIZE for size in sizes[:2]):
            raise LinkError(
                f"{self.transport.description} describes an impossible model. "
                "Run `mcutrain flash` again."
            )
        return Identity(hash_high << 16 | hash_low, *sizes)

    def _in_time(self, rows: int) -> int:
        return max(min(rows, self._rows_in_time), 1) if rows > 1 else 1

    @cached_property
    def _rows_in_time(self) -> int:
        """How many rows a request can hold before a slow model would pass for a dead device.

        They get half of the patience, since on Windows the next write waits for a busy USB device.
        """
        start_s = self.transport.now_s()
        self._ask(Request(Kind.RUN, [0] * self.identity.inputs), self._timeout_s)
        return int(self.transport.patience_s / 2 / max(self.transport.now_s() - start_s, 1e-9))

    def _push(self, readings: Ints, progress: Progress) -> tuple[Ints, int]:
        identity = self.identity
        # Two requests are under way, and the device's history must cover both for a retry.
        fitting = min(identity.batch_values // identity.channels, identity.history // 2)
        size = self._in_time(min(fitting, len(readings)))
        batches = _batches(readings, size)
        requests = [
            Request(Kind.PUSH, [self._position + number * size, *batch.ravel().tolist()])
            for number, batch in enumerate(batches)
        ]
        span = identity.history // size
        counts = list(map(len, batches))
        gathered = self._gather(requests, counts, 1 + identity.outputs, span, progress)
        self._position += len(readings)
        return gathered

    def _push_blocks(self, blocks: Sequence[Ints], progress: Progress) -> tuple[Ints, int]:
        requests = [
            Request(Kind.BLOCK, [position, *block.ravel().tolist()])
            for position, block in enumerate(blocks, self._position)
        ]
        width, span = 1 + self.identity.outputs, self.identity.history
        gathered = self._gather(requests, [1] * len(blocks), width, span, progress)
        self._position += len(blocks)
        return gathered

    def _gather(
        self,
        requests: Sequence[Request],
        counts: Sequence[int],
        width: int,
        span: int | None,
        progress: Progress,
    ) -> tuple[Ints, int]:
        results = np.empty((sum(counts), width), dtype=np.int64)
        done = cycles = 0
        replies = self._pipeline.exchange(requests, self._timeout_s, span)
        for count, values in zip(counts, replies, strict=True):
            if len(values) != count * width + 1:
                raise LinkError(
                    f"link fault: {self.transport.description} sent a reply of the wrong length. "
                    "Run `mcutrain flash` again."
                )
            results[done : done + count] = np.reshape(values[:-1], (-1, width))
            done += count
            cycles += values[-1]
            progress("Running on the device", done, len(results))
        return results, cycles

    def _ask(self, request: Request, timeout_s: float) -> list[int]:
        (values,) = self._pipeline.exchange([request], timeout_s)
        return values


def _batches(rows: Ints, size: int) -> list[Ints]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _check(rows: Ints, width: int) -> None:
    if rows.ndim != 2 or rows.shape[1] != width:
        raise McutrainError(f"the device takes rows of {width} values, not shape {rows.shape}.")
    if not np.array_equal(rows, rows.astype(np.int32)):
        raise McutrainError("raw inputs must be whole numbers that fit in 32 bits.")
