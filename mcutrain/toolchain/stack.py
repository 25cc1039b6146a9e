"""The worst-case stack of a program, from its compiler's assembly and frame sizes.

A function whose address is taken, directly or through a table, is counted as called back from
the deepest point below the function that takes it.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from mcutrain.errors import McutrainError
from mcutrain.targets.cores import Core

_COMMENT = re.compile(r"(?m)/\*.*?\*/|(?://|@ |; |# ).*$")
_LABEL = re.compile(r"(?m)^[ \t]*([A-Za-z_.][\w.$]*):")
_TYPED = re.compile(r"\.type\s+([\w.$]+)\s*,\s*[%@](?:function|object)")
_DIRECTIVE = re.compile(r"(?m)^[ \t]*\.(?!(?:long|word|4byte|short)\s+[A-Za-z_.]).*$")
_NAME = re.compile(r"[A-Za-z_.][\w.$]*")
_CALL = re.compile(r"\b(?:bl?|b\.w|r?call0?|tail|r?jmp)[ \t]+([A-Za-z_][\w.$]*)")
_PUSH_LIST = re.compile(r"\bpush(?:\.w)?\s+\{([^}]*)\}")
_PUSH_BYTE = re.compile(r"\bpush\s+r\d+")
_AVR_GCC_USAGE = re.compile(r"\.L__stack_usage = (\d+)")
_RESERVE = re.compile(r"\b(?:sub[w.]*\s+sp,\s*(?:sp,\s*)?#|addi\s+sp,\s*sp,\s*-)(0x\w+|\d+)")


@dataclass(frozen=True)
class Symbol:
    """A function or a variable."""

    frame_bytes: int
    calls: frozenset[str]
    mentions: frozenset[str]


Unit = Mapping[str, Symbol]
"""The symbols of one source file."""


def read_unit(assembly: str, stack_usage: str) -> Unit:
    """Read one file's assembly, and the report that `-fstack-usage` wrote beside it."""
    reported = {
        place.rpartition(":")[2]: int(size)
        for place, size, _ in (line.split("\t") for line in stack_usage.splitlines())
    }
    text = _COMMENT.sub("", assembly)
    typed = set(_TYPED.findall(text))
    labels = [label for label in _LABEL.finditer(text) if label[1] in typed]
    ends = [*(label.start() for label in labels[1:]), len(text)]
    unit = {}
    for label, end in zip(labels, ends, strict=False):
        name, body = label[1], _DIRECTIVE.sub("", text[label.end() : end])
        # Compilers do not report what assembly pushes; gcc reports `f.part.0` as `f.part`.
        frame = reported.get(name, reported.get(name.rpartition(".")[0], 0))
        frame = max([frame, *map(int, _AVR_GCC_USAGE.findall(text, label.end(), end))])
        calls, mentions = _CALL.findall(body), _NAME.findall(_CALL.sub("", body))
        unit[name] = Symbol(max(frame, _pushed_bytes(body)), frozenset(calls), frozenset(mentions))
    return unit


def _pushed_bytes(body: str) -> int:
    registers = 0
    for item in ",".join(_PUSH_LIST.findall(body)).split(","):
        span = re.fullmatch(r"\s*r(\d+)\s*-\s*r(\d+)\s*", item)
        registers += int(span[2]) - int(span[1]) + 1 if span else bool(item)
    reserved = sum(int(size, 0) for size in _RESERVE.findall(body))
    return 4 * registers + len(_PUSH_BYTE.findall(body)) + reserved


def deepest_stack(units: list[Unit], entry: str, core: Core) -> int:
    """The most bytes of stack that a call of `entry` can take."""
    depths: dict[tuple[int, str], int | None] = {}

    def depth(name: str, caller: int) -> int:
        homes = [index for index, unit in enumerate(units) if name in unit]
        if not homes:
            return core.library_bytes if re.match(r"__(aeabi|gnu|\w+[sd][if]\d)", name) else 0
        return max(depth_in(home, name) for home in ([caller] if caller in homes else homes))

    def depth_in(home: int, name: str) -> int:
        symbol = units[home][name]
        if (home, name) not in depths:
            depths[home, name] = None
            depths[home, name] = (
                core.call_bytes
                + symbol.frame_bytes
                + sum(
                    max((depth(callee, home) for callee in sorted(callees)), default=0)
                    for callees in (symbol.calls, symbol.mentions)
                )
            )
        return depths[home, name] or 0  # recursion has no bound; one round of it is counted

    if not any(entry in unit for unit in units):
        raise McutrainError(f"the program has no function {entry}.")
    return depth(entry, -1)
