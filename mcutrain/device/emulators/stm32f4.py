"""The STM32F4's clock gates, port A and USART2, as far as the firmware needs them."""

from typing import ClassVar

from mcutrain.device.emulators.processor import Peripherals, Processor
from mcutrain.targets.boards import Board

_AHB1ENR, _APB1ENR = 0x4002_3830, 0x4002_3840
_MODER, _PUPDR, _AFRL = 0x4002_0000, 0x4002_000C, 0x4002_0020
_SR, _DR, _BRR, _CR1 = 0x4000_4400, 0x4000_4404, 0x4000_4408, 0x4000_440C
_DWT_CTRL, _DWT_CYCCNT, _DEMCR = 0xE000_1000, 0xE000_1004, 0xE000_EDFC
_RXNE, _TXE = 1 << 5, 1 << 7
_ON_WITH_8N1 = 0x200C
_DEBUG_PIN_MODES = 0xA800_0000
_HSI_HZ = 16e6


class _Stm32f4(Peripherals):
    description = "an emulated STM32F4 (unicorn: the whole image, with modelled peripherals)"
    reset_values: ClassVar = {
        **dict.fromkeys((_AHB1ENR, _APB1ENR, _AFRL, _SR, _DR, _BRR, _CR1), 0),
        **dict.fromkeys((_DWT_CTRL, _DWT_CYCCNT, _DEMCR), 0),
        _MODER: _DEBUG_PIN_MODES,
        _PUPDR: 0x6400_0000,
    }
    _polled = False

    def read(self, address: int) -> int:
        if address == _SR:
            has_byte = bool(self.incoming and self.registers[_CR1])
            # The port can always take a byte, so a second look in a row is a wait for input.
            self.starved = self._polled and not has_byte
            self._polled = not self.starved
            return _TXE | _RXNE if has_byte else _TXE
        if address == _DR:
            self._polled = False
            return self.incoming.popleft() if self.incoming else 0
        return super().read(address)

    def write(self, address: int, value: int) -> None:
        registers = self.registers
        super().write(address, value)
        if address == _DR and registers[_CR1]:
            self._polled = False
            self.outgoing.append(value & 0xFF)
        elif address in (_MODER, _PUPDR, _AFRL):
            self.require(registers[_AHB1ENR] & 1, "port A has no clock")
        elif address in (_BRR, _CR1):
            self.require(registers[_APB1ENR] >> 17 & 1, "USART2 has no clock")
        if address == _CR1:
            self.require(value == _ON_WITH_8N1, "USART2 is not on both ways with 8N1")
            routed = registers[_MODER] >> 4 & 0xF == 0xA and registers[_AFRL] >> 8 & 0xFF == 0x77
            self.require(routed, "PA2 and PA3 are not USART2's")
            kept = registers[_MODER] & 0xFC00_0000 == _DEBUG_PIN_MODES
            self.require(kept, "the debugger's pins are lost")
            self.require_baud(_HSI_HZ / max(registers[_BRR], 1))


def start(board: Board, image: bytes) -> Processor:
    """Power up."""
    return Processor(_Stm32f4(board), image)
