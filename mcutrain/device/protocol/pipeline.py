"""Getting each request answered over a line that loses bytes, with several under way at once.

A device answers in order. So a reply proves that every earlier request still unanswered was lost,
and only then is one sent again. Silence is met with a small probe, whose reply gives the same
proof. A slow device is therefore never handed the same work twice.
"""

import heapq
import itertools
import logging
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mcutrain.codegen.harness import Kind, Refusal
from mcutrain.device.protocol import frames
from mcutrain.device.transport import LinkError, Transport
from mcutrain.errors import quoted

_log = logging.getLogger(__name__)

_TAGS = range(64, 8192)  # those that take two bytes
_PROBES_PER_PATIENCE = 16
_OVERHEARD_BYTES = 200
_LINE_ENDS, _OTHER_BYTES = (5, -7), (6, -8)  # values that travel as LF and CR, and as FF and SI
_TRIALS = 3  # a frame's tag or checksum holds a line end by chance one time in 25


@dataclass(frozen=True)
class Request:
    """One message to the device."""

    kind: Kind
    values: Sequence[int] = ()


class RefusedError(LinkError):
    """The device understood a request and declined it."""

    def __init__(self, device: str, request: Request, status: int) -> None:
        super().__init__(f"{device} refused to {request.kind.name.lower()}. Flash it again.")
        self.status = status


@dataclass(frozen=True)
class _Sent:
    tag: int
    index: int | None  # of the request; a probe has none
    end: int  # the count of bytes written once all of it is out


class Pipeline:
    """The requests under way on one transport."""

    def __init__(self, transport: Transport) -> None:
        self.receive_bytes = 0
        """How far the device lets the host run ahead of the request that it is working on."""
        self.retries = 0
        self._transport = transport
        self._tags = itertools.cycle(_TAGS)
        self._unsent: list[int] = []  # a heap of indices
        self._under_way: deque[_Sent] = deque()
        self._written = 0
        self._outgoing = b""
        self._incoming = b""
        self._overheard = b""
        self._last_frame_s: float | None = None
        self._busy_since_s = 0.0
        self._translates = False

    def exchange(
        self, requests: Sequence[Request], timeout_s: float, span: int | None = None
    ) -> Iterator[list[int]]:
        """Yield the values of each request's reply, in order.

        It fails if the next reply takes over `timeout_s`. With a `span`, no request goes out
        until the one that many places before it has been answered.
        """
        self._under_way.clear()
        self._outgoing = b""
        self._busy_since_s = self._transport.now_s()
        self._unsent = list(range(len(requests)))
        replies: dict[int, list[int]] = {}
        for index in range(len(requests)):
            deadline_s = self._transport.now_s() + timeout_s
            while index not in replies:
                if self._transport.now_s() >= deadline_s:
                    raise LinkError(self._diagnosis(timeout_s))
                self._send(requests, before=index + (span or len(requests)))
                for answered, status, values in self._receive():
                    if status == 0:
                        replies[answered] = values
                    elif status in (None, Refusal.OUT_OF_ORDER):
                        heapq.heappush(self._unsent, answered)
                        self.retries += 1
                    else:
                        raise RefusedError(self._transport.description, requests[answered], status)
            yield replies.pop(index)

    def _send(self, requests: Sequence[Request], before: int) -> None:
        """Write as many bytes as the device has room for, even if that ends in mid-frame."""
        while self._outgoing or (self._unsent and self._unsent[0] < before):
            if not self._outgoing:
                index = heapq.heappop(self._unsent)
                self._queue(requests[index], index, after_noise=not self._under_way)
            room = self._under_way[0].end + self.receive_bytes - self._written
            if room <= 0:
                return
            self._write(room)

    def _queue(self, request: Request, index: int | None, after_noise: bool) -> None:
        tag = next(self._tags)
        _log.debug("sent %s, tag %d: %s", request.kind.name, tag, request.values)
        lead = frames.DELIMITER if after_noise else b""
        self._outgoing = lead + frames.encode([request.kind, tag, *request.values])
        self._under_way.append(_Sent(tag, index, self._written + len(self._outgoing)))

    def _write(self, count: int) -> None:
        data, self._outgoing = self._outgoing[:count], self._outgoing[count:]
        self._written += len(data)
        self._transport.write(data)

    def _receive(self) -> list[tuple[int, int | None, list[int]]]:
        """Wait for news of requests: index, status (None if it was lost) and values."""
        now_s, patience_s = self._transport.now_s(), self._transport.patience_s
        # A device that is long silent may be at work, and more probes would fill its buffer.
        is_busy = self._last_frame_s is not None and now_s - self._busy_since_s > patience_s
        probe_s = now_s + (patience_s if is_busy else patience_s / _PROBES_PER_PATIENCE)
        while (left_s := probe_s - self._transport.now_s()) > 0:
            data = self._transport.read(left_s)
            if not data:
                break
            waiting = len(self._under_way)
            news = [item for reply in self._replies(data) for item in self._settle(*reply)]
            if len(self._under_way) < waiting:  # even a probe's reply makes room to send
                return news
        self._probe()
        return []

    def _probe(self) -> None:
        _log.debug("no reply yet; bytes of an unfinished frame: %r", self._incoming)
        # A frame that is half out is cut short by the probe, and will start again.
        if self._outgoing and (cut := self._under_way.pop().index) is not None:
            heapq.heappush(self._unsent, cut)
        self._queue(Request(Kind.IDENTIFY), None, after_noise=True)
        self._write(len(self._outgoing))

    def _replies(self, data: bytes) -> Iterator[tuple[int, int, list[int]]]:
        self._overheard += data[: _OVERHEARD_BYTES - len(self._overheard)]
        *whole, self._incoming = (self._incoming + data).split(frames.DELIMITER)
        for frame in whole:
            message = frames.decode(frame)
            if message and len(message) >= 2 and message[0] <= 0:
                self._last_frame_s = self._busy_since_s = self._transport.now_s()
                _log.debug("received tag %d, status %d: %s", message[1], message[0], message[2:])
                yield message[1], message[0], message[2:]
            elif frame:
                if message is None and frames.decode(frame.replace(b"\r\n", b"\n")):
                    self._translates = True
                _log.debug("received bytes that are no reply: %r", frame)

    def _settle(
        self, tag: int, status: int, values: list[int]
    ) -> Iterator[tuple[int, int | None, list[int]]]:
        while any(sent.tag == tag for sent in self._under_way):
            sent = self._under_way.popleft()
            if sent.index is not None:
                yield sent.index, status if sent.tag == tag else None, values

    def _answers(self, values: Sequence[int]) -> bool:
        """Whether a probe gets through that carries `values`, which the harness passes over."""
        for _ in range(_TRIALS):
            self._under_way.clear()
            self._queue(Request(Kind.IDENTIFY, values), None, after_noise=True)
            tag = self._under_way[0].tag
            self._write(len(self._outgoing))
            deadline_s = self._transport.now_s() + self._transport.patience_s / _PROBES_PER_PATIENCE
            while (left_s := deadline_s - self._transport.now_s()) > 0:
                if any(reply[0] == tag for reply in self._replies(self._transport.read(left_s))):
                    return True
        return False

    def _diagnosis(self, waited_s: float) -> str:
        device = self._transport.description
        heard_s, patience_s = self._last_frame_s, self._transport.patience_s
        is_alive = heard_s is not None and self._transport.now_s() - heard_s < patience_s
        if self._translates or (
            is_alive and self._answers(_OTHER_BYTES) and not self._answers(_LINE_ENDS)
        ):
            return (
                f"link fault: {device} translates line ends, which damages messages. Give the "
                "harness functions that pass raw bytes, not a console's getchar and putchar."
            )
        if is_alive:
            return (
                f"link fault: {device} answers, but longer messages keep getting damaged. "
                "Check the cable, and that the firmware's receive buffer is as large as it says."
            )
        if heard_s is not None:
            return (
                f"link fault: {device} stopped answering, and was given {waited_s:.3g} s. Either "
                "one inference takes it longer, or it has crashed or lost power."
            )
        if self._overheard:
            text = re.sub(rb"[^!-~]+", b" ", self._overheard).decode().strip()
            return (
                f"{device} sends {quoted(text)}, which is not mcutrain's protocol. "
                "It runs other firmware, or at another baud rate: run `mcutrain flash`."
            )
        return f"{device} does not answer. Run `mcutrain flash` to put the harness on it."
