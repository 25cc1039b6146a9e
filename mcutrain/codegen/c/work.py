"""The working memory of a model's C: one union, in which each buffer has a planned place."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mcutrain.codegen import memory
from mcutrain.codegen.c.bands import Band
from mcutrain.codegen.c.functions import Function, is_variable
from mcutrain.codegen.schedule import Array, Routine, Step, buffers
from mcutrain.codegen.spelling import INT16, INT32, UINT8, UINT32, CType

MEMBERS = {4: ("words", INT32), 2: ("halves", INT16), 1: ("bytes", UINT8)}
"""The union's arrays. C lets bytes alias anything, so only words and halves are kept apart."""

_WORD = 4
_IN_WORDS = ("quads", "words")


@dataclass(frozen=True)
class Work:
    """Offsets in bytes."""

    arrays: Mapping[Array, int]
    scratch: Mapping[Step, int]
    lengths: Mapping[int, int]
    """The elements of each member, by its width."""

    @property
    def bytes(self) -> int:
        """The size of the union."""
        widest = max(self.lengths, default=1)
        size = max((width * count for width, count in self.lengths.items()), default=0)
        return size + -size % widest

    def scratch_pointer(self, step: Step) -> str:
        """The C for the scratch of a step's kernel."""
        return self.pointer(UINT32, self.scratch[step])

    @staticmethod
    def unit_of(array: Array, line: int) -> tuple[str, int]:
        """What lines of an array are moved by, and how many of those make a line."""
        size = line * array.type.size
        units = {2: [("halves", 2)]}.get(
            array.type.size, [("quads", 16), ("words", 4), ("bytes", 1)]
        )
        return next((unit, size // width) for unit, width in units if size % width == 0)

    @staticmethod
    def pointer(kind: CType, offset: int) -> str:
        """The C for an address in it."""
        member, own = MEMBERS[kind.size]
        start = f"work->{member}" if kind == own else f"({kind} *)work->{member}"
        return f"{start} + {offset // kind.size}" if offset else start


def plan_work(
    routines: Mapping[str, Routine], functions: Mapping[Step, Function], bands: Sequence[Band] = ()
) -> Work:
    """Place every array and every kernel's scratch."""
    found, times = buffers(routines)
    arrays = {array: buffer for array, buffer in found.items() if not is_variable(array)}
    for array, buffer in arrays.items():
        buffer.alignment = array.type.size
        buffer.kind = array.type.size if array.type.size > 1 else 0
    scratch = {}
    for step, function in functions.items():
        if size := function.scratch_bytes:
            name = f"the scratch of {step.name}"
            scratch[step] = memory.Buffer(name, size, {times[step]}, _WORD, _WORD)
        touched = [arrays[it.array] for it in (*step.operands, step.place) if it.array in arrays]
        if function.geometry:
            for buffer in touched:  # unaligned words are slower, where a core can load them at all
                buffer.alignment = _WORD
        if step.place.array in arrays and not step.place.offset:
            leads = function.leads.items()
            arrays[step.place.array].leads |= {arrays[a]: it for a, it in leads if a in arrays}
    for band in bands:
        _share_turns(band, arrays, times)

    offsets = memory.plan([*arrays.values(), *scratch.values()])
    widths = {buffer: array.type.size for array, buffer in arrays.items()}
    lengths = {_WORD: 1} if any(buffer.alignment == _WORD for buffer in offsets) else {}
    for buffer, offset in offsets.items():
        width = widths.get(buffer, _WORD)
        lengths[width] = max(lengths.get(width, 0), -(-(offset + buffer.size) // width))
    return Work(
        {array: offsets[buffer] for array, buffer in arrays.items()},
        {step: offsets[buffer] for step, buffer in scratch.items()},
        dict(sorted(lengths.items(), reverse=True)),
    )


def _share_turns(
    band: Band, arrays: Mapping[Array, memory.Buffer], times: Mapping[Step, int]
) -> None:
    """Whatever a later turn needs again is live through all of a band's steps."""
    during = {times[step.function.step] for step in band.steps}
    for step in band.steps:
        if band.moved.get(step.array) and Work.unit_of(step.array, step.line)[0] in _IN_WORDS:
            arrays[step.array].alignment = arrays[step.array].kind = _WORD
    for array, buffer in arrays.items():
        if min(buffer.times) in during:
            buffer.leads.clear()
        if array in band.sizes:
            buffer.size, buffer.head, buffer.head_times = (
                band.sizes[array],
                band.kept[array],
                during,
            )
        elif not during.isdisjoint(buffer.times):
            buffer.times |= during
