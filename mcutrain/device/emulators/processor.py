"""A Cortex-M or RISC-V core in unicorn, with a model of the few registers around it.

Unicorn has no timing, so every cycle counter reads zero, and `verify` then reports no cycles.
"""

import struct
from collections import deque
from collections.abc import Mapping
from typing import Any, ClassVar

from unicorn import (
    UC_ARCH_ARM,
    UC_ARCH_RISCV,
    UC_MODE_RISCV32,
    UC_MODE_THUMB,
    UC_PROT_EXEC,
    UC_PROT_READ,
    Uc,
    UcError,
    arm_const,
    riscv_const,
)

from mcutrain.device.transport import LinkError
from mcutrain.targets.boards import Board
from mcutrain.targets.chips import chip_of
from mcutrain.targets.cores import CORES
from mcutrain.toolchain import image_file

_RAM_ORIGIN = 0x2000_0000
_UNSET_RAM = b"\xa5"  # not zero, which start-up code must not rely on
_PAGE_BYTES = 4096
_SLICE_INSTRUCTIONS = 1_000_000
_INSTRUCTIONS_PER_S = 16e6  # only for time-outs
_HANDLER_S = 1e-5
_NOWHERE = 0xF000_0000
_WAIT_FOR_EVENT = b"\x20\xbf"
_INTERRUPT_FRAME_BYTES = 32
_BAUD_TOLERANCE = 0.02


def cortex(name: str) -> Uc:
    """One of the Cortex-M cores, with no memory yet."""
    core = Uc(UC_ARCH_ARM, UC_MODE_THUMB)  # UC_MODE_MCLASS would make every one a Cortex-M33
    core.ctl_set_cpu_model(getattr(arm_const, f"UC_CPU_ARM_{CORES[name].unicorn_model}"))
    return core


class Peripherals:
    """What surrounds a core. Touching a register that is not listed is a fault."""

    description: ClassVar[str]
    reset_values: ClassVar[Mapping[int, int]]
    """By address."""
    alias_offsets: ClassVar[tuple[int, ...]] = (0,)
    """Each register is also reached this far above its address."""

    def __init__(self, board: Board) -> None:
        self.board = board
        self.registers = dict(self.reset_values)
        self.incoming: deque[int] = deque()
        self.outgoing = bytearray()
        self.starved = False
        """Set when the firmware waits for a byte and there is none."""

    def read(self, address: int) -> int:
        """The value of a register."""
        self.require(address in self.registers, f"there is no register at {address:#x}")
        return self.registers[address]

    def write(self, address: int, value: int) -> None:
        """Change a register."""
        self.require(address in self.registers, f"there is no register at {address:#x}")
        self.registers[address] = value

    def pending_interrupt(self) -> int | None:
        """The interrupt that would wake a sleeping core."""
        return None

    def require(self, condition: object, fault: str) -> None:
        """Stop at what would not work on silicon."""
        if not condition:
            raise LinkError(f"the firmware would fail on the {self.board.title}: {fault}.")

    def require_baud(self, baud: float) -> None:
        """Stop unless the host would understand this rate."""
        close = abs(baud / self.board.serial.baud - 1) <= _BAUD_TOLERANCE
        self.require(close, f"the UART runs at {baud:,.0f} baud")


class Processor:
    """The transport to an emulated core's serial port. It moves only inside `read` and `run`."""

    patience_s = 4.0

    def __init__(self, peripherals: Peripherals, image: bytes) -> None:
        self._peripherals, board = peripherals, peripherals.board
        self.description = peripherals.description.format(core=board.core)
        self._now_s = 0.0
        self._fault: LinkError | None = None
        self._thumb = CORES[board.core].is_thumb
        if self._thumb:
            self.core = cortex(board.core)
            self._pc, self._sp = arm_const.UC_ARM_REG_PC, arm_const.UC_ARM_REG_SP
        else:
            self.core = Uc(UC_ARCH_RISCV, UC_MODE_RISCV32)
            model = getattr(riscv_const, f"UC_CPU_RISCV32_{CORES[board.core].unicorn_model}")
            self.core.ctl_set_cpu_model(model)
            self._pc, self._sp = riscv_const.UC_RISCV_REG_PC, riscv_const.UC_RISCV_REG_SP
        self._flash = image_file.unpack(board, image)
        self._return_address = origin = chip_of(board).flash_origin  # where there is no code
        self._map(origin, self._flash, UC_PROT_READ | UC_PROT_EXEC)
        self._map(_RAM_ORIGIN, _UNSET_RAM * (board.ram_bytes or 0))
        for page in {address & -_PAGE_BYTES for address in peripherals.reset_values}:
            for start in (page + offset for offset in peripherals.alias_offsets):
                self.core.mmio_map(start, _PAGE_BYTES, self._on_read, start, self._on_write, start)
        self.core.reg_write(self._sp, self._vector(0))
        self.core.reg_write(self._pc, self._vector(1))

    def now_s(self) -> float:
        return self._now_s

    def write(self, data: bytes) -> None:
        self._peripherals.incoming += data

    def read(self, timeout_s: float) -> bytes:
        peripherals, deadline_s = self._peripherals, self._now_s + timeout_s
        while not peripherals.outgoing and self._now_s < deadline_s:
            self._step(deadline_s)
        received = bytes(peripherals.outgoing)
        peripherals.outgoing.clear()
        return received

    def close(self) -> None:
        """Nothing runs between calls, so there is nothing to stop."""

    @property
    def is_asleep(self) -> bool:
        return self._peripherals.starved and self._peripherals.pending_interrupt() is None

    def run(self, duration_s: float) -> None:
        """Let time pass. Time that the core spends waiting costs nothing."""
        deadline_s = self._now_s + duration_s
        while self._now_s < deadline_s:
            self._step(deadline_s)

    def ram(self) -> bytes:
        """What the RAM holds."""
        return bytes(self.core.mem_read(_RAM_ORIGIN, self._peripherals.board.ram_bytes))

    def _map(self, origin: int, contents: bytes, *protection: int) -> None:
        self.core.mem_map(origin, len(contents) + -len(contents) % _PAGE_BYTES, *protection)
        self.core.mem_write(origin, contents)

    def _vector(self, index: int) -> int:
        return int(struct.unpack_from("<I", self._flash, 4 * index)[0])

    def _step(self, deadline_s: float) -> None:
        peripherals = self._peripherals
        peripherals.starved, sent = False, len(peripherals.outgoing)
        self._execute()
        if self._fault:
            raise self._fault
        if not peripherals.starved:
            self._now_s += _SLICE_INSTRUCTIONS / _INSTRUCTIONS_PER_S
        elif (interrupt := peripherals.pending_interrupt()) is not None:
            self._handle(interrupt)
        elif len(peripherals.outgoing) == sent:
            self._now_s = deadline_s

    def _execute(self) -> None:
        start = self.core.reg_read(self._pc)
        if self._thumb:
            start |= 1  # an odd address stands for Thumb code
        try:
            self.core.emu_start(start, _NOWHERE, count=_SLICE_INSTRUCTIONS)
        except UcError as error:
            place = self.core.reg_read(self._pc)
            if not self._follows_a_wait(place):  # which unicorn takes for a bad instruction
                raise LinkError(f"{self.description} crashed at {place:#x}: {error}.") from error
            self._peripherals.starved = True

    def _follows_a_wait(self, place: int) -> bool:
        mapped = any(start + 2 <= place <= end for start, end, _ in self.core.mem_regions())
        return self._thumb and mapped and self.core.mem_read(place - 2, 2) == _WAIT_FOR_EVENT

    def _handle(self, interrupt: int) -> None:
        """Unicorn has no interrupt controller, so a handler is called where the core sleeps."""
        core, context = self.core, self.core.context_save()
        core.reg_write(self._sp, core.reg_read(self._sp) - _INTERRUPT_FRAME_BYTES & -8)
        core.reg_write(arm_const.UC_ARM_REG_LR, self._return_address | 1)
        self._peripherals.starved = False
        self._now_s += _HANDLER_S
        try:
            start = self._vector(16 + interrupt)
            core.emu_start(start, self._return_address, count=_SLICE_INSTRUCTIONS)
        except UcError as error:
            raise LinkError(f"{self.description} crashed in a handler: {error}.") from error
        core.context_restore(context)

    def _on_read(self, core: Any, offset: int, size: int, page: int) -> int:
        try:
            value = self._peripherals.read(page + offset)
        except LinkError as fault:  # unicorn would print a traceback for the missing value
            self._fault, self._peripherals.starved, value = fault, True, 0
        if self._peripherals.starved:
            core.emu_stop()
        return value

    def _on_write(self, core: Any, offset: int, size: int, value: int, page: int) -> None:
        self._peripherals.write(page + offset, value)
