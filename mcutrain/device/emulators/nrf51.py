"""The nRF51822's clock, pins, UART and timer, as far as the firmware needs them."""

from typing import ClassVar

from mcutrain.device.emulators.processor import Peripherals, Processor
from mcutrain.targets.boards import Board

_HFCLKSTART, _HFCLKSTARTED = 0x4000_0000, 0x4000_0100
_STARTRX, _STARTTX, _RXDRDY, _TXDRDY = 0x4000_2000, 0x4000_2008, 0x4000_2108, 0x4000_211C
_ENABLE, _PSELTXD, _PSELRXD = 0x4000_2500, 0x4000_250C, 0x4000_2514
_RXD, _TXD, _BAUDRATE = 0x4000_2518, 0x4000_251C, 0x4000_2524
_TIMER0 = tuple(0x4000_8000 + offset for offset in (0, 0x40, 0x44, 0x508, 0x510, 0x540, 0x544))
_OUTSET, _PIN_CNF = 0x5000_0508, 0x5000_0700
_ENABLED, _OUTPUT, _DISCONNECTED = 4, 1, 2
_CLOCK_HZ = 16e6


class _Nrf51(Peripherals):
    description = "an emulated nRF51822 (unicorn: the whole image, with modelled peripherals)"
    reset_values: ClassVar = {
        **dict.fromkeys((_HFCLKSTART, _HFCLKSTARTED, _OUTSET, *_TIMER0), 0),
        **dict.fromkeys((_STARTRX, _STARTTX, _RXDRDY, _TXDRDY, _ENABLE, _RXD, _TXD, _BAUDRATE), 0),
        **dict.fromkeys((_PSELTXD, _PSELRXD), 0xFFFF_FFFF),
        **dict.fromkeys(range(_PIN_CNF, _PIN_CNF + 4 * 32, 4), _DISCONNECTED),
    }

    def read(self, address: int) -> int:
        if address == _RXDRDY:
            self.starved = not (self.incoming and self.registers[_STARTRX])
            self.registers[_RXDRDY] = 0 if self.starved else 1
        elif address == _RXD:
            self.require(not self.registers[_RXDRDY], "RXD is read before its event is cleared")
            return self.incoming.popleft() if self.incoming else 0
        return super().read(address)

    def write(self, address: int, value: int) -> None:
        registers = self.registers
        super().write(address, value)
        if address == _TXD and registers[_STARTTX]:
            self.outgoing.append(value & 0xFF)
            registers[_TXDRDY] = 1
        elif address == _HFCLKSTART:
            registers[_HFCLKSTARTED] = value
        elif address in (_STARTRX, _STARTTX):
            self._check_uart()
        elif address in (_PSELTXD, _PSELRXD):
            self.require(not registers[_ENABLE], "a pin is chosen while the UART is on")

    def _check_uart(self) -> None:
        registers = self.registers
        tx, rx = self.board.settings["uart_tx_pin"], self.board.settings["uart_rx_pin"]
        self.require(registers[_HFCLKSTARTED], "the UART runs without the crystal")
        self.require(registers[_ENABLE] == _ENABLED, "the UART is started before it is enabled")
        self.require((registers[_PSELTXD], registers[_PSELRXD]) == (tx, rx), "wrong UART pins")
        idles_high = registers[_PIN_CNF + 4 * tx] & _OUTPUT and registers[_OUTSET] >> tx & 1
        self.require(idles_high, "the TX pin is not a high output")
        self.require(not registers[_PIN_CNF + 4 * rx] & 3, "the RX pin is not an input")
        self.require_baud(registers[_BAUDRATE] * _CLOCK_HZ / 2**32)


def start(board: Board, image: bytes) -> Processor:
    """Power up."""
    return Processor(_Nrf51(board), image)
