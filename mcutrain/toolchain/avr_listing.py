"""Mending the assembly that clang writes for an AVR.

`ldd` and `std` reach 63 bytes into a stack frame. For a slot beyond that, LLVM 22 moves the frame
pointer there and back, and keeps the flags in r0 meanwhile. But it may have left the low byte of a
`mul` in r0, to be read later, and then the product is lost. Each such access becomes a call of a
routine that keeps r0. The call is shorter than what it replaces, so every branch still reaches.
"""

import re
from collections.abc import Mapping, Sequence

from mcutrain.errors import McutrainError

FLAGS = ("-mllvm", "-enable-tail-merge=false")
"""For clang, or two accesses may share their last instructions. It adds about 0.1% to the code."""

_OPENING = r"\tin\tr0, 63\n\t(?:adiw|subi)\tr28,.*\n"
_FAR_ACCESS = re.compile(rf"({_OPENING}(?:\t(?:sbci|subi|sbiw|ldd|std)\t.*\n)+\tout\t63, r0)")
_LABEL = re.compile(r"([\w.$]+):")
_LOADS = ("in", "ld", "ldd", "lds", "lpm", "mov", "movw", "pop")
_SKIPS = ("cpse", "sbic", "sbis", "sbrc", "sbrs")
_ENDS_R0 = ("mul", "fmul", "call", "rcall", "icall", "ret")  # by how the mnemonic starts
_KEEPING_R0 = """\
\t.section\t.text.{name},"ax",@progbits
\t.type\t{name},@function
{name}:
\tpush\tr0
{access}
\tpop\tr0
\tret
"""


def mended(listing: str) -> str:
    """The same program, in which no access to the stack frame overwrites a value in r0."""
    pieces = _FAR_ACCESS.split(listing)  # every second one is a far access
    if any(re.search(_OPENING, piece) for piece in pieces[::2]):
        raise McutrainError(
            "the built-in compiler's code for a large function may be wrong on an AVR. "
            "Install avr-gcc (the Debian package gcc-avr) and add --cc avr-gcc."
        )
    lines: list[str] = []
    ends = {}
    for index, piece in enumerate(pieces):
        if index % 2:
            ends[index] = len(lines)
        else:
            lines += [line.partition(";")[0].strip() for line in piece.splitlines()]
    labels = {label[1]: at for at, line in enumerate(lines) if (label := _LABEL.fullmatch(line))}
    routines: list[str] = []
    for index, end in ends.items():
        if _is_r0_read(lines, labels, end):
            name = f"mcutrain_far_access_{len(routines)}"
            routines.append(_KEEPING_R0.format(name=name, access=pieces[index]))
            pieces[index] = f"\tcall\t{name}"
    return "".join([*pieces, *routines])


def _is_r0_read(lines: Sequence[str], labels: Mapping[str, int], start: int) -> bool:
    """Whether any path from line `start` may read r0 before it writes it."""
    waiting, seen = [(start, False)], set()
    while waiting:
        at, may_be_skipped = place = waiting.pop()
        if place in seen or at == len(lines):
            continue
        seen.add(place)
        if not lines[at] or lines[at].startswith(".") or lines[at].endswith(":"):
            waiting.append((at + 1, may_be_skipped))
            continue
        if may_be_skipped:
            waiting.append((at + 1, False))
        mnemonic, *operands = lines[at].replace(",", " ").split()
        if mnemonic in _LOADS and operands[:1] == ["r0"]:
            continue
        if "r0" in operands:
            return True
        if mnemonic.startswith(_ENDS_R0):
            continue
        if mnemonic.startswith("br") or mnemonic.endswith("jmp"):
            if not operands or operands[-1] not in labels:  # it could lead anywhere
                return True
            waiting.append((labels[operands[-1]], False))
        if not mnemonic.endswith("jmp"):
            waiting.append((at + 1, mnemonic in _SKIPS))
    return False
