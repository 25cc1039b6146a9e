"""A USB host for one emulated serial device (USB 2.0, chapters 8 and 9)."""

import struct
from collections import defaultdict
from collections.abc import Callable, Iterator
from enum import Enum, IntEnum
from typing import NamedTuple, Protocol

from mcutrain.device.transport import LinkError

PACKET_BYTES = 64
PACKET_S = 50e-6
"""About what a full packet takes on the wire."""

_IN = 0x80
_RESET_S = 100e-6  # 10 ms on a real bus, through which firmware only waits
_RESET_RECOVERY_S = 10e-3
_ADDRESS_RECOVERY_S = 2e-3
_ANSWER_LIMIT_S = 50e-3
_ATTACH_LIMIT_S = 0.25
_CONFIGURATION, _INTERFACE, _ENDPOINT = 2, 4, 5  # types of descriptor
_SERIAL_DATA, _BULK = 10, 2  # an interface's class and an endpoint's type
_DTR_AND_RTS = 3


class ControlRequest(IntEnum):
    """bmRequestType in the low byte, and bRequest in the high one."""

    SET_ADDRESS = 0x0500
    GET_DESCRIPTOR = 0x0680
    SET_CONFIGURATION = 0x0900
    SET_CONTROL_LINE_STATE = 0x2221


class Handshake(Enum):
    """How a device meets a token. Each value reads after "the USB device"."""

    ACK = "accepted"
    NAK = "stayed busy"
    STALL = "stalled"
    SILENCE = "did not answer"
    WRONG_TOGGLE = "used the wrong DATA0/1 toggle"


class Packet(NamedTuple):
    toggle: bool
    data: bytes


class Bus(Protocol):
    """The cable to a device's controller. `take` is an IN token and `give` an OUT token."""

    @property
    def is_attached(self) -> bool: ...
    def drive_reset(self, held: bool) -> None: ...
    def setup(self, address: int, request: bytes) -> Handshake: ...
    def take(self, address: int, endpoint: int) -> Packet | Handshake: ...
    def give(self, address: int, endpoint: int, packet: Packet) -> Handshake: ...


class UsbHost:
    """Drives `bus`, and calls `wait` with the seconds for which the device is to run."""

    def __init__(self, bus: Bus, wait: Callable[[float], None]) -> None:
        self.bus, self.wait = bus, wait
        self.address = 0
        self.toggles: dict[int, bool] = defaultdict(bool)

    def open_serial_port(self) -> tuple[int, int]:
        """Enumerate in the fewest steps, and give the addresses of the OUT and IN endpoints."""
        self.await_attachment()
        self.reset()
        self.set_address(1)
        configuration = self.read(ControlRequest.GET_DESCRIPTOR, _CONFIGURATION << 8, 0, 255)
        parts = list(descriptors(configuration))
        if not any(part[1] == _INTERFACE and part[5] == _SERIAL_DATA for part in parts):
            raise LinkError(
                "the emulated board shows no serial port, so it is probably in its boot loader "
                "with a damaged image. Build the image again."
            )
        bulk = sorted(part[2] for part in parts if part[1] == _ENDPOINT and part[3] == _BULK)
        self.write(ControlRequest.SET_CONFIGURATION, 1)
        self.write(ControlRequest.SET_CONTROL_LINE_STATE, _DTR_AND_RTS)
        return bulk[0], bulk[-1]

    def await_attachment(self) -> None:
        for _ in range(round(_ATTACH_LIMIT_S / _ADDRESS_RECOVERY_S)):
            if self.bus.is_attached:
                return
            self.wait(_ADDRESS_RECOVERY_S)
        raise LinkError("the emulated board never appeared on USB. Build the image again.")

    def reset(self, duration_s: float = _RESET_S) -> None:
        self.bus.drive_reset(True)
        self.wait(duration_s)
        self.bus.drive_reset(False)
        self.wait(_RESET_RECOVERY_S)
        self.address = 0
        self.toggles.clear()

    def set_address(self, address: int) -> None:
        self.write(ControlRequest.SET_ADDRESS, address)
        self.wait(_ADDRESS_RECOVERY_S)
        self.address = address

    def read(self, request: int, value: int, index: int, length: int) -> bytes:
        """A control transfer with data from the device."""
        self.send_setup(request, value, index, length)
        reply = packet = self.insist(lambda: self.receive(_IN))
        while len(packet) == PACKET_BYTES and len(reply) < length:
            packet = self.insist(lambda: self.receive(_IN))
            reply += packet
        self.insist(lambda: b"" if self.send(0, b"") else None)
        return reply

    def write(self, request: int, value: int = 0, index: int = 0, data: bytes = b"") -> None:
        """A control transfer with at most one packet of data for the device."""
        self.send_setup(request, value, index, len(data))
        if data:
            self.insist(lambda: b"" if self.send(0, data) else None)
        if self.insist(lambda: self.receive(_IN)):
            raise LinkError("the USB device sent data in a status stage.")

    def send_setup(self, *fields: int) -> None:
        _accepted(self.bus.setup(self.address, struct.pack("<4H", *fields)))
        self.toggles[0] = self.toggles[_IN] = True

    def insist(self, attempt: Callable[[], bytes | None]) -> bytes:
        """Repeat a token while the device is busy."""
        for _ in range(round(_ANSWER_LIMIT_S / PACKET_S)):
            self.wait(PACKET_S)
            if (data := attempt()) is not None:
                return data
        raise LinkError(f"the USB device {Handshake.NAK.value}.")

    def send(self, endpoint: int, data: bytes) -> bool:
        """Offer one packet, and say whether it was taken."""
        packet = Packet(self.toggles[endpoint], data)
        taken = _accepted(self.bus.give(self.address, endpoint, packet))
        self.toggles[endpoint] ^= taken
        return taken

    def receive(self, endpoint: int) -> bytes | None:
        """Ask for one packet."""
        answer = self.bus.take(self.address, endpoint & ~_IN)
        if isinstance(answer, Handshake):
            _accepted(answer)
            return None
        if answer.toggle != self.toggles[endpoint]:
            _accepted(Handshake.WRONG_TOGGLE)
        self.toggles[endpoint] ^= True
        return answer.data


def descriptors(configuration: bytes) -> Iterator[bytes]:
    """The descriptors that make up a configuration."""
    while configuration and configuration[0] >= 2:
        yield configuration[: configuration[0]]
        configuration = configuration[configuration[0] :]


def _accepted(handshake: Handshake) -> bool:
    if handshake not in (Handshake.ACK, Handshake.NAK):
        raise LinkError(f"the USB device {handshake.value}.")
    return handshake is Handshake.ACK
