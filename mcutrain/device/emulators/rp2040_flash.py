"""What reading flash costs on an RP2040. rp2040py has no cache, and reads flash in no time.

The cache is that of the datasheet's section 2.6.3.1. A miss fetches one word, in the serial clocks
that the flash interface's registers ask for at that moment. The few cycles between transfers are
left out, and so is the DMA's contention with the core for a bank of SRAM.
"""

from array import array
from collections.abc import Callable

from rp2040py.peripherals.dma import RPDMAChannel
from rp2040py.peripherals.ssi import RPSSI
from rp2040py.rp2040 import RP2040

from mcutrain.device.transport import LinkError

_FLASH, _FLASH_END, _SRAM = 0x1000_0000, 0x1400_0000, 0x2000_0000
_OFFSET_MASK, _NO_ALLOCATION, _NO_LOOKUP = 0xFF_FFFF, 1 << 24, 1 << 25  # the aliases of an address
_SETS, _LINE_BYTES = 1024, 8  # in each of two ways
_CYCLE_NS = 8  # rp2040py's core always runs at 125 MHz

_SSI = 0x1800_0000
_CTRLR0, _CTRLR1, _ENABLE, _BAUDR, _DMACR, _DATA, _SPI_CTRLR0 = 0, 4, 8, 0x14, 0x4C, 0x60, 0xF4
_CACHE_CONTROL, _CACHE_FLUSH, _SYST_CVR = 0, 4, 0x18
_EEPROM_READ = 3

_DMA_READ, _DMA_WRITE, _DMA_COUNT, _DMA_CTRL = 0, 4, 8, 0xC
_DREQ_SSI_RX, _SWAPS_BYTES = 39, 1 << 22
_MOVEMENT_MASK, _WORDS_TO_MEMORY = 0x3FC, 0x28  # the size, both increments and the ring

# The start-up code puts this in a reserved entry of the vector table if it leaves nothing in flash.
_MARK_OFFSET, _ALL_IN_SRAM = 0x120, b"SRAM"


class FlashBus:
    """Makes a chip wait for its flash, and counts the waits that its cycle counter sees."""

    def __init__(self, chip: RP2040) -> None:
        self._chip, self._cache = chip, _Cache()
        self._ssi = chip.ssi = chip.peripherals[_SSI >> 12] = _Interface(chip)
        self._miss_cycles = self._waits_at_start = self.timed_wait_cycles = 0
        self._is_watching = False
        _after(chip.ppb, "write_uint32", _SYST_CVR, self._start_timing)
        _after(chip.ppb, "read_uint32", _SYST_CVR, self._stop_timing)
        _after(chip.xip_ctrl, "write_uint32", _CACHE_FLUSH, self._cache.flush)
        _after(chip.xip_ctrl, "write_uint32", _CACHE_CONTROL, self._cache.forget_hits)
        _after(self._ssi, "write_uint32", _ENABLE, self._cache.forget_hits)

    def watch(self) -> None:
        """Charge for reads from now on. That slows the emulator, so it is not done for start-up
        code, nor for an image that says that it reads no flash afterwards."""
        mark = bytes(self._chip.flash[_MARK_OFFSET : _MARK_OFFSET + len(_ALL_IN_SRAM)])
        if self._is_watching or mark == _ALL_IN_SRAM:
            return
        self._is_watching = True
        for access in ("read_uint8", "read_uint16", "read_uint32"):
            setattr(self._chip, access, self._charging(getattr(self._chip, access)))

    def _charging(self, read: Callable[[int], int]) -> Callable[[int], int]:
        """Most reads hit a line that is the last used of its set, and so change nothing. A dict
        answers those without running any Python, which makes code in flash several times as quick
        to emulate."""
        charge, remember = self._charge, self._cache.remember

        class Hits(dict[int, int]):
            def __missing__(self, address: int) -> int:
                if address >= _FLASH_END or address < _FLASH:
                    return read(address)
                is_held, value = charge(address), read(address)
                if is_held:
                    remember(self, address, value)
                return value

        return Hits().__getitem__

    def _charge(self, address: int) -> bool:
        """Tell whether the cache answered."""
        if self._ssi.is_set_for_bursts:
            raise LinkError(f"the emulated RP2040 read flash at {address:#x} during a DMA burst.")
        offset, is_cached = address & _OFFSET_MASK, self._chip.xip_ctrl.ctrl & 1
        if is_cached and not address & _NO_LOOKUP and self._cache.holds(offset):
            return True
        if is_cached and not address & _NO_ALLOCATION:
            self._cache.fill(offset)
        self._miss_cycles += self._ssi.miss_cycles
        self._chip.clock.tick(self._ssi.miss_cycles * _CYCLE_NS)
        return False

    def _start_timing(self) -> None:
        self.watch()
        self._waits_at_start = self._miss_cycles + self._ssi.polling_cycles

    def _stop_timing(self) -> None:
        waits = self._miss_cycles + self._ssi.polling_cycles
        self.timed_wait_cycles += waits - self._waits_at_start
        self._waits_at_start = waits


def _after(block: object, access: str, offset: int, then: Callable[[], None]) -> None:
    """Call `then` after each such access to one register of a block."""
    original = getattr(block, access)

    def followed(at: int, *value: int) -> object:
        result = original(at, *value)
        if at == offset:
            then()
        return result

    setattr(block, access, followed)


class _Cache:
    """Each set lists its lines, the last used first. Each line knows which words it has."""

    def __init__(self) -> None:
        self._sets: list[list[int]] = []
        self._words: dict[int, int] = {}
        self._hits: dict[int, list[tuple[dict[int, int], int]]] = {}
        self.flush()

    def remember(self, hits: dict[int, int], address: int, value: int) -> None:
        """Keep a hit's value in `hits` for as long as its line is the last used of its set."""
        hits[address] = value
        self._hits.setdefault(address // _LINE_BYTES % _SETS, []).append((hits, address))

    def forget_hits(self) -> None:
        for number in list(self._hits):
            self._forget(number)

    def _forget(self, number: int) -> None:
        for hits, address in self._hits.pop(number, ()):
            del hits[address]

    def flush(self) -> None:
        self.forget_hits()
        self._sets, self._words = [[-1, -1] for _ in range(_SETS)], {}

    def holds(self, offset: int) -> bool:
        line = offset // _LINE_BYTES
        if not self._words.get(line, 0) & _word_bit(offset):
            return False
        if (ways := self._sets[line % _SETS])[0] != line:
            ways.reverse()
            self._forget(line % _SETS)
        return True

    def fill(self, offset: int) -> None:
        line = offset // _LINE_BYTES
        ways = self._sets[line % _SETS]
        if line not in ways:
            self._words.pop(ways[1], None)
            ways[1] = line
        if ways[0] != line:
            ways.reverse()
            self._forget(line % _SETS)
        self._words[line] = self._words.get(line, 0) | _word_bit(offset)


def _word_bit(offset: int) -> int:
    return 2 if offset & 4 else 1


class _Interface(RPSSI):
    """rp2040py's flash interface, with the time of a transfer and with long reads by DMA."""

    def __init__(self, chip: RP2040) -> None:
        super().__init__(chip, "SSI")
        self.miss_cycles = self.polling_cycles = self._dma_control = 0
        self.is_set_for_bursts = False
        self._burst: tuple[int, slice, bytes] | None = None
        self._first_poll_ns: float | None = None
        self._end_of_burst = chip.clock.create_alarm(self._finish_burst)
        for channel in chip.dma.channels:
            _after(channel, "read_uint32", _DMA_CTRL, self._on_poll)

    def write_uint32(self, offset: int, value: int) -> None:
        if self._burst:
            raise LinkError("the emulated RP2040 changed its flash interface during a DMA burst.")
        if offset == _DMACR:
            self._dma_control = value
        elif offset == _DATA and self.is_set_for_bursts:
            self._start_burst(value)
        else:
            super().write_uint32(offset, value)
        if offset == _ENABLE:
            is_reading = self.read_uint32(_CTRLR0) >> 8 & 3 == _EEPROM_READ
            self.is_set_for_bursts = bool(value and is_reading and self.read_uint32(_CTRLR1))
            self.miss_cycles = self._transfer_cycles(1)

    def _transfer_cycles(self, words: int) -> int:
        """A command, an address with any mode bits, dummy clocks and data (ssi.h)."""
        lines, spi = 1 << (self.read_uint32(_CTRLR0) >> 21 & 3), self.read_uint32(_SPI_CTRLR0)
        command_bits, address_bits = (0, 4, 8, 16)[spi >> 8 & 3], 4 * (spi >> 2 & 15)
        clocks = command_bits // (lines if spi & 3 == 2 else 1)
        clocks += address_bits // (lines if spi & 3 else 1)
        clocks += (spi >> 11 & 31) + 32 * words // lines
        return int(clocks * self.read_uint32(_BAUDR))

    def _start_burst(self, frame: int) -> None:
        """The words all arrive at the end. Until then their place holds what they are not."""
        chip, words = self.rp2040, self.read_uint32(_CTRLR1) + 1
        channel = next((it for it in chip.dma.channels if self._takes(it, words)), None)
        if channel is None:
            raise LinkError("the emulated RP2040 lost a burst from flash: no DMA channel takes it.")
        has_command = self.read_uint32(_SPI_CTRLR0) >> 8 & 3
        offset = frame & _OFFSET_MASK if has_command else frame >> 8
        data = array("I", bytes(chip.flash[offset : offset + 4 * words]))
        if not channel.read_uint32(_DMA_CTRL) & _SWAPS_BYTES:  # frames are big-endian
            data.byteswap()
        start = channel.read_uint32(_DMA_WRITE) - _SRAM
        place = slice(start, start + 4 * words)
        if start < 0 or place.stop > len(chip.sram):
            raise LinkError("the emulated RP2040 crashed: its DMA wrote outside SRAM.")
        memoryview(chip.sram)[place] = b"\xa5" * (4 * words)
        self._burst = channel.index, place, data.tobytes()
        self._end_of_burst.schedule(self._transfer_cycles(words) * _CYCLE_NS)

    def _takes(self, channel: RPDMAChannel, words: int) -> bool:
        return bool(
            self._dma_control & 1
            and channel.active
            and channel.treq == _DREQ_SSI_RX
            and channel.read_uint32(_DMA_READ) == _SSI + _DATA
            and channel.read_uint32(_DMA_COUNT) == words
            and channel.read_uint32(_DMA_CTRL) & _MOVEMENT_MASK == _WORDS_TO_MEMORY
        )

    def _on_poll(self) -> None:
        if self._burst and self._first_poll_ns is None:
            self._first_poll_ns = self.rp2040.clock.nanos

    def _finish_burst(self) -> None:
        assert self._burst
        chip, (number, place, data) = self.rp2040, self._burst
        memoryview(chip.sram)[place] = data
        chip.dma.channels[number].abort()
        if self._first_poll_ns is not None:
            self.polling_cycles += round((chip.clock.nanos - self._first_poll_ns) / _CYCLE_NS)
        self._burst = self._first_poll_ns = None
