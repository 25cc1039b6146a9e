"""Input scaling in assembly. One `ldm` fetches a channel's constants, which compilers do not do."""

import numpy as np

from mcutrain.codegen.kernels import armv6m
from mcutrain.codegen.kernels.layer import Plan
from mcutrain.codegen.rescaling import Rescaling
from mcutrain.codegen.spelling import INT32, CType, Table

CORES = ("cortex-m0", "cortex-m0plus")
_FEWEST_CHANNELS = 6  # below this the call costs what the loop saves


def plan(name: str, rescaling: Rescaling, size: int, types: tuple[CType, CType]) -> Plan | None:
    """For raw inputs that each have constants of their own, and narrow results."""
    constants, shared = dict(rescaling.constants), rescaling.literals
    if types[0] != INT32 or types[1].size > 2 or "span" not in constants:
        return None
    if len(rescaling.fields) < 2 or not _FEWEST_CHANNELS <= size == rescaling.channels:
        return None
    fixed = {key: shared[key] for key in ("pre_shift", "addend", "shift") if key in shared}
    words = {"low": constants.pop("low", np.zeros(size, np.int64)), "span": constants.pop("span")}
    # A shift by a register reads only its low byte, which leaves room for the missing value.
    words["missing"] = constants.pop("missing", words["low"] * 0) << 8 | constants.get(
        "pre_shift", 0
    )
    words |= {key: each for key, each in constants.items() if key not in (*fixed, "pre_shift")}
    held = [fixed["addend"]] if "addend" in fixed else []
    stream = [*held, *np.stack(list(words.values()), axis=1).ravel()]
    return Plan(
        "c/kernels/armv6m_rescale.c.j2",
        {"table": Table.of_words(f"{name}_constants", stream), "words": list(words)}
        | {"fixed": fixed, "operations": {key: armv6m.INSTRUCTIONS[key] for key in constants}},
        cycles=35 + size * (10 + len(words) + (len(words) > 4) + len(constants)),
        code_bytes=40 + (4 + size % 4) * (32 + 2 * len(constants)),
        weight_bytes=4 * len(stream),
        stack_bytes=28,
        condition=armv6m.CONDITION,
    )
