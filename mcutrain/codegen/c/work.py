"""The working memory of a model's C: one union, in which each buffer has a planned place."""

from collections.abc import Mapping
from dataclasses import dataclass

from mcutrain.codegen import memory
from mcutrain.codegen.c.elements import period_in
from mcutrain.codegen.c.functions import Function, is_variable
from mcutrain.codegen.schedule import Array, Routine, Step, buffers
from mcutrain.codegen.spelling import INT16, INT32, UINT8, UINT32, CType

MEMBERS = {4: ("words", INT32), 2: ("halves", INT16), 1: ("bytes", UINT8)}
"""The union's arrays. C lets bytes alias anything, so only words and halves are kept apart."""

_WORD = 4
_NEVER = 2**32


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
    def pointer(kind: CType, offset: int) -> str:
        """The C for an address in it."""
        member, own = MEMBERS[kind.size]
        start = f"work->{member}" if kind == own else f"({kind} *)work->{member}"
        return f"{start} + {offset // kind.size}" if offset else start


def plan_work(routines: Mapping[str, Routine], functions: Mapping[Step, Function]) -> Work:
    """Place every array and every kernel's scratch."""
    found, times = buffers(routines)
    arrays = {array: buffer for array, buffer in found.items() if not is_variable(array)}
    for array, buffer in arrays.items():
        buffer.alignment = array.type.size
        buffer.kind = array.type.size if array.type.size > 1 else 0
    scratch = {}
    for step, function in functions.items():
        if function.plan and (size := function.plan.scratch_bytes):
            name = f"the scratch of {step.name}"
            scratch[step] = memory.Buffer(name, size, {times[step]}, _WORD, _WORD)
        touched = [arrays[it.array] for it in (*step.operands, step.place) if it.array in arrays]
        if function.layer and function.layer.geometry:
            for buffer in touched:  # unaligned words are slower, where a core can load them at all
                buffer.alignment = _WORD
        if step.place.array in arrays and not step.place.offset:
            leads = _leads(function).items()
            arrays[step.place.array].leads |= {arrays[a]: it for a, it in leads if a in arrays}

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


def _leads(function: Function) -> dict[Array, memory.Lead]:
    """The operands that a step's output may overwrite."""
    step, layer, plan = function.step, function.layer, function.plan
    if step.place.array.size != step.value.size:
        return {}
    if layer and layer.geometry and plan and plan.lead is not None and not step.operands[0].offset:
        pixel = layer.geometry.channels * layer.input_type.size
        return {step.operands[0].array: memory.Lead(plan.lead, pixel)}
    if not function.is_loop:
        return {}
    # A loop that takes one channel at a time can only write each element where it read it.
    in_order = period_in(step.value) is None
    leads, refused = {}, set()
    for source, place in zip(step.value.sources, step.operands, strict=True):
        is_alike = place.type.size == function.type.size and not place.offset
        fits = place.type.size >= function.type.size if in_order else is_alike
        if source.size == step.value.size and fits:
            leads[place.array] = memory.Lead(0, 1 if in_order else _NEVER)
        else:
            refused.add(place.array)
    return {array: lead for array, lead in leads.items() if array not in refused}
