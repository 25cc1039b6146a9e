"""The USB controller of the RP2040 and RP2350 as a single-buffered device.

rp2040py's own model starts a transfer as soon as firmware offers a buffer, whatever its address
or toggle. This one moves only when the host sends a token, as the silicon does.
"""

import struct
from collections import defaultdict

from rp2040py.peripherals.peripheral import BasePeripheral
from rp2040py.rp2040 import RP2040

from mcutrain.device.emulators.usb_host import Handshake, Packet

ADDRESS, MAIN_CTRL, FRAME_NUMBER, SIE_CTRL, SIE_STATUS = 0x00, 0x40, 0x48, 0x4C, 0x50
BUFFERS_DONE, STALL_ARM, MUXING, POWER = 0x58, 0x68, 0x74, 0x78
INTERRUPT_ENABLE, INTERRUPT_STATUS = 0x90, 0x98
IDLE_LINE, CONNECTED, SETUP, BUS_RESET = 1 << 2, 1 << 16, 1 << 17, 1 << 19
LENGTH, AVAILABLE, STALL, DATA1, FULL = 0x3FF, 1 << 10, 1 << 11, 1 << 13, 1 << 15
BUFFER_CONTROLS = 0x80

_IRQ = 5
_PULL_UP, _REPORT_BUFFER, _ENABLED = 1 << 16, 1 << 29, 1 << 31
_PHY_CONNECTED, _VBUS_FORCED = 0b1001, 0b1100
_ON_BUFFER, _ON_BUS_RESET, _ON_SETUP, _ON_FRAME = 1 << 4, 1 << 12, 1 << 16, 1 << 17
_CONTROL_BUFFER = 0x100
_WORD = struct.Struct("<I")


class UsbController(BasePeripheral):
    """Registers on the processor's side, and a `Bus` on the host's."""

    def __init__(self, chip: RP2040) -> None:
        super().__init__(chip, "USB")
        self.registers: dict[int, int] = defaultdict(int)
        self._ram = chip.usb_dpram
        self._frame_is_new = False

    def reset(self) -> None:
        self.registers.clear()

    def read_uint32(self, offset: int) -> int:
        if offset == INTERRUPT_STATUS:
            return self._causes() & self.registers[INTERRUPT_ENABLE]
        if offset == FRAME_NUMBER and self._frame_is_new:
            self._frame_is_new = False
            self._update_interrupt()
        return self.registers[offset]

    def write_uint32(self, offset: int, value: int) -> None:
        if offset in (SIE_STATUS, BUFFERS_DONE):  # writing a one clears
            value = self.registers[offset] & ~self.raw_write_value
        self.registers[offset] = value
        self._update_interrupt()

    def dpram_updated(self, offset: int, value: int) -> None:
        """Called for each word that firmware writes to the controller's RAM."""

    @property
    def is_attached(self) -> bool:
        registers = self.registers
        return bool(
            registers[MAIN_CTRL] & 1
            and registers[SIE_CTRL] & _PULL_UP
            and registers[MUXING] == _PHY_CONNECTED
            and registers[POWER] & _VBUS_FORCED == _VBUS_FORCED
        )

    def drive_reset(self, held: bool) -> None:
        status = self.registers[SIE_STATUS] & ~(IDLE_LINE | CONNECTED)
        self.registers[SIE_STATUS] = status | (BUS_RESET if held else IDLE_LINE | CONNECTED)
        self._update_interrupt()

    def start_frame(self) -> None:
        self._frame_is_new = True
        self._update_interrupt()

    def setup(self, address: int, request: bytes) -> Handshake:
        if not self._hears(address):
            return Handshake.SILENCE
        self._ram[: len(request)] = request
        self.registers[STALL_ARM] = 0
        self.registers[SIE_STATUS] |= SETUP
        self._update_interrupt()
        return Handshake.ACK

    def take(self, address: int, endpoint: int) -> Packet | Handshake:
        index = 2 * endpoint
        if refusal := self._refusal(address, index, FULL):
            return refusal
        control, start = self._buffer_control(index), self._buffer(index)
        self._finish(index, control & ~FULL)
        return Packet(bool(control & DATA1), bytes(self._ram[start : start + (control & LENGTH)]))

    def give(self, address: int, endpoint: int, packet: Packet) -> Handshake:
        index = 2 * endpoint + 1
        if refusal := self._refusal(address, index, 0):
            return refusal
        control, start = self._buffer_control(index), self._buffer(index)
        if bool(control & DATA1) != packet.toggle:
            return Handshake.WRONG_TOGGLE
        self._ram[start : start + len(packet.data)] = packet.data
        self._finish(index, control & ~LENGTH | FULL | len(packet.data))
        return Handshake.ACK

    def _hears(self, address: int) -> bool:
        return self.is_attached and address == self.registers[ADDRESS] & 0x7F

    def _refusal(self, address: int, index: int, fullness: int) -> Handshake | None:
        if not self._hears(address) or not self._endpoint_control(index) & _ENABLED:
            return Handshake.SILENCE
        control = self._buffer_control(index)
        if control & STALL and (index > 1 or self.registers[STALL_ARM] >> index & 1):
            return Handshake.STALL
        return None if control & (AVAILABLE | FULL) == AVAILABLE | fullness else Handshake.NAK

    def _endpoint_control(self, index: int) -> int:
        if index < 2:  # endpoint 0 has no such register
            return _ENABLED | self.registers[SIE_CTRL] & _REPORT_BUFFER | _CONTROL_BUFFER
        return int(_WORD.unpack_from(self._ram, 4 * index)[0])

    def _buffer_control(self, index: int) -> int:
        return int(_WORD.unpack_from(self._ram, BUFFER_CONTROLS + 4 * index)[0])

    def _buffer(self, index: int) -> int:
        return self._endpoint_control(index) & 0xFC0

    def _finish(self, index: int, control: int) -> None:
        _WORD.pack_into(self._ram, BUFFER_CONTROLS + 4 * index, control & ~AVAILABLE)
        if self._endpoint_control(index) & _REPORT_BUFFER:
            self.registers[BUFFERS_DONE] |= 1 << index
            self._update_interrupt()

    def _causes(self) -> int:
        status = self.registers[SIE_STATUS]
        return (
            (_ON_BUFFER if self.registers[BUFFERS_DONE] else 0)
            | (_ON_BUS_RESET if status & BUS_RESET else 0)
            | (_ON_SETUP if status & SETUP else 0)
            | (_ON_FRAME if self._frame_is_new else 0)
        )

    def _update_interrupt(self) -> None:
        self.rp2040.set_interrupt(_IRQ, bool(self._causes() & self.registers[INTERRUPT_ENABLE]))
