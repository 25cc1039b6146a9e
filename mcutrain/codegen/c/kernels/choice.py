"""The table of kernels, and the choice of one for each layer."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from mcutrain.codegen.c.kernels import (
    adapters,
    portable,
    portable_blocks,
    portable_depthwise,
    portable_pairs,
    portable_slots,
    slices,
)
from mcutrain.codegen.c.kernels.armv6m import (
    adders,
    chains,
    depthwise,
    lists,
    packed,
    pairs,
    requantise,
    slots,
    taps,
)
from mcutrain.codegen.c.kernels.armv6m import rescale as armv6m_rescale
from mcutrain.codegen.c.kernels.armv7em import channels, quads
from mcutrain.codegen.c.kernels.armv7em import dense as armv7em
from mcutrain.codegen.c.kernels.armv7em import depthwise as armv7em_depthwise
from mcutrain.codegen.c.kernels.avr import dense as avr
from mcutrain.codegen.c.kernels.avr import quick as avr_quick
from mcutrain.codegen.c.kernels.avr import rescale as avr_rescale
from mcutrain.codegen.c.kernels.layer import Kernel, Layer, Plan
from mcutrain.codegen.rescaling import Rescaling
from mcutrain.codegen.spelling import CType
from mcutrain.codegen.target import Target
from mcutrain.program.operations import Rescale
from mcutrain.targets.cores import CORES, InstructionSet

_ARMV6M: tuple[Kernel, ...] = (
    pairs.plans,
    chains.plans,
    adders.plans,
    slots.plans,
    packed.byte_plans,
    packed.lane_plans,
)
_ARMV7EM: tuple[Kernel, ...] = (armv7em.plans, armv7em.armv6m_plans)

KERNELS: dict[InstructionSet | None, tuple[Kernel, ...]] = {
    "armv6m": _ARMV6M,
    "armv7em": _ARMV7EM,
    "avr": (avr.plans,),
}
"""Kernels for one vector of inputs. `adapters` adds the loop over a convolution's patches."""

# Where the kernels above do a layer's `Requantise` themselves. Elsewhere C does it for them.
_CAN_REQUANTISE: dict[InstructionSet | None, Callable[[Layer], bool]] = {
    "armv6m": requantise.can_requantise,
    "armv7em": armv7em.can_requantise,
}


def _plain_c(most_words: int) -> tuple[Kernel, ...]:
    """For a 32-bit core that has registers for so many sums, beside a loop's other values."""
    return partial(portable_slots.plans, most_words=most_words), portable_depthwise.plans


def _unless_narrow(kernel: Kernel) -> Kernel:
    """An 8-bit or 16-bit core multiplies words slowly, and has no flash to spare for them."""

    def plans(layer: Layer) -> Iterable[Plan]:
        return (replace(plan, condition="UINTPTR_MAX > 0xffffu") for plan in kernel(layer))

    return plans


LAYER_KERNELS: dict[InstructionSet | None, tuple[Kernel, ...]] = {
    "armv6m": (lists.plans, depthwise.plans, taps.plans),
    "armv7em": (quads.plans, armv7em_depthwise.plans, channels.plans),
    "rv32": (portable_blocks.plans, *_plain_c(22), partial(portable_pairs.plans, most_words=24)),
    "xtensa": (portable_blocks.plans, *_plain_c(9), partial(portable_pairs.plans, most_words=10)),
    None: (portable_blocks.plans, *map(_unless_narrow, _plain_c(8))),
}
"""Kernels that are shown each layer as it is. None stands for a core that is not known.
Every core also has `portable.plan`.
"""

# A byte of flash is spent where it saves this many cycles.
_CYCLES_WORTH_A_BYTE = {"speed": 0.03, "size": 2.0}
# Boards have about this many times as much flash as RAM, so a byte of scratch is that much dearer.
_FLASH_BYTES_WORTH_ONE_OF_RAM = 8


def choose(layers: Sequence[Layer], target: Target, room: float) -> list[Plan]:
    """The best plan for each layer, giving up the least speed that brings all within `room`."""
    largest = max((layer.buffer_bytes for layer in layers), default=0)
    offers = [_affordable(layer, _offers(layer, target), target, largest) for layer in layers]
    chosen = [_cheapest(plans, target) for plans in offers]
    while (excess := sum(plan.flash_bytes for plan in chosen) - room) > 0:
        savings = [
            ((plan.cycles - now.cycles) / min(saved, excess), index, plan)
            for index, now in enumerate(chosen)
            for plan in offers[index]
            if (saved := now.flash_bytes - plan.flash_bytes) > 0
        ]
        if not savings:
            break
        _, index, smaller = min(savings, key=lambda saving: saving[0])
        chosen[index] = smaller
    return chosen


def choose_scaling(
    name: str, rescale: Rescale, types: tuple[CType, CType], target: Target
) -> Plan | None:
    """The kernel for a `Rescale` that no layer absorbs, where one is better than C."""
    if target.instructions == "avr":
        plan = avr_quick.plan if target.optimize == "speed" else avr_rescale.plan
        return plan(name, rescale, types)
    if target.optimize == "speed" and target.instructions in ("armv6m", "armv7em"):
        return armv6m_rescale.plan(name, Rescaling.of(rescale), rescale.size, types)
    return None


def _affordable(layer: Layer, plans: list[Plan], target: Target, largest: int) -> list[Plan]:
    """A network that was trained here may be meant for very little RAM. For speed, its scratch
    takes only what a layer leaves free of the `largest` one's buffers and what it saves in stack.
    For size it has none."""
    if layer.is_imported:
        return plans
    plain = [plan for plan in plans if not plan.scratch_bytes]
    if target.optimize == "size":
        return plain
    spare = largest - layer.buffer_bytes + _cheapest(plain, target).stack_bytes
    return plain + [plan for plan in plans if 0 < plan.scratch_bytes <= spare - plan.stack_bytes]


def _cheapest(plans: Iterable[Plan], target: Target) -> Plan:
    def cost(plan: Plan) -> float:
        memory = plan.flash_bytes + _FLASH_BYTES_WORTH_ONE_OF_RAM * plan.scratch_bytes
        return plan.cycles + _CYCLES_WORTH_A_BYTE[target.optimize] * memory

    return min(plans, key=cost)


def _offers(layer: Layer, target: Target) -> list[Plan]:
    """Every plan for a layer, whole or in slices."""
    layer = replace(layer, is_compact=target.optimize == "size", cache_bytes=target.cache_bytes)
    offers = _plans(layer, target)
    if parts := slices.slices_of(layer):
        by_part = (filter(slices.can_serve, _plans(part, target)) for part in parts)
        offers.append(slices.joined(parts, [_cheapest(plans, target) for plans in by_part]))
    return offers


def _plans(layer: Layer, target: Target) -> list[Plan]:
    """The cycles of each include its waits for flash."""
    can_requantise = _CAN_REQUANTISE.get(target.instructions)
    for_vectors = KERNELS.get(target.instructions, ())
    kernels = [adapters.adapted(kernel, can_requantise) for kernel in for_vectors]
    kernels += LAYER_KERNELS.get(target.instructions, ())
    plain = portable.plan(layer)
    if core := CORES.get(target.core):
        cycles, code_bytes = plain.cycles * core.c_cycles, plain.code_bytes * core.c_bytes
        plain = replace(plain, cycles=round(cycles), code_bytes=code_bytes)
    plans = [*(plan for kernel in kernels for plan in kernel(layer)), plain]
    return [replace(plan, cycles=plan.cycles + slices.miss_cycles(layer, plan)) for plan in plans]
