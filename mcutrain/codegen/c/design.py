"""All that is decided before a model's C is written: passes, steps, kernels and memory."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from mcutrain.codegen import spelling
from mcutrain.codegen.c.bands import Band, choices, plain_bytes
from mcutrain.codegen.c.functions import Function, element_at, index_type, symbol_of
from mcutrain.codegen.c.kernels import addition, guessing, portable
from mcutrain.codegen.c.kernels.armv6m import branches
from mcutrain.codegen.c.kernels.choice import choose_scaling
from mcutrain.codegen.c.kernels.layer import Layer
from mcutrain.codegen.c.kernels.spectrum import frame_kernels
from mcutrain.codegen.c.layers import layer_of, takes_kernel
from mcutrain.codegen.c.placement import place
from mcutrain.codegen.c.trees import as_branches
from mcutrain.codegen.c.work import Work, plan_work
from mcutrain.codegen.effects import Call, Enter
from mcutrain.codegen.passes.fusing import fuse_layers, fuse_runs
from mcutrain.codegen.passes.gaps import GappedTrees
from mcutrain.codegen.passes.graph import Graph
from mcutrain.codegen.passes.logarithms import split_off_logarithms
from mcutrain.codegen.passes.pipeline import optimised
from mcutrain.codegen.passes.pooling import reduce_whole_pools
from mcutrain.codegen.passes.tables import expand_tables
from mcutrain.codegen.rescaling import Rescaling
from mcutrain.codegen.schedule import Array, Place, Routine, Step, schedule
from mcutrain.codegen.spelling import INT32, CType, narrowest
from mcutrain.codegen.target import Target
from mcutrain.model.model import Model
from mcutrain.program.operations import Rescale, Value

_SHARE_OF_MEMORY = 0.75  # that speed may take; the rest is left to the user's program
_RESERVED_FLASH_BYTES = 4096  # ...and so is at least this, for start-up code and the harness
_SHARES_FOR_A_TABLE, _LARGEST_TABLE_BYTES = 15, 4200  # what speed may spend on one lookup
# Bands of rows trade cycles for RAM. For speed they go only so far that the arena and the stack
# need this share of what layer after layer would.
_SHARE_OF_PLAIN_RAM, _STACK_BYTES = 0.75, 400
_SHARE_OF_CYCLES_FOR_RAM = {"speed": 0.1, "size": 0.3}
_WORTH_BANDS_BYTES = 8192  # of work: with less, a band's code and table outweigh what it saves
# Bands whose weights outgrow the flash's cache fetch them anew in each turn, which can double the
# cycles. That is worth it only for an arena of this share of the one without them.
_SHARE_OF_RAM_FOR_REFETCHING = 0.75
_SIMD_CHANNELS = 4  # Armv7E-M kernels take a word of channels at a time


@dataclass(frozen=True)
class Design:
    """A model's routines, with a function for each step."""

    name: str
    target: Target
    routines: Mapping[str, Routine]
    functions: Mapping[Step, Function]
    work: Work
    in_sram: bool = False
    bands: Sequence[Band] = ()

    @property
    def context(self) -> dict[str, object]:
        """What every template of a function is given."""
        return {
            "name": self.name,
            "NAME": self.name.upper(),
            "target": self.target,
            "in_sram": self.in_sram,
            "may_be_avr": self.target.instructions in ("avr", None),
            "portable": portable.plan,
            "frame_kernels": frame_kernels,
            "addition": addition.line_of,
            "guess_of": guessing.guess_of,
            "rescaling": Rescaling.of,
            "element_at": element_at,
            "string": spelling.string,
            "assembly": spelling.assembly,
            "assembled_routines": {},
        }

    @property
    def layers(self) -> list[Layer]:
        """What kernels are asked for."""
        return [function.layer for function in self.functions.values() if function.layer]

    @property
    def left_in_flash(self) -> int:
        """The bytes of constants for which SRAM has no room."""
        return sum(each.plan.left_in_flash for each in self.functions.values() if each.plan)

    @property
    def buffer_bytes(self) -> int:
        """The size of the two buffers that those may be streamed through."""
        plans = (each.plan for each in self.functions.values() if each.plan)
        return max((plan.buffer_bytes for plan in plans), default=0)

    @property
    def refetches(self) -> bool:
        """Whether the kernels of a band, with their weights, outgrow the cache of a slow flash."""
        if self.in_sram or not self.target.miss_cycles:
            return False
        plans = ([step.function.plan for step in band.steps] for band in self.bands)
        largest = max((sum(it.flash_bytes for it in each if it) for each in plans), default=0)
        return largest > (self.target.cache_bytes or 0) * 7 // 8  # as for a layer's loop

    @property
    def state(self) -> list[tuple[CType, str, int]]:
        """The type, name and length of each member of the state, in an order with no padding."""
        members = []
        for array in self.routines["push"].kept if "push" in self.routines else ():
            if array.home == "window":
                members.append((array.type, array.name, 2 * array.size))
                members.append((index_type(array), f"{array.name}_oldest", 1))
            else:
                members.append((array.type, array.name, array.size))
        return sorted(members, key=lambda member: -member[0].size)

    @property
    def state_bytes(self) -> int:
        """The size of `NAME_state_t`."""
        return self._struct_bytes([(kind.size, kind.size * n) for kind, _, n in self.state])

    @property
    def arena_bytes(self) -> int:
        """The size of `NAME_arena_t`."""
        scaled = self.routines["infer"].parameter
        work = max(self.work.lengths, default=1), self.work.bytes
        return self._struct_bytes([work, (scaled.type.size, scaled.type.size * scaled.size)])

    def _struct_bytes(self, members: list[tuple[int, int]]) -> int:
        """Members are an alignment and a size. An AVR leaves out the few bytes of padding."""
        size = 0
        for alignment, length in members:
            size += -size % alignment + length
        return size + -size % max((alignment for alignment, _ in members), default=1)

    def uses_work(self, routine: str) -> bool:
        """Whether a routine, or one that it calls, needs the working memory."""
        return any(
            step.place.array in self.work.arrays
            or step in self.work.scratch
            or (isinstance(step.value, Call) and self.uses_work(step.value.callee))
            for step in self.routines[routine].steps
        )

    def band_of(self, step: Step) -> Band | None:
        """The band that a step is in."""
        return next((band for band in self.bands if step in band.scheduled), None)

    def arrays_of(self, band: Band) -> list[Array]:
        """All that a band reads and writes, but constants."""
        places = (place for step in band.scheduled for place in (*step.operands, step.place))
        return list(dict.fromkeys(it.array for it in places if it.array.home != "constant"))

    @cached_property
    def named_in_routines(self) -> set[Array]:
        """The work arrays that routines need a pointer to: a band finds its own."""
        steps = (step for step in self.functions if not self.band_of(step))
        arrays = {place.array for step in steps for place in (*step.operands, step.place)}
        return arrays & self.work.arrays.keys()

    def reads(self, routine: str, array: Array) -> bool:
        """Whether a routine has a use for an array."""
        body = self.routines[routine]
        places = [place for step in body.steps for place in step.operands]
        return any(place and place.array is array for place in (*places, body.returned))


class _Storage:
    """In C a value is wherever a pointer can reach. Only an AVR's constants are out of reach."""

    def type_of(self, value: Value, graph: Graph) -> CType:
        return narrowest(value.bounds)

    def can_read(self, place: Place, user: Value) -> bool:
        return place.array.home != "constant" or user.elementwise or isinstance(user, Enter)

    def can_write(self, place: Place, value: Value) -> bool:
        return True


def design_of(model: Model, name: str, target: Target) -> Design:
    """The fastest design that fits the target, or the smallest."""
    target = replace(target, model_bytes=model.training.flash_bytes)
    design = _design_of(model, name, target, target.optimize)
    if not model.program.trees or target.optimize == "size":
        return design
    is_short = _is_short_of_memory(design) or design.in_sram != target.code_in_ram
    return _design_of(model, name, target, "size") if is_short else design


def _design_of(model: Model, name: str, target: Target, trees_goal: str) -> Design:
    routines = schedule(_graphs(model, target, trees_goal), _Storage())
    steps = [step for routine in routines.values() for step in routine.steps]
    names = {step.name for step in steps}
    functions = {}
    for step in steps:
        symbol = symbol_of(name, step, names)
        layer = layer_of(symbol, step, target, bool(model.image))
        functions[step] = Function(step, symbol, layer)
        if isinstance(step.value, GappedTrees):
            functions[step].plan = branches.plan(symbol, step.value, trees_goal)
    _choose_scaling(functions, target)
    draft = Design(name, target, routines, functions, plan_work(routines, functions))
    in_sram = _choose_kernels(draft)
    if target.instructions == "avr" and target.optimize == "speed":
        _weigh_quick_scaling(draft)
    return _in_bands(replace(draft, work=plan_work(routines, functions), in_sram=in_sram))


def _graphs(model: Model, target: Target, trees_goal: str) -> dict[str, Graph]:
    table_bytes = 0
    if target.optimize == "speed":
        flash = min(target.flash_bytes or 0, target.model_bytes or math.inf)
        table_bytes = min(int(flash) // _SHARES_FOR_A_TABLE, _LARGEST_TABLE_BYTES)

    def stands_alone(value: Value) -> bool:
        """An AVR's C shifts and multiplies 32 bits far more slowly than its kernel does."""
        if target.instructions != "avr" or not isinstance(value, Rescale):
            return False
        return narrowest(value.source.bounds) == INT32 and _is_worth_a_kernel(value)

    passes = (
        partial(as_branches, target=target, goal=trees_goal),
        reduce_whole_pools,
        split_off_logarithms,
        partial(expand_tables, most_bytes=table_bytes),
        partial(fuse_layers, can_fuse=partial(takes_kernel, target=target)),
        partial(fuse_runs, stands_alone=stands_alone),
    )
    multiple = _SIMD_CHANNELS if target.instructions == "armv7em" else 1
    return optimised(model.program, passes, multiple)


def _is_worth_a_kernel(value: Rescale) -> bool:
    return value.size > 1 or bool(value.active_constants.keys() & {"pre_shift", "shift"})


def _choose_scaling(functions: Mapping[Step, Function], target: Target) -> None:
    for step, function in functions.items():
        if isinstance(step.value, Rescale) and _is_worth_a_kernel(step.value):
            types = step.operands[0].type, function.type
            function.plan = choose_scaling(function.symbol, step.value, types, target)


def _weigh_quick_scaling(draft: Design) -> None:
    """An AVR's quick scaling comes on top of the exact code, in flash and on the stack. It goes
    where memory is short, or where the layers gain more from that flash."""
    quick = {each: each.plan for each in draft.functions.values()}
    quick_cycles = math.inf if _is_short_of_memory(draft) else _kernel_cycles(draft)
    _choose_scaling(draft.functions, replace(draft.target, optimize="size"))
    _choose_kernels(draft)
    if quick_cycles < _kernel_cycles(draft):
        for function, plan in quick.items():
            function.plan = plan


def _kernel_cycles(design: Design) -> int:
    return sum(each.plan.cycles for each in design.functions.values() if each.plan)


def _flash_room(target: Target) -> float:
    flash = target.flash_bytes or math.inf
    return min(flash * _SHARE_OF_MEMORY, flash - _RESERVED_FLASH_BYTES, target.model_bytes or flash)


def _flash_bytes(draft: Design, functions: Iterable[Function]) -> int:
    codes = (each.cost(draft.context) for each in functions)
    return sum(code.code_bytes + code.weight_bytes for code in codes)


def _is_short_of_memory(draft: Design) -> bool:
    """Whether the model takes more than its share, though its layers have given way."""
    inputs = INT32.size * draft.routines["scale"].parameter.size
    ram = inputs + draft.arena_bytes + draft.state_bytes + _STACK_BYTES
    if ram > (draft.target.ram_bytes or math.inf) * _SHARE_OF_MEMORY:
        return True
    return _flash_bytes(draft, draft.functions.values()) > _flash_room(draft.target)


def _choose_kernels(draft: Design) -> bool:
    """Give each layer its plan, and tell whether the code goes to SRAM."""
    target = draft.target
    layers = {each: each.layer for each in draft.functions.values() if each.layer}
    fixed = _flash_bytes(draft, (each for each in draft.functions.values() if not each.layer))
    room = _flash_room(target) - fixed
    sram = -math.inf
    if target.code_in_ram and target.optimize == "speed":
        sram = (target.ram_bytes or math.inf) * _SHARE_OF_MEMORY
        sram -= fixed + draft.arena_bytes + draft.state_bytes
    plans, in_sram = place([*layers.values()], target, room, sram)
    for function, plan in zip(layers, plans, strict=True):
        function.plan = plan
    return in_sram


def _in_bands(whole: Design) -> Design:
    """The design with the bands that its goal calls for, or that it needs to fit the RAM."""
    target, infer = whole.target, whole.routines.get("head", whole.routines["infer"])
    room = (target.ram_bytes or math.inf) * _SHARE_OF_MEMORY - whole.state_bytes
    wanted = 0.0
    if target.optimize == "speed":
        wanted = _SHARE_OF_PLAIN_RAM * plain_bytes(infer) - _STACK_BYTES
        if "head" in whole.routines:  # whose layers are weighed without the arena's input
            wanted += whole.arena_bytes - whole.work.bytes
        wanted = min(wanted, room)
    is_enough = whole.arena_bytes <= wanted or whole.work.bytes < _WORTH_BANDS_BYTES
    if whole.arena_bytes <= room and is_enough:
        return whole
    affordable = _kernel_cycles(whole) * _SHARE_OF_CYCLES_FOR_RAM[target.optimize]
    best = cached = whole
    for bands in choices(infer, whole.functions):
        is_dear = sum(band.cycles for band in bands) > affordable
        if best.arena_bytes <= wanted or (is_dear and best.arena_bytes <= room):
            break
        work = plan_work(whole.routines, whole.functions, bands)
        if work.bytes < best.work.bytes:
            best = replace(whole, work=work, bands=bands)
            cached = cached if best.refetches else best
    if cached.arena_bytes <= min(best.arena_bytes / _SHARE_OF_RAM_FOR_REFETCHING, room):
        best = cached
    for step in (step for band in best.bands for step in band.steps):
        step.function.line = step.reads[0].line
    return best
