"""The RP2040's resets, oscillators, PLLs and clocks, with the rules that rp2040py leaves out.

Nothing here is ready until firmware has polled it and found it so.
"""

RESET, RESET_DONE = 0x4000C000, 0x4000C008
XOSC_CTRL, XOSC_STATUS = 0x40024000, 0x40024004
PLL_SYS, PLL_USB = 0x40028000, 0x4002C000
CLK_REF, CLK_SYS, CLK_PERI, CLK_USB = 0x40008030, 0x4000803C, 0x40008048, 0x40008054
WATCHDOG_TICK = 0x4005802C
BASES = (RESET, XOSC_CTRL, PLL_SYS, PLL_USB, 0x40008000)

CRYSTAL_HZ, RING_HZ = 12_000_000, 6_500_000
ALL_BLOCKS, UART0_BIT, USB_BIT = 0x1FFFFFF, 22, 24
PLL_BITS = {PLL_SYS: 12, PLL_USB: 13}
ENABLE, READY = 1 << 11, 1 << 31


class Violation(AssertionError):
    """Firmware did what silicon would not stand."""


def require(condition, message):
    if not condition:
        raise Violation(message)


class ClockTree:
    def __init__(self):
        self.registers = {RESET: ALL_BLOCKS, WATCHDOG_TICK: 1 << 9}
        self.registers |= {clock + 4: 1 << 8 for clock in (CLK_REF, CLK_SYS, CLK_USB)}
        self.released = 0
        self.ready = set()
        for pll in PLL_BITS:
            self._reset_pll(pll)

    def __getitem__(self, address):
        return self.registers.get(address, 0)

    def read(self, address):
        if address == RESET_DONE:
            self.released = ~self[RESET] & ALL_BLOCKS
            for bit, clock in ((UART0_BIT, CLK_PERI), (USB_BIT, CLK_USB)):
                require(self.hz(clock) or not self.released >> bit & 1, "a block has no clock")
            return self.released
        if address == XOSC_STATUS:
            require(self[XOSC_CTRL] == 0xFABAA0, "waits for a crystal that is off")
            self.ready.add(XOSC_CTRL)
            return READY
        if address in PLL_BITS:
            require(not self[address + 4] & 0x21, "waits for a PLL that is off")
            require(XOSC_CTRL in self.ready, "the crystal is used before it is stable")
            require(750e6 <= self._vco_hz(address) <= 1600e6, "a PLL is out of range")
            self.ready.add(address)
            return READY | self[address]
        if address - 8 in (CLK_REF, CLK_SYS):
            return 1 << (self[address - 8] & 3)
        return self[address]

    def write(self, address, value):
        if address in (CLK_SYS, CLK_PERI, CLK_USB):
            in_use = (self[address] | value) & (1 if address == CLK_SYS else ENABLE)
            require(not (in_use and (self[address] ^ value) & 0xE0), "a running clock glitches")
        self.registers[address] = value
        if address == RESET:
            self.released &= ~value
            for pll, bit in PLL_BITS.items():
                if value >> bit & 1:
                    self._reset_pll(pll)
        require(0 < self.hz(CLK_SYS) <= 133e6, "the system clock is out of range")
        self.hz(CLK_USB)

    def hz(self, clock):
        control = self[clock]
        source, auxiliary = control & 3, control >> 5 & 7
        require(auxiliary == 0, "strict mode knows only auxiliary source 0")
        if clock == CLK_PERI:
            return self.hz(CLK_SYS) if control & ENABLE else 0
        if clock == CLK_REF:
            require(
                not source or XOSC_CTRL in self.ready, "the crystal is used before it is stable"
            )
            undivided = CRYSTAL_HZ if source else RING_HZ
        elif clock == CLK_SYS:
            undivided = self._pll_hz(PLL_SYS) if source else self.hz(CLK_REF)
        else:
            undivided = self._pll_hz(PLL_USB) if control & ENABLE else 0
        return undivided * 256 / self[clock + 4]

    def _vco_hz(self, pll):
        return CRYSTAL_HZ / (self[pll] & 0x3F) * self[pll + 8]

    def _pll_hz(self, pll):
        require(pll in self.ready, "a PLL is used before lock")
        require(not self[pll + 4] & 0x29, "a PLL is used with its output off")
        return self._vco_hz(pll) / (self[pll + 12] >> 16 & 7) / (self[pll + 12] >> 12 & 7)

    def _reset_pll(self, pll):
        self.ready.discard(pll)
        self.registers |= {pll: 1, pll + 4: 0x2D, pll + 8: 0, pll + 12: 0x77000}
