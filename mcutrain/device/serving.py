"""Offering an emulated board to other programs, on a pseudo-terminal or a loopback socket."""

import os
import select
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Protocol

from mcutrain.device.transport import LinkError, Transport

_IDLE_S = 0.01
_SLICE_S = 0.001  # of emulated time, between looks at the client
_CHUNK_BYTES = 4096


class Endpoint(Protocol):
    """The end of a connection at which the emulated board sits."""

    port: str
    """What a client opens."""

    def receive(self, timeout_s: float) -> bytes:
        """What the client has written, if anything."""

    def send(self, data: bytes) -> None:
        """Pass bytes on. As on a wire, they are lost if nobody reads them."""

    def close(self) -> None:
        """Hang up."""


def open_endpoint(tcp_port: int | None = None) -> Endpoint:
    """A pseudo-terminal; or a loopback socket, if a port is given (0 for any) and on Windows."""
    if tcp_port is None and sys.platform != "win32":
        return _Terminal()
    return _Loopback(tcp_port or 0)


@dataclass(frozen=True)
class Served:
    """An emulated board that other programs can open."""

    port: str
    ran_on: str
    crashed: Callable[[], bool]
    """Whether the emulator has stopped. Leaving the `with` block then raises the cause."""


@contextmanager
def serve(device: Transport, endpoint: Endpoint) -> Iterator[Served]:
    """Relay in the background for the length of a block, and then close the endpoint."""
    stop = threading.Event()
    with closing(endpoint), ThreadPoolExecutor(1) as pool:
        relaying = pool.submit(relay, device, endpoint, stop.is_set)
        try:
            yield Served(endpoint.port, device.description, relaying.done)
        finally:
            stop.set()
            relaying.result()


def relay(device: Transport, endpoint: Endpoint, stopped: Callable[[], bool]) -> None:
    """Carry bytes both ways until `stopped()`."""
    reply = b""
    while not stopped():
        if request := endpoint.receive(0 if reply else _IDLE_S):
            device.write(request)
        if reply := device.read(_SLICE_S):
            endpoint.send(reply)


class _Terminal:
    def __init__(self) -> None:
        import tty

        # The client's end is held open here too, so that clients can come and go.
        self._own_end, self._client_end = os.openpty()
        tty.setraw(self._client_end)
        os.set_blocking(self._own_end, False)
        self.port = os.ttyname(self._client_end)

    def receive(self, timeout_s: float) -> bytes:
        readable, _, _ = select.select([self._own_end], [], [], timeout_s)
        with suppress(BlockingIOError):
            return os.read(self._own_end, _CHUNK_BYTES) if readable else b""
        return b""

    def send(self, data: bytes) -> None:
        with suppress(BlockingIOError):
            while data and select.select([], [self._own_end], [], _IDLE_S)[1]:
                data = data[os.write(self._own_end, data) :]

    def close(self) -> None:
        os.close(self._own_end)
        os.close(self._client_end)


class _Loopback:
    def __init__(self, tcp_port: int) -> None:
        try:
            self._server = socket.create_server(("127.0.0.1", tcp_port))
        except OSError as error:
            raise LinkError(f"TCP port {tcp_port} is not free. Use --tcp 0 for any.") from error
        self._client: socket.socket | None = None
        self.port = f"socket://127.0.0.1:{self._server.getsockname()[1]}"

    def receive(self, timeout_s: float) -> bytes:
        if not select.select([self._client or self._server], [], [], timeout_s)[0]:
            return b""
        if self._client is None:
            self._client, _ = self._server.accept()
            self._client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            self._client.settimeout(_IDLE_S)
            return b""
        with suppress(OSError):
            if data := self._client.recv(_CHUNK_BYTES):
                return data
        self._client.close()
        self._client = None
        return b""

    def send(self, data: bytes) -> None:
        if self._client:
            with suppress(OSError):
                self._client.sendall(data)

    def close(self) -> None:
        if self._client:
            self._client.close()
        self._server.close()
