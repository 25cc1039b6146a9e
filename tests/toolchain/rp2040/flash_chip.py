"""A W25Q flash at the far end of the flash interface, and the rules that both of them set."""

from collections import deque

from tests.toolchain.rp2040.clock_tree import require

CTRLR0, CTRLR1, ENABLE, BAUDR, STATUS, DMACR, DATA = 0, 4, 8, 0x14, 0x28, 0x4C, 0x60
SAMPLE_DELAY, SPI_CTRLR0 = 0xF0, 0xF4
BYTES, PLAIN_WORDS, QUAD_WORDS = 0x00070000, 0x001F0300, 0x005F0300
BUSY, ALL_SENT, HAS_RECEIVED = 1, 4, 8


class FlashChip:
    """It follows what firmware sends while the interface itself drives the select line."""

    def __init__(self, peek, is_quad_enabled):
        self._peek, self.is_quad_enabled = peek, is_quad_enabled
        self._settings = dict.fromkeys((CTRLR0, CTRLR1, ENABLE, BAUDR, SAMPLE_DELAY, SPI_CTRLR0), 0)
        self._sending, self._received = [], deque()
        self._may_write = self.is_continuous = False
        self._busy_polls = self._polls = 0

    def write(self, offset, value):
        if offset == DATA:
            self._sending.append(value)
            self._polls = 0
            return
        require(not self._sending, "a flash command is cut short")
        if offset == ENABLE:
            self._received.clear()
        elif offset != DMACR:
            require(not self._settings[ENABLE], "the flash interface is set while it is enabled")
        self._settings[offset] = value

    def follow_rom(self, offset, value):
        """The ROM is known to work. Whenever it sends, it has ended the continuous read."""
        self._settings[offset] = value
        if offset == DATA:
            self.is_continuous = False

    def read(self, offset):
        if offset == DATA:
            require(self._received, "the flash's answer is read before it has come")
            return self._received.popleft()
        if self._sending:
            self._polls += 1
            if self._polls <= 2:  # the FIFO is empty before the last byte has left
                return BUSY if self._polls == 1 else BUSY | ALL_SENT
            self._received += self._answer(*self._sending)
            self._sending = []
        return ALL_SENT | (HAS_RECEIVED if self._received else 0)

    def _answer(self, command, *rest):
        require(not self.is_continuous, "a command is sent during the continuous read")
        if command == 0x05:
            self._busy_polls = max(self._busy_polls - 1, 0)
            return [0xFF, 3 if self._busy_polls else 0]
        require(not self._busy_polls, "a command is sent while the flash is busy")
        if command == 0xEB:
            self._check_quad_read(command_format=2 << 8 | 1)
            self.is_continuous = rest[0] & 0x30 == 0x20
            return [0]
        require(self._settings[CTRLR0] == BYTES, "a command is not sent as bytes")
        if command == 0x35:
            return [0xFF, 2 if self.is_quad_enabled else 0]
        if command == 0x01 and self._may_write:
            require(not self.is_quad_enabled, "the flash is worn by a needless write")
            require(rest in ((0, 0), (0, 2)), "the flash is locked or protected")
            self.is_quad_enabled, self._busy_polls = rest == (0, 2), 3
        self._may_write = command == 0x06
        return [0xFF] * (1 + len(rest))

    def _check_quad_read(self, command_format):
        spi = self._settings[SPI_CTRLR0]
        require(self.is_quad_enabled, "a quad read without the flash's quad bit")
        require(self._settings[CTRLR0] == QUAD_WORDS, "a quad read is not of words on four lines")
        require(spi & 0x33F == 8 << 2 | command_format, "a quad read has the wrong format")
        require(spi >> 11 & 31 == 4, "a quad read lacks its four dummy clocks")
        require(self._settings[BAUDR] in (2, 4, 6, 8), "the flash's clock is not an even division")
        if self._settings[BAUDR] == 2:
            require(self._settings[SAMPLE_DELAY] == 1, "the flash's data is sampled too early")
            clock, *data = (self._peek(0x40020004 + 4 * pad) for pad in range(5))
            require(clock & 0xB1 == 0x21, "the flash's clock pad is too slow")
            require(all(pad & 0xC2 == 0x40 for pad in data), "the flash's data pads are too slow")

    def check_burst(self, frame):
        self._check_continuous_read(mode=frame & 0xFF)

    def check_execute_in_place(self):
        settings = self._settings
        is_set_up = settings[ENABLE] and settings[CTRLR0] in (PLAIN_WORDS, QUAD_WORDS)
        require(is_set_up, "flash is read before execute-in-place is set up")
        require(not settings[CTRLR1], "flash is read during a DMA burst")
        if settings[CTRLR0] == QUAD_WORDS:
            self._check_continuous_read(mode=settings[SPI_CTRLR0] >> 24)
        else:
            require(settings[SPI_CTRLR0] == 0x03000218, "a plain read has the wrong format")
            require(settings[BAUDR] in (4, 6, 8), "command 03h stands only 50 MHz")

    def _check_continuous_read(self, mode):
        self._check_quad_read(command_format=2)
        require(self.is_continuous, "a read has no command, but the flash awaits one")
        require(mode & 0x30 == 0x20, "the mode bits end the continuous read")
