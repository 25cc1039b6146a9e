"""A stock MicroPython UF2 in rp2040py, in the place of every serial port.

The emulator is much slower than the chip, so the host's time-outs are put on the chip's clock.
"""

import os
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from rp2040py.device.bootrom import BOOTROM_B1
from rp2040py.device.load_flash import load_uf2
from rp2040py.execute_batch import execute_batch
from rp2040py.rp2040 import RP2040
from rp2040py.usb.cdc import USBCDC

from mcutrain.device.runtimes.repl import Repl

VARIABLE = "MCUTRAIN_MICROPYTHON_UF2"
PORT = "emulated-pico"
_FLASH_ORIGIN = 0x1000_0000
_STEP_S = 0.001
_PACKET_BYTES, _PACKET_US = 64, 60
_LONGEST_BOOT_S = 10

# The least of a few calls, in cycles at 125 MHz, without the loop's own.
TIMER = """
import gc, machine, time
machine.freq(125_000_000)
def cycles(call, argument):
    times = []
    for each in (call, call, call, abs):
        gc.collect()
        given = argument if each is call else 0
        start = time.ticks_us()
        each(given)
        times.append(time.ticks_diff(time.ticks_us(), start) * 125)
    return min(times[:-1]) - times[-1]
"""


def firmware_path():
    """The UF2 that the environment names, or None."""
    return os.environ.get(VARIABLE) or None


class Pico:
    """The chip, which moves only while the host waits, and its USB port as pyserial shows one."""

    def __init__(self, uf2):
        chip = self.rp2040 = RP2040()
        self.clock, self.stopped, self.timeout = chip.clock, False, None
        self._alarm = self.clock.create_alarm(lambda: setattr(self, "stopped", True))
        self._to_host, self._to_chip, self._room = bytearray(), bytearray(), 0
        for access in (f"{verb}_uint{bits}" for verb in ("read", "write") for bits in (8, 16, 32)):
            setattr(chip, access, getattr(chip, access))  # twice as fast
        levels = ("debug", "info", "warning", "error")
        chip.logger = SimpleNamespace(**dict.fromkeys(levels, lambda *_: None))
        chip.simulator = self
        chip.load_bootrom(BOOTROM_B1)
        load_uf2(Path(uf2), chip)
        chip.core.pc = _FLASH_ORIGIN
        self._serial, self._connected = USBCDC(chip.usb_ctrl), False
        self._serial.on_serial_data = self._to_host.extend
        self._serial.on_device_connected = lambda: setattr(self, "_connected", True)
        self._on_other_endpoint = chip.usb_ctrl.on_endpoint_read
        chip.usb_ctrl.on_endpoint_read = self._on_buffer_offered

    def boot(self):
        while not self._connected:
            assert self.monotonic() < _LONGEST_BOOT_S, "the firmware did not bring up USB"
            self.sleep(0.05)

    def monotonic(self):
        return self.clock.nanos * 1e-9

    def sleep(self, duration_s):
        self.stopped = False
        self._alarm.schedule(max(1, round(duration_s * 1e9)))
        while not self.stopped:
            execute_batch(self, 1)

    def opened(self, *_, timeout=None, **__):
        self.timeout = timeout
        self._to_host.clear()
        return self

    def write(self, data):
        self._to_chip += data
        self._deliver()

    def read(self, count=1):
        deadline_s = self.monotonic() + self.timeout
        while len(self._to_host) < count and self.monotonic() < deadline_s:
            self.sleep(_STEP_S)
        data = bytes(self._to_host[:count])
        del self._to_host[:count]
        return data

    def inWaiting(self):
        return len(self._to_host)

    def isOpen(self):
        return True

    def reset_output_buffer(self):
        self._to_chip.clear()

    def close(self):
        pass

    in_waiting = property(inWaiting)

    def _on_buffer_offered(self, endpoint, size):
        """Rp2040py's host would answer at once with an empty packet, which keeps the chip busy."""
        if endpoint and endpoint == self._serial._out_endpoint:
            self._room = min(size, _PACKET_BYTES)
            self._deliver()
        else:
            self._on_other_endpoint(endpoint, size)

    def _deliver(self):
        if self._room and self._to_chip:
            packet, self._room = bytes(self._to_chip[: self._room]), 0
            del self._to_chip[: len(packet)]
            self.rp2040.usb_ctrl.endpoint_read_done(self._serial._out_endpoint, packet, _PACKET_US)


@contextmanager
def plugged_in(pico):
    """Within the block, `PORT` is that board."""
    pico.boot()
    with (
        mock.patch("serial.serial_for_url", pico.opened),
        mock.patch("mpremote.transport_serial.time", pico),
        mock.patch("mcutrain.device.serial_port.time", pico),
    ):
        yield pico


def printed_by(script):
    """The last line that a script prints on the board, after a soft reset."""
    with closing(Repl(PORT, 115_200)) as repl:
        return repl.run(script)
