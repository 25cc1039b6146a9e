"""The device's half of the serial protocol: its numbers, and the C harness that speaks it."""

from enum import IntEnum

from mcutrain.codegen.templates import render

PROTOCOL_VERSION = 1
_CRC32_POLYNOMIAL = 0xEDB88320


class Kind(IntEnum):
    """The first value of a request. It is positive, so that an echo never passes for a reply."""

    IDENTIFY = 1
    RUN = 2
    RESET = 3
    PUSH = 4
    TRACE = 5
    BLOCK = 6


class Refusal(IntEnum):
    """The first value of a reply, where that is not 0 for success."""

    UNSUPPORTED = -1
    NO_STREAM = -2
    OUT_OF_ORDER = -3


PROTOCOL = {"version": PROTOCOL_VERSION, "kinds": Kind, "refusals": Refusal}
"""What the template of every harness is given."""


def emit_harness(name: str) -> dict[str, str]:
    """The header `NAME_harness.h`, by file name, for a model that was emitted as `name`."""
    header = render("harness/harness.h.j2", name=name, crc_table=crc_table(), **PROTOCOL)
    return {f"{name}_harness.h": header}


def crc_table() -> list[int]:
    """The remainder of each four-bit value under zlib's CRC-32."""
    table = list(range(16))
    for _ in range(4):
        table = [(entry >> 1) ^ (_CRC32_POLYNOMIAL * (entry & 1)) for entry in table]
    return table
