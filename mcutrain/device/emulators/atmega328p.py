"""An ATmega328P in simavr's library, which counts every cycle. It is reached over its UART."""

import ctypes
from collections import deque
from ctypes import c_char_p, c_int, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from ctypes.util import find_library
from functools import cache

from mcutrain.device.transport import LinkError
from mcutrain.targets.boards import Board
from mcutrain.toolchain import image_file

_RUNNING, _SLEEPING = 2, 3
_UART_INPUT, _UART_OUTPUT, _UART_IS_FULL = 0, 1, 3
_UART_SIGNALS = int.from_bytes(b"uar0")
_UART_SET_FLAGS = int.from_bytes(b"uas0")
_RAM = range(0x100, 0x900)
_UNSET_RAM = 0xA5  # not zero, which start-up code must not rely on
_SLICE_CYCLES = 20_000
_START_UP_S = 0.01

_OnSignal = ctypes.CFUNCTYPE(None, c_void_p, c_uint32, c_void_p)
_OnSleep = ctypes.CFUNCTYPE(None, c_void_p, c_uint64)
_OnLog = ctypes.CFUNCTYPE(None)
# At module level, since the library keeps them. Its own would print, and sleep in real time.
_NO_LOG = _OnLog(lambda: None)
_NO_SLEEP = _OnSleep(lambda chip, cycles: None)


class _Chip(ctypes.Structure):
    """The start of `avr_t`, as in sim_avr.h of simavr 1.6."""

    _fields_ = (
        ("name", c_char_p),
        ("io_and_ram_ends", c_uint16 * 2),
        ("flash_and_eeprom_ends", c_uint32 * 2),
        ("identity", c_uint8 * 11),
        ("address_extension", c_uint16 * 2),
        ("address_size", c_uint8),
        ("reset_flags", c_uint32 * 4),
        ("code_end", c_uint32),
        ("state", c_int),
        ("frequency", c_uint32),
        ("voltages", c_uint32 * 3),
        ("cycle", c_uint64),
        ("run_cycle_count", c_uint64),
        ("run_cycle_limit", c_uint64),
        ("sleep_us", c_uint32),
        ("time_base", c_uint64),
        ("hooks", c_void_p * 5),
        ("run", c_void_p),
        ("sleep", c_void_p),
    )


@cache
def _library() -> ctypes.CDLL:
    name = find_library("simavr")
    if name is None:
        raise LinkError(
            "emulating an AVR needs simavr's library. Install the Debian package simavr."
        )
    library = ctypes.CDLL(name)
    library.avr_make_mcu_by_name.restype = ctypes.POINTER(_Chip)
    library.avr_io_getirq.restype = c_void_p
    library.avr_global_logger_set(_NO_LOG)
    return library


class Simavr:
    """The transport to an emulated chip's UART. The chip moves only inside `read`."""

    description = "an emulated ATmega328P (simavr: the whole image, without the boot loader)"
    patience_s = 4.0

    def __init__(self, flash: bytes, clock_hz: int) -> None:
        self._simavr = simavr = _library()
        self._chip = chip = simavr.avr_make_mcu_by_name(b"atmega328p")
        simavr.avr_init(chip)
        self._fields = fields = chip.contents
        if fields.sleep != ctypes.cast(simavr.avr_callback_sleep_raw, c_void_p).value:
            raise LinkError("this release of simavr cannot be driven. Install simavr 1.6.")
        fields.frequency = clock_hz
        fields.sleep = ctypes.cast(_NO_SLEEP, c_void_p)
        for address in _RAM:
            simavr.avr_core_watch_write(chip, address, _UNSET_RAM)
        simavr.avr_loadcode(chip, flash, len(flash), 0)
        simavr.avr_ioctl(chip, _UART_SET_FLAGS, ctypes.byref(c_uint32(0)))  # no echo, no naps

        self._unsent: deque[int] = deque()
        self._received = bytearray()
        self._has_room = True
        self._input = self._signal(_UART_INPUT)
        self._listeners = {
            _UART_OUTPUT: _OnSignal(lambda signal, byte, _: self._received.append(byte)),
            _UART_IS_FULL: _OnSignal(lambda signal, on, _: self._set_room(not on)),
        }
        for number, listener in self._listeners.items():
            simavr.avr_irq_register_notify(self._signal(number), listener, None)
        self._run(round(_START_UP_S * clock_hz))

    def now_s(self) -> float:
        return float(self._fields.cycle / self._fields.frequency)

    def write(self, data: bytes) -> None:
        self._unsent += data

    def read(self, timeout_s: float) -> bytes:
        deadline_s = self.now_s() + timeout_s
        while not self._received and self.now_s() < deadline_s:
            while self._unsent and self._has_room:
                self._simavr.avr_raise_irq(self._input, self._unsent.popleft())
            self._run(_SLICE_CYCLES)
        received = bytes(self._received)
        self._received.clear()
        return received

    def close(self) -> None:
        if self._listeners:
            self._simavr.avr_terminate(self._chip)
            self._listeners = {}

    def ram(self) -> bytes:
        """What the RAM holds."""
        return bytes(self._simavr.avr_core_watch_read(self._chip, each) & 0xFF for each in _RAM)

    def _signal(self, number: int) -> c_void_p:
        return c_void_p(self._simavr.avr_io_getirq(self._chip, _UART_SIGNALS, number))

    def _set_room(self, has_room: bool) -> None:
        self._has_room = has_room

    def _run(self, cycles: int) -> None:
        fields, chip, run = self._fields, self._chip, self._simavr.avr_run
        end = fields.cycle + cycles
        # Without a limit each call runs one instruction, and a reset undoes it.
        fields.run_cycle_limit = _SLICE_CYCLES
        while fields.cycle < end:
            if run(chip) not in (_RUNNING, _SLEEPING):
                raise LinkError("the emulated ATmega328P crashed. Build the image again.")


def start(board: Board, image: bytes) -> Simavr:
    """Power up."""
    return Simavr(image_file.unpack(board, image), board.clock_hz or 0)
