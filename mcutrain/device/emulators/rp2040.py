"""An RP2040 in rp2040py. It boots a UF2 through the real boot ROM and is reached over USB."""

from rp2040py.device.bootrom import BOOTROM_B1
from rp2040py.execute_batch import execute_batch
from rp2040py.rp2040 import RP2040

from mcutrain.device.emulators.rp2040_flash import FlashBus
from mcutrain.device.emulators.rp2040_usb import UsbController
from mcutrain.device.emulators.usb_host import UsbHost
from mcutrain.device.emulators.usb_serial import UsbSerial
from mcutrain.device.transport import LinkError
from mcutrain.targets.boards import Board
from mcutrain.toolchain import uf2

_FAMILY = 0xE48BFF56
_FLASH_ORIGIN = 0x1000_0000
_USB_REGISTERS = 0x50110  # rp2040py's key for a block is its address over 4,096
_WATCHDOG_CTRL = 0
_FAULT_SOURCES = ("RP2040", "CortexM0Core")


class Machine:
    """The chip and its clock. It moves only inside `run`."""

    description = "an emulated RP2040"
    patience_s = 0.25

    def __init__(self, chip: RP2040, usb: UsbController, image: bytes) -> None:
        self.rp2040, self.clock, self.stopped = chip, chip.clock, False  # as `execute_batch` wants
        self._alarm = self.clock.create_alarm(self._stop)
        # The compiled core looks these up at each access. Bound beforehand, it runs twice as fast.
        for access in (f"{verb}_uint{bits}" for verb in ("read", "write") for bits in (8, 16, 32)):
            setattr(chip, access, getattr(chip, access))
        chip.logger = _FaultLog()
        chip.on_break = self._on_break
        chip.watchdog.on_watchdog_trigger = self._on_watchdog
        chip.load_bootrom(BOOTROM_B1)
        chip.usb_ctrl = chip.peripherals[_USB_REGISTERS] = usb  # type: ignore[assignment]
        pages = list(uf2.pages(image, _FAMILY))
        if not pages:
            raise LinkError("the image is not a UF2 file for the RP2040. Build it again.")
        for address, page in pages:
            offset = address - _FLASH_ORIGIN
            if not 0 <= offset <= len(chip.flash) - len(page):
                raise LinkError(f"the image has a block at {address:#x}, which is not in flash.")
            chip.flash[offset : offset + len(page)] = page

    @property
    def is_asleep(self) -> bool:
        return bool(self.rp2040.core.waiting)

    def now_s(self) -> float:
        return self.clock.nanos * 1e-9

    def run(self, duration_s: float) -> None:
        """Let time pass. Time that the core spends asleep costs nothing."""
        self.stopped = False
        self._alarm.schedule(max(1, round(duration_s * 1e9)))
        while not self.stopped:
            execute_batch(self, 1)  # type: ignore[arg-type]

    def _stop(self) -> None:
        self.stopped = True

    def _on_watchdog(self) -> None:
        """Start again in the ROM, which rp2040py would skip."""
        self.rp2040.watchdog.write_uint32(_WATCHDOG_CTRL, 0)
        self.rp2040.reset(preserve_flash=True, from_watchdog=True)

    def _on_break(self, code: int) -> None:
        raise LinkError(f"the emulated RP2040 stopped at a trap near {self.rp2040.core.pc:#x}.")


class _FaultLog:
    """rp2040py only logs a bad address or instruction, at which silicon would fault."""

    def warning(self, component: str, message: str) -> None:
        if component in _FAULT_SOURCES:
            raise LinkError(f"the emulated RP2040 crashed: {message}.")

    def debug(self, component: str, message: str) -> None:
        pass

    info = debug
    error = warning


class Port(UsbSerial):
    """The serial port of a chip that waits for its flash."""

    def __init__(self, machine: Machine, host: UsbHost, flash: FlashBus) -> None:
        super().__init__(machine, host)
        self._flash = flash
        flash.watch()

    @property
    def flash_wait_cycles(self) -> int:
        """The part of all cycles counted so far that was spent waiting for flash."""
        return self._flash.timed_wait_cycles


def start(board: Board, image: bytes) -> UsbSerial:
    """Power up, enumerate and open the serial port."""
    chip = RP2040()
    usb = UsbController(chip)
    machine = Machine(chip, usb, image)
    return Port(machine, UsbHost(usb, machine.run), FlashBus(chip))
