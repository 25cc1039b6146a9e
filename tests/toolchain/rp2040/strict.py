"""Strict mode: an emulated RP2040 that watches its bus, and fails where silicon would."""

import random

from rp2040py.rp2040 import RP2040

from mcutrain.device.emulators import rp2040_usb as usb
from mcutrain.device.emulators.rp2040 import Machine, Port
from mcutrain.device.emulators.rp2040_flash import FlashBus
from mcutrain.device.emulators.usb_host import UsbHost
from mcutrain.toolchain.elf import symbols
from tests.toolchain.rp2040 import clock_tree, flash_chip
from tests.toolchain.rp2040.clock_tree import CLK_PERI, CLK_REF, CLK_SYS, CLK_USB, require

ROM_END, FLASH, FLASH_END, SRAM, SRAM_END = 0x4000, 0x10000000, 0x10200000, 0x20000000, 0x20042000
SSI, SSI_DATA, FLASH_SELECT = 0x18000000, 0x18000060, 0x4001800C
CHIP_ID, IO_BANK, PADS, UART, TIMER = 0x40000000, 0x40014000, 0x4001C000, 0x40034000, 0x40054000
WATCHDOG, USB_RAM, USB_REGISTERS = 0x40058000, 0x50100000, 0x50110000
FLASH_PADS, DMA, VTOR = 0x40020000, 0x50000000, 0xE000ED08
B1, B2 = 1, 2

# The blocks that firmware may use, each with its bit in the reset register.
RESET_BITS = {CHIP_ID: 19, IO_BANK: 5, 0x40018000: 6, PADS: 8, UART: 22, TIMER: 21}
RESET_BITS |= {DMA: 2, FLASH_PADS: 9, USB_RAM: 24, USB_REGISTERS: 24, **clock_tree.PLL_BITS}
NEVER_RESET = {SSI, WATCHDOG, 0xD0000000, 0xE000C000, *clock_tree.BASES}


def is_armv6m(first, second):
    """Of the 32-bit encodings, ARMv6-M has only BL, MSR, MRS and barriers; it lacks CBZ and IT."""
    if first >= 0xE800:
        is_call = first & 0xF800 == 0xF000 and second & 0xD000 == 0xD000
        return is_call or (first & 0xFF80 == 0xF380 and second & 0xD000 == 0x8000)
    return first & 0xF500 != 0xB100 and not (first & 0xFF00 == 0xBF00 and first & 0xF)


class StrictChip(RP2040):
    watching = False

    def watch(self, image, revision, flash_id, is_quad_enabled):
        self.flash_chip = flash_chip.FlashChip(self.peek, is_quad_enabled)
        self.tree, self.revision, self.flash_id = clock_tree.ClockTree(), revision, flash_id
        self.stack_limit, self.lowest_sp = symbols(image.elf)["zero_end"], SRAM_END
        self.baud, self.flash_command = image.board.serial.baud, []
        self.registers, self.has_xip = self.core.registers, False
        for memory in (self.sram, self.usb_dpram):  # RAM does not wake up as zeros
            memory[:] = random.Random(0).randbytes(len(memory))
        self.watching = True

    def peek(self, address):
        return RP2040.read_uint32(self, address)

    def pin_function(self, pin):
        return self.peek(IO_BANK + 4 + 8 * pin) & 0x1F

    def read_uint16(self, address):
        self._check_access(address, 2)
        half = RP2040.read_uint16(self, address)
        if address >= FLASH and address == self.registers[15] & ~1:
            following = RP2040.read_uint16(self, address + 2) if half >= 0xE800 else 0
            require(is_armv6m(half, following), "an instruction that ARMv6-M lacks")
            if self.registers[13] < self.lowest_sp and address < SRAM_END - 256:  # not in boot2
                self.lowest_sp = self.registers[13]
                require(self.lowest_sp >= self.stack_limit, "stack overflow")
        return half

    def read_uint8(self, address):
        self._check_access(address, 1)
        return RP2040.read_uint8(self, address)

    def read_uint32(self, address):
        base = self.watching and self._check_access(address, 4)
        if base in clock_tree.BASES:
            return self.tree.read(address)
        if base == SSI and address in (SSI_DATA, SSI + flash_chip.STATUS) and self._drives_flash():
            return self.flash_chip.read(address - SSI)
        value = self.peek(address)
        if address == CHIP_ID:
            return value & 0x0FFFFFFF | self.revision << 28
        if address == SSI_DATA and self.flash_command[:1] == [0x4B] and len(self.flash_command) > 5:
            return self.flash_id[len(self.flash_command) - 6]
        return value

    def write_uint8(self, address, value):
        require(SRAM <= address < SRAM_END, f"a narrow write to {address:#x}")
        RP2040.write_uint8(self, address, value)

    def write_uint16(self, address, value):
        require(SRAM <= address < SRAM_END, f"a narrow write to {address:#x}")
        self._check_access(address, 2)
        RP2040.write_uint16(self, address, value)

    def write_uint32(self, address, value):
        require(address >= FLASH_END, f"a write to read-only memory at {address:#x}")
        base, register = self._check_access(address, 4), address & ~0x3000
        if base in clock_tree.BASES or register == clock_tree.WATCHDOG_TICK:
            old, alias = self.tree[register], address >> 12 & 3
            self.tree.write(register, (value, old ^ value, old | value, old & ~value)[alias])
            return
        if address == UART:
            self.check_uart(pin=0)
        if address == FLASH_SELECT:
            self.flash_command, self.has_xip = [], False
        if base != SSI or self._write_to_flash_interface(address - SSI, value):
            RP2040.write_uint32(self, address, value)

    def check_uart(self, pin):
        require(self.pin_function(pin) == 2, "a UART pin lacks its function")
        require(self.peek(UART + 0x30) & 0x301 == 0x301, "the UART is off")
        require(self.peek(UART + 0x2C) == 0x70, "the UART is not 8N1 with FIFOs")
        divisor = self.peek(UART + 0x24) + self.peek(UART + 0x28) / 64
        baud = self.tree.hz(CLK_PERI) / 16 / divisor
        require(abs(baud / self.baud - 1) < 0.01, "the baud rate is wrong")

    def _drives_flash(self):
        """Whether firmware leaves the select line to the flash interface."""
        return self.registers[15] >= ROM_END and not self.peek(FLASH_SELECT) >> 8 & 3

    def _write_to_flash_interface(self, offset, value):
        """Tell whether the write is for rp2040py too."""
        self.has_xip = False
        if self.registers[15] < ROM_END:
            self.flash_chip.follow_rom(offset, value)
        elif offset == flash_chip.DATA and not self._drives_flash():
            require(not self.flash_chip.is_continuous, "a command during the continuous read")
            self.flash_command.append(value)
        elif offset == flash_chip.DATA and self.peek(SSI + flash_chip.CTRLR1):
            self.flash_chip.check_burst(value)
            require(self.peek(VTOR) >= SRAM, "a burst starts while the vectors are in flash")
        else:
            self.flash_chip.write(offset, value)
            return offset != flash_chip.DATA
        return True

    def _check_access(self, address, size):
        """Give the base address of the peripheral, if it is one."""
        if address % size:
            require(False, f"an unaligned access at {address:#x}")
        if SRAM <= address < SRAM_END or address < ROM_END:
            return None
        if FLASH <= address < FLASH_END:
            if not self.has_xip:
                require(not self.peek(FLASH_SELECT) >> 8 & 3, "the flash's select line is forced")
                self.flash_chip.check_execute_in_place()
                self.has_xip = True
            return None
        base = address & ~0x3FFF
        if self.registers[15] < ROM_END:  # the ROM is known to work
            return base
        if base in RESET_BITS:
            require(self.tree.released >> RESET_BITS[base] & 1, f"{base:#x} is used in reset")
        else:
            require(base in NEVER_RESET, f"an unmapped access at {address:#x}")
        if base == USB_REGISTERS:
            require(self.tree.hz(CLK_USB) == 48e6, "the USB clock is not 48 MHz")
            require(self.tree.hz(CLK_SYS) > 1.1 * 48e6, "the system clock is too slow for USB")
        if base == TIMER:
            tick = self.tree[clock_tree.WATCHDOG_TICK]
            require(tick == 1 << 9 | int(self.tree.hz(CLK_REF) / 1e6), "the timer has no tick")
        return base


class StrictUsb(usb.UsbController):
    """The controller behind a busy hub, with frames, and with errata E5 and E15."""

    def __init__(self, chip):
        super().__init__(chip)
        self._clock, self._written = chip.clock, {}
        self._frames = self._clock.create_alarm(self._on_frame)
        self._frame_ns = self._idle_since_ns = None
        self.is_stuck_in_reset = self.awaits_status = False

    def _on_frame(self):
        self._frame_ns = self._clock.nanos
        self._frames.schedule(1e6)
        self.start_frame()

    def drive_reset(self, held):
        super().drive_reset(held)
        self.is_stuck_in_reset = self.rp2040.revision < B2
        self._frame_ns = None
        self._frames.cancel() if held else self._frames.schedule(1e6)

    def setup(self, address, request):
        require(not self.is_stuck_in_reset, "erratum E5: the controller never left reset")
        self.awaits_status = True
        return super().setup(address, request)

    def take(self, address, endpoint):
        answer = super().take(address, endpoint)
        if endpoint == 0 and isinstance(answer, usb.Packet):
            self.awaits_status = False
        return answer

    def write_uint32(self, offset, value):
        if offset == usb.ADDRESS and value:
            require(not self.awaits_status, "the address is set before the status stage")
        if offset == usb.MUXING:
            self._follow_line_source(from_gpio=value == 0b1100)
        super().write_uint32(offset, value)

    def _follow_line_source(self, from_gpio):
        if self._idle_since_ns and self._clock.nanos - self._idle_since_ns >= 800e3:
            self.is_stuck_in_reset = False
        self._idle_since_ns = None
        if from_gpio:
            require(self.registers[usb.SIE_STATUS] & usb.IDLE_LINE, "the reset is cut short")
            require(self.registers[0x7C] & 2 and self.registers[0x80] & 4, "the pull-up drops")
            if self.rp2040.peek(IO_BANK + 4 + 8 * 15) == 0x32008:  # function 8, high, not driven
                self._idle_since_ns = self._clock.nanos

    def dpram_updated(self, offset, value):
        if not usb.BUFFER_CONTROLS <= offset < 0x100:
            return
        now_ns = self._clock.nanos
        if value & usb.AVAILABLE:
            earlier, then_ns = self._written.get(offset, (None, now_ns))
            is_settled = earlier == value & ~usb.AVAILABLE and now_ns - then_ns >= 3e9 / 48e6
            require(is_settled, "a buffer is handed over without the delay")
            if offset > 0x84 and value & usb.FULL and self._frame_ns:
                require(now_ns - self._frame_ns < 800e3, "erratum E15: a bulk IN late in a frame")
        self._written[offset] = (value, now_ns)


class StrictBoard:
    """A strict chip that has been given power, and a host that has not yet spoken to it."""

    def __init__(self, image, revision=B2, flash_id=bytes(range(8)), is_quad_enabled=False):
        self.chip = StrictChip()
        self.usb = StrictUsb(self.chip)
        self.machine = Machine(self.chip, self.usb, image.data)
        self.host = UsbHost(self.usb, self.machine.run)
        self.flash = FlashBus(self.chip)
        self.chip.watch(image, revision, flash_id, is_quad_enabled)

    def open_port(self):
        return Port(self.machine, self.host, self.flash)

    def exchange_on_uart(self, data, wait_s=1e-3):
        """Send bytes at the line's own pace, and give what came back."""
        received = bytearray()
        self.chip.uart[0].on_byte = received.append
        for byte in data:
            self.chip.check_uart(pin=1)
            require(self.chip.peek(PADS + 8) & 0x4C == 0x48, "the receive pin is not pulled up")
            require(not self.chip.uart[0].rx_fifo.full, "the receive FIFO overflows")
            self.chip.uart[0].feed_byte(byte)
            self.machine.run(10 / self.chip.baud)
        self.machine.run(wait_s)
        return bytes(received)
