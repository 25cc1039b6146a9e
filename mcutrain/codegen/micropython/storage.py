"""Where a module keeps its values.

Values take turns in slots. Words are in lists, which plain Python indexes quickest, or in arrays
for viper. Images are as narrow as in C, and large ones overlap as views of one array.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from mcutrain.codegen import memory
from mcutrain.codegen.c.kernels.layer import Layer
from mcutrain.codegen.effects import Call, Effect, Ring
from mcutrain.codegen.passes.fusing import FusedLayer
from mcutrain.codegen.passes.graph import Graph
from mcutrain.codegen.schedule import Array, Place, Routine, Step, buffers
from mcutrain.codegen.spelling import INT8, INT16, INT32, UINT8, CType, narrowest
from mcutrain.program.operations import Conv, Dense, Normalise, State, Sweep, Value

_TYPES = {
    INT32: ("_WORDS", "i"),
    INT16: ("_HALVES", "h"),
    INT8: ("_SIGNED", "b"),
    UINT8: ("_BYTES", "B"),
}
_SMALLEST_NARROW = 16  # elements: one more array takes about as much heap as that many save
_WORTH_VIEWS_BYTES = 1024  # the smallest ports, whose models are small too, have no memoryview


def convolution_in(value: Value) -> Conv | None:
    """The convolution that a step is, or that it holds."""
    layer = value.layer if isinstance(value, FusedLayer) else value
    return layer if isinstance(layer, Conv) else None


@dataclass(frozen=True)
class GlobalBuffers:
    """A step's function reads and writes global buffers. Only viper can start within one."""

    viper: bool
    has_images: bool

    def type_of(self, value: Value, graph: Graph) -> CType:
        """Layers add up in their results. Viper's loads are unsigned, which only a convolution's
        template makes up for."""
        is_words = isinstance(value, Dense | Sweep | State) or value.size < _SMALLEST_NARROW
        if is_words or not self.has_images:
            return INT32
        kind = narrowest(value.bounds)
        if self.viper and kind.signed and not all(map(convolution_in, graph.users[value])):
            return INT32
        return kind

    def can_read(self, place: Place, user: Value) -> bool:
        """Whether the operand is such a buffer, or is only copied."""
        if isinstance(user, Call | Ring | Effect) and place.array.home != "window":
            return True
        return (self.viper or not place.offset) and place.array.home not in ("state", "window")

    def can_write(self, place: Place, value: Value) -> bool:
        """Whether the place is such a buffer, and wide enough for what a step leaves there."""
        is_wide_enough = place.type == INT32 or not isinstance(value, Dense | Sweep)
        return (self.viper or not place.offset) and place.array.home != "state" and is_wide_enough


@dataclass(frozen=True)
class Slot:
    """A global array, or in the plain tier a list of words."""

    typecode: str
    width: int
    size: int

    @property
    def bytes(self) -> int:
        """Its size on a 32-bit port."""
        return self.width * self.size


@dataclass
class Layout:
    """The buffers of a module."""

    names: dict[Array, str] = field(default_factory=dict)
    slots: dict[str, Slot] = field(default_factory=dict)
    views: dict[str, tuple[str, int, int]] = field(default_factory=dict)
    """The slot of each, and its start and end there."""
    scratch: dict[Step, dict[str, Array]] = field(default_factory=dict)
    """The "sums" of one pixel of each convolution, and its "patch"; a spectrum's "z"."""


def lay_out(routines: Mapping[str, Routine], lasting: list[Array]) -> Layout:
    """Place the work arrays, the scaled inputs, and those that are `lasting` from one routine to
    another."""
    layout = Layout()
    found, times = buffers(routines)
    scaled = routines["infer"].parameter
    used = [times[it] for it in times if any(p.array is scaled for p in (*it.operands, it.place))]
    found[scaled] = memory.Buffer(scaled.name, scaled.size, set(range(min(used), max(used) + 1)))
    found |= {it: memory.Buffer(it.name, it.size, set(times.values())) for it in lasting}
    for step, time in times.items():
        if conv := convolution_in(step.value):
            layout.scratch[step] = _scratch(step, conv)
        elif words := step.value.scratch_words:
            layout.scratch[step] = {"scratch": Array(f"{step.name}_scratch", INT32, words, "work")}
        for array in layout.scratch.get(step, {}).values():
            found[array] = memory.Buffer(array.name, 0, {time})
        if step.place.array in found and step.place.array.size == step.value.size:
            leads = _leads(step).items()
            found[step.place.array].leads |= {found[a]: it for a, it in leads if a in found}

    for kind in dict.fromkeys(array.type for array in found):
        _place(layout, kind, {array: it for array, it in found.items() if array.type == kind})
    return layout


def _place(layout: Layout, kind: CType, found: Mapping[Array, memory.Buffer]) -> None:
    """In slots, which the planner sees as buffers of one element, or else in views."""

    def planned(size_of: Callable[[Array], int]) -> dict[Array, int]:
        for array, buffer in found.items():
            buffer.size = size_of(array)
        offsets = memory.plan(list(found.values()))
        return {array: offsets[buffer] for array, buffer in found.items()}

    title, typecode = _TYPES[kind]
    names = {array: f"{title}{slot + 1}" for array, slot in planned(lambda _: 1).items()}
    slots = {
        name: Slot(typecode, kind.size, max(it.size for it in names if names[it] == name))
        for name in sorted(set(names.values()))
    }
    starts = planned(lambda array: array.size)
    pool = Slot(typecode, kind.size, max(start + array.size for array, start in starts.items()))
    saved = sum(slot.bytes for slot in slots.values()) - pool.bytes
    if kind != INT32 and saved > _WORTH_VIEWS_BYTES:
        names, slots = {array: f"_{array.name.upper()}_VIEW" for array in found}, {title: pool}
        layout.views |= {names[it]: (title, start, start + it.size) for it, start in starts.items()}
    layout.names |= names
    layout.slots |= slots


def _scratch(step: Step, conv: Conv) -> dict[str, Array]:
    arrays = {"sums": Array(f"{step.name}_sums", INT32, len(conv.weights), "work")}
    if conv.groups == 1:
        size = conv.weights[0].size
        is_bytes = narrowest(conv.patch_bounds) == UINT8 and size >= _SMALLEST_NARROW
        arrays["patch"] = Array(f"{step.name}_patch", UINT8 if is_bytes else INT32, size, "work")
    return arrays


def _leads(step: Step) -> dict[Array, memory.Lead]:
    """The operands that a step may overwrite. Leads count elements."""
    value = step.value
    if conv := convolution_in(value):
        lead = Layer.of("", conv, conv, (UINT8, UINT8), 1).pixel_lead
        assert lead is not None
        return {step.operands[0].array: memory.Lead(lead)} if step.place.type != INT32 else {}
    if not value.elementwise and not isinstance(value, Normalise):
        return {}
    operands = list(zip(value.sources, step.operands, strict=True))
    short = {place.array for source, place in operands if source.size < value.size}
    return {place.array: memory.Lead() for _, place in operands if place.array not in short}
