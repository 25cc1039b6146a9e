"""An emulated chip's USB serial port, as a transport."""

from typing import Protocol

from mcutrain.device.emulators.usb_host import PACKET_BYTES, PACKET_S, UsbHost


class Machine(Protocol):
    """An emulated chip. `description` and `patience_s` are those of a `Transport`."""

    description: str
    patience_s: float

    @property
    def is_asleep(self) -> bool: ...
    def now_s(self) -> float: ...
    def run(self, duration_s: float) -> None: ...


class UsbSerial:
    """The transport to a machine's USB serial port."""

    def __init__(self, machine: Machine, host: UsbHost) -> None:
        self.machine, self._host = machine, host
        self.description, self.patience_s = machine.description, machine.patience_s
        self._out, self._in = host.open_serial_port()
        self._unsent = bytearray()

    def now_s(self) -> float:
        return self.machine.now_s()

    def write(self, data: bytes) -> None:
        self._unsent += data

    def read(self, timeout_s: float) -> bytes:
        deadline_s = self.now_s() + timeout_s
        while True:
            if self._unsent and self._host.send(self._out, bytes(self._unsent[:PACKET_BYTES])):
                del self._unsent[:PACKET_BYTES]
            received = self._host.receive(self._in)
            left_s = deadline_s - self.now_s()
            if received or left_s <= 0:
                return received or b""
            self.machine.run(left_s if self.machine.is_asleep else PACKET_S)

    def close(self) -> None:
        """Nothing runs between calls, so there is nothing to stop."""
