"""The machine-code tier's block in unicorn, called as the module calls it, at an odd address."""

import numpy as np
from unicorn import arm_const

from mcutrain.codegen.micropython.module import ACTIONS
from mcutrain.device.emulators.processor import cortex

RAM, _RAM_BYTES = 0x2000_0000, 2**22
_RETURN, _BUFFERS, _CODE = RAM, RAM + 16, RAM + 0x1234
ARENA, INPUTS, OUTPUTS, _STATE = (RAM + part * 2**19 for part in (2, 3, 4, 5))


class Core:
    def __init__(self, core):
        self.cpu = cortex(core)
        self.cpu.mem_map(RAM, _RAM_BYTES)

    def call(self, address, *arguments):
        for number, argument in enumerate(arguments):
            self.cpu.reg_write(arm_const.UC_ARM_REG_R0 + number, argument)
        self.cpu.reg_write(arm_const.UC_ARM_REG_SP, RAM + _RAM_BYTES)
        self.cpu.reg_write(arm_const.UC_ARM_REG_LR, _RETURN | 1)
        self.cpu.emu_start(address | 1, _RETURN)
        return self.cpu.reg_read(arm_const.UC_ARM_REG_R0)


class Block(Core):
    def __init__(self, core, compiled, outputs):
        super().__init__(core)
        self._outputs = outputs
        self.cpu.mem_write(_CODE, compiled.code)
        self.cpu.mem_write(_BUFFERS, np.array([ARENA, INPUTS, OUTPUTS, INPUTS], "<u4").tobytes())

    def act(self, action, raw=()):
        """The outputs, and then what the call returned."""
        self.cpu.mem_write(INPUTS, np.asarray(raw, "<i4").tobytes())
        returned = self.call(_CODE, _CODE, _BUFFERS, ACTIONS.index(action), _STATE)
        return [*np.frombuffer(self.cpu.mem_read(OUTPUTS, 4 * self._outputs), "<i4"), returned]

    def round(self, floats):
        """The raw inputs for a row of floats, or None if the block leaves them to Python."""
        self.cpu.mem_write(_STATE, np.asarray(floats, "<f4").tobytes())
        if not self.call(_CODE, _CODE, _BUFFERS, ACTIONS.index("round_inputs"), _STATE):
            return None
        return np.frombuffer(self.cpu.mem_read(INPUTS, 4 * len(floats)), "<i4").tolist()
