"""Input scaling in assembly, in which an input pays only for the constants that are its own.

Constants that all inputs share are immediates or stay in registers, and one `ldm` fetches the
others, which compilers do not do. Saturation and missing readings are out of line. From 7 cycles an
input, for pixels and flags, to 16.
"""

from dataclasses import dataclass

import numpy as np

from mcutrain.codegen.c.kernels.armv6m import core
from mcutrain.codegen.c.kernels.layer import Plan
from mcutrain.codegen.rescaling import Rescaling
from mcutrain.codegen.spelling import INT32, CType, Table

_FEWEST_INPUTS = 6  # below this the call costs what the loop saves
_UNROLLED = 8
_REGISTERS = 4  # r4 to r7


@dataclass(frozen=True)
class Operands:
    """Where each constant is. `operands` spells it for its instruction."""

    operands: dict[str, str]
    held: list[str]
    """Loaded once, in this order. An addend goes to lr, and the others to the last registers."""
    streamed: list[str]
    """Loaded for each input, into r4 and up."""

    @classmethod
    def of(cls, rescaling: Rescaling) -> "Operands":
        """Shared constants are streamed too if the registers cannot hold everything at once."""
        names = [name for name in rescaling.constants if name != "missing"]
        shared = rescaling.literals
        operands = {name: f"#{shared[name]}" for name in shared if name.endswith("shift")}
        if "addend" in shared:
            operands["addend"] = "lr"
        others = [name for name in names if name not in operands]
        held = [name for name in others if name in shared and len(others) <= _REGISTERS]
        streamed = [name for name in others if name not in held]
        for index, name in enumerate(streamed + held):
            operands[name] = f"r{4 + index % _REGISTERS}"
        in_order = {name: operands[name] for name in names}
        return cls(in_order, ["addend", *held] if "addend" in shared else held, streamed)


def plan(name: str, rescaling: Rescaling, size: int, types: tuple[CType, CType]) -> Plan | None:
    """For raw inputs and narrow results."""
    constants = rescaling.constants
    if types[0] != INT32 or types[1].size > 2 or "span" not in constants or size < _FEWEST_INPUTS:
        return None
    if rescaling.fields and size != rescaling.channels:
        return None
    layout, unrolled = Operands.of(rescaling), min(size, _UNROLLED)
    missing = constants.get("missing", np.zeros(0, np.int64))
    stream = [
        *(rescaling.literals[key] for key in layout.held),
        *np.array([constants[key] for key in layout.streamed]).T.ravel(),
        *missing[: 1 if "missing" in rescaling.literals else None],
    ]
    fetches = -(-len(layout.streamed) // _REGISTERS)
    instructions = 3 + fetches + len(layout.operands)
    return Plan(
        "c/kernels/armv6m_rescale.c.j2",
        {"table": Table.of_words(f"{name}_constants", stream), "layout": layout}
        | {"unrolled": unrolled, "instructions": core.INSTRUCTIONS},
        cycles=38 + round(size * (instructions + len(layout.streamed) + 2 + 4 / unrolled)),
        code_bytes=50 + 2 * unrolled * (instructions + (12 if len(missing) else 7)),
        weight_bytes=4 * len(stream),
        stack_bytes=36,
        condition=core.CONDITION,
    )
