"""The RP2350's resets, clocks, pins, UART and USB controller. There is no boot ROM."""

import struct
from typing import ClassVar

from mcutrain.device.emulators.processor import Peripherals, Processor
from mcutrain.device.emulators.rp2040_usb import UsbController
from mcutrain.device.emulators.usb_host import UsbHost
from mcutrain.device.emulators.usb_serial import UsbSerial
from mcutrain.targets.boards import Board
from mcutrain.toolchain import image_file

_CLOCKS, _RESETS, _IO_BANK0, _PADS_BANK0 = 0x4001_0000, 0x4002_0000, 0x4002_8000, 0x4003_8000
_XOSC, _PLL_SYS, _PLL_USB, _UART0 = 0x4004_8000, 0x4005_0000, 0x4005_8000, 0x4007_0000
_TIMER0, _TICKS, _OTP = 0x400B_0000, 0x4010_8000, 0x4013_0000
_USB_RAM, _USB, _SIO, _SYSTEM = 0x5010_0000, 0x5011_0000, 0xD000_0000, 0xE000_E000
_CLK_REF, _CLK_SYS, _CLK_PERI, _CLK_USB = (_CLOCKS + offset for offset in (0x30, 0x3C, 0x48, 0x60))
_UART_FLAGS, _UART_CONTROL, _UART_MASK = _UART0 + 0x18, _UART0 + 0x30, _UART0 + 0x38
_NVIC_ISER, _NVIC_ICER, _USB_IRQ, _UART0_IRQ = _SYSTEM + 0x100, _SYSTEM + 0x180, 14, 33

_RESET_BITS = {
    _IO_BANK0: 6,
    _PADS_BANK0: 9,
    _PLL_SYS: 14,
    _PLL_USB: 15,
    _TIMER0: 23,
    _UART0: 26,
    _USB_RAM: 28,
    _USB: 28,
}
_ALIAS, _SET, _CLEAR = 0x3000, 0x2000, 0x3000
_READY, _CLOCK_ON, _UNDIVIDED, _RX_EMPTY = 1 << 31, 1 << 11, 1 << 16, 1 << 4
_PAD_ISOLATED, _PAD_INPUT = 1 << 8, 1 << 6
_PHY_ISOLATED, _PULL_DOWNS = 1 << 2, 1 << 15
_CRYSTAL_HZ, _FIFO_BYTES, _USB_RAM_BYTES = 12e6, 32, 4096
_SECURE_ARM_IMAGE = struct.pack("<5I", 0xFFFFDED3, 0x10210142, 0x1FF, 0, 0xAB123579)


def _zeros(base: int, *offsets: int) -> dict[int, int]:
    return {base + offset: 0 for offset in offsets}


class Rp2350(Peripherals):
    """Its USB controller is the RP2040's, but for two bits that isolate the PHY at reset."""

    description = (
        "an emulated RP2350 (unicorn: the whole image, with modelled peripherals and no boot ROM)"
    )
    alias_offsets = (0, _SET, _CLEAR)
    reset_values: ClassVar = {
        **_zeros(_CLOCKS, 0x30, 0x38, 0x44, 0x48, 0x60, 0x84),
        _CLK_SYS: 0x41,
        **{clock + 4: _UNDIVIDED for clock in (_CLK_REF, _CLK_SYS, _CLK_USB)},
        _RESETS: 0x1FFF_FFFF,
        _RESETS + 8: 0,
        **_zeros(_IO_BANK0, *range(4, 8 * 30, 8)),
        **{_PADS_BANK0 + 4 + 4 * pin: 0x116 for pin in range(30)},
        **_zeros(_XOSC, 0, 4, 0xC),
        **{pll + 4 * i: x for pll in (_PLL_SYS, _PLL_USB) for i, x in enumerate((1, 0x2D, 0, 0))},
        **_zeros(_UART0, 0, 0x18, 0x24, 0x28, 0x2C, 0x30, 0x38),
        **_zeros(_TIMER0, 0x28),
        **_zeros(_TICKS, 0x18, 0x1C),
        **_zeros(_OTP, 0, 4),
        **_zeros(_USB_RAM, *range(0, _USB_RAM_BYTES, 4)),
        **_zeros(_USB, 0, 0x40, 0x48, 0x4C, 0x50, 0x58, 0x68, 0x74, 0x78, 0x90, 0x98),
        **_zeros(_SIO, 0x18, 0x28, 0x38),
        **_zeros(_SYSTEM, 0x10, 0x14, 0x18, 0x100, 0x104, 0x180, 0x40C, 0xD08),
    }

    def __init__(self, board: Board) -> None:
        super().__init__(board)
        self.registers |= {_USB + 0x40: _PHY_ISOLATED, _USB + 0x4C: _PULL_DOWNS}
        self.usb_dpram = bytearray(_USB_RAM_BYTES)
        self.usb = UsbController(self)  # type: ignore[arg-type]
        self._usb_interrupts, self._in_fifo = False, 0

    def set_interrupt(self, irq: int, raised: bool) -> None:
        """Called by the USB controller."""
        self._usb_interrupts = raised

    def read(self, address: int) -> int:
        registers = self.registers
        if address & -0x1000 == _USB_RAM:
            return int(struct.unpack_from("<I", self.usb_dpram, address - _USB_RAM)[0])
        if address & -0x1000 == _USB:
            return self.usb.read_uint32(address - _USB)
        if address == _UART_FLAGS:
            return 0 if self._in_fifo else _RX_EMPTY
        if address == _UART0 and self._in_fifo:
            self._in_fifo -= 1
            return self.incoming.popleft()
        if address == _RESETS + 8:
            return ~registers[_RESETS] & 0x1FFF_FFFF
        if address in (_CLK_REF + 8, _CLK_SYS + 8):
            return 1 << (registers[address - 8] & 3)
        if address == _XOSC + 4:
            return _READY if registers[_XOSC] == 0xFAB_AA0 else 0
        if address in (_PLL_SYS, _PLL_USB):
            is_powered_down = registers[address + 4] & 0x21
            return registers[address] if is_powered_down else registers[address] | _READY
        return super().read(address)

    def write(self, address: int, value: int) -> None:
        if address == _UART0 and self.registers[_UART_CONTROL]:
            self.outgoing.append(value & 0xFF)
            return
        written = value
        if address < _SIO and (alias := address & _ALIAS):
            address -= alias
            before = self.registers.get(address, 0)
            value = before | value if alias == _SET else before & ~value
        if (bit := _RESET_BITS.get(address & -0x1000)) is not None:
            self.require(not self.registers[_RESETS] >> bit & 1, f"{address:#x} is held in reset")
        super().write(address, value)
        if address == _UART_CONTROL:
            self._check_uart()
        elif address == _NVIC_ICER:
            self.registers[_NVIC_ISER] &= ~value
        elif address & -0x1000 == _USB_RAM:
            struct.pack_into("<I", self.usb_dpram, address - _USB_RAM, value)
        elif address & -0x1000 == _USB:
            self.usb.raw_write_value = written
            self.usb.write_uint32(address - _USB, value)
            self._check_usb()

    def pending_interrupt(self) -> int | None:
        if self._usb_interrupts and self.registers[_NVIC_ISER] >> _USB_IRQ & 1:
            return _USB_IRQ
        enabled = (
            self.registers[_UART_MASK] and self.registers[_NVIC_ISER + 4] >> _UART0_IRQ - 32 & 1
        )
        self._in_fifo = min(len(self.incoming), _FIFO_BYTES) if enabled else 0
        return _UART0_IRQ if self._in_fifo else None

    def _clock_hz(self, clock: int, pll: int) -> float:
        registers = self.registers
        control, power, feedback, post = (registers[pll + 4 * index] for index in range(4))
        vco_hz = _CRYSTAL_HZ / (control & 0x3F or 1) * feedback
        self.require(750e6 <= vco_hz <= 1600e6 and not power & 0x29, "a PLL is not running")
        from_pll = registers[clock] == (1 if clock == _CLK_SYS else _CLOCK_ON)
        self.require(from_pll and registers[clock + 4] == _UNDIVIDED, "a clock is not its PLL's")
        return vco_hz / ((post >> 16 & 7) * (post >> 12 & 7) or 1)

    def _check_usb(self) -> None:
        registers = self.registers
        if self.usb.is_attached:
            self.require(self._clock_hz(_CLK_USB, _PLL_USB) == 48e6, "USB does not have 48 MHz")
            cut_off = registers[_USB + 0x40] & _PHY_ISOLATED or registers[_USB + 0x4C] & _PULL_DOWNS
            self.require(not cut_off, "the USB pins are isolated or pulled down")

    def _check_uart(self) -> None:
        registers, clock_hz = self.registers, self._clock_hz(_CLK_SYS, _PLL_SYS)
        self.require(clock_hz == self.board.clock_hz, "the system clock is wrong")
        self.require(registers[_CLK_PERI] == _CLOCK_ON, "the UART has no clock")
        for pin in (self.board.settings["uart_tx_pin"], self.board.settings["uart_rx_pin"]):
            pad = registers[_PADS_BANK0 + 4 + 4 * pin] & (_PAD_ISOLATED | _PAD_INPUT)
            connected = pad == _PAD_INPUT and registers[_IO_BANK0 + 4 + 8 * pin] == 2
            self.require(connected, f"GPIO{pin} is not connected to the UART")
        self.require_baud(4 * clock_hz / (64 * registers[_UART0 + 0x24] + registers[_UART0 + 0x28]))


def start(board: Board, image: bytes) -> UsbSerial:
    """Enter the image as the boot ROM would, enumerate and open the serial port."""
    peripherals = Rp2350(board)
    bootable = _SECURE_ARM_IMAGE in image_file.unpack(board, image)[:4096]
    peripherals.require(bootable, "the boot ROM would find no image definition")
    processor = Processor(peripherals, image)
    return UsbSerial(processor, UsbHost(peripherals.usb, processor.run))
