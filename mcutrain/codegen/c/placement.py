"""Which constants go to SRAM on a board whose flash is slow, and the kernels that suit that.

If all do not fit, the code goes there with the constants that save the most cycles for their bytes:
those of convolutions, which are read for every pixel, before those of dense layers.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from mcutrain.codegen.c.kernels.armv6m import split
from mcutrain.codegen.c.kernels.choice import choose
from mcutrain.codegen.c.kernels.layer import Layer, Plan
from mcutrain.codegen.target import Target

# The same code may run with DMA or without, so a choice counts this share of the waits without.
_WEIGHT_OF_NO_DMA = 0.5


def place(
    layers: Sequence[Layer], target: Target, room: float, sram: float
) -> tuple[list[Plan], bool]:
    """A plan for each layer within `room` of flash and `sram`, and whether code goes to SRAM."""
    if sram <= 0:
        return _in_flash(layers, target, room), False
    plans = choose(layers, replace(target, cache_bytes=None), min(room, sram))
    if sum(plan.flash_bytes for plan in plans) <= sram:
        return plans, True
    if target.miss_cycles and (plans := _partly_in_flash(layers, plans, target, room, sram)):
        return plans, True
    # Behind a small cache, the compact layouts are the fast ones.
    return _in_flash(layers, replace(target, optimize="size"), room), False


def _in_flash(layers: Sequence[Layer], target: Target, room: float) -> list[Plan]:
    """Plans that outgrow the cache wait for flash. Those that outgrow SRAM too are streamed."""
    plans, miss_cycles = choose(layers, target, room), target.miss_cycles
    flash_bytes = sum(plan.flash_bytes for plan in plans)
    if not miss_cycles or flash_bytes <= (target.cache_bytes or 0):
        return plans
    if flash_bytes <= (target.ram_bytes or math.inf):
        return [replace(_through_cache(plan, miss_cycles), left_in_flash=0) for plan in plans]
    for index, (layer, plan) in enumerate(zip(layers, plans, strict=True)):
        splits = split.plans(layer, plan, miss_cycles, target.burst_cycles)
        streamed = (each for each in splits if each.buffer_bytes)  # the first keeps no block
        plans[index] = next(streamed, _through_cache(plan, miss_cycles))
    return plans


def _partly_in_flash(
    layers: Sequence[Layer], smallest: list[Plan], target: Target, room: float, sram: float
) -> list[Plan]:
    """No plans, if even the code does not fit. `smallest` are the least that would run in SRAM."""
    miss_cycles = target.miss_cycles
    assert miss_cycles
    cached = [replace(layer, miss_cycles=miss_cycles) for layer in layers]
    compact = choose(cached, replace(target, optimize="size"), room)
    fastest = smallest
    is_dense = all(layer.pixels == 1 for layer in layers)  # whose larger layouts never pay here
    if not is_dense and sum(plan.flash_bytes for plan in compact) + sram <= room:
        fastest = choose(layers, replace(target, cache_bytes=None), math.inf)
    offers = [
        [
            *kept,
            plan,
            _through_cache(plan, miss_cycles),
            *split.plans(layer, plan, miss_cycles, target.burst_cycles),
        ]
        for layer, plan, *kept in zip(layers, compact, smallest, fastest, strict=True)
    ]
    sram -= max((plan.buffer_bytes for plans in offers for plan in plans), default=0)

    def cost(plan: Plan) -> float:
        hidden = miss_cycles * plan.left_in_flash if plan.buffer_bytes else 0
        return plan.cycles + _WEIGHT_OF_NO_DMA * hidden

    return _filling(offers, sram, cost)


def _filling(offers: list[list[Plan]], sram: float, cost: Callable[[Plan], float]) -> list[Plan]:
    """From the least SRAM, take again and again the change that saves the most for its bytes."""
    chosen = [min(plans, key=_sram_bytes) for plans in offers]
    while (free := sram - sum(map(_sram_bytes, chosen))) >= 0:
        gains = [
            (saved / max(added, 1), index, plan)
            for index, now in enumerate(chosen)
            for plan in offers[index]
            if (saved := cost(now) - cost(plan)) > 0
            and (added := _sram_bytes(plan) - _sram_bytes(now)) <= free
        ]
        if not gains:
            return chosen
        _, index, chosen[index] = max(gains, key=lambda gain: gain[0])
    return []


def _sram_bytes(plan: Plan) -> int:
    return plan.code_bytes + plan.kept_bytes


def _through_cache(plan: Plan, miss_cycles: int) -> Plan:
    """A model this large has emptied the cache since the last run, so each constant misses."""
    cycles = plan.cycles + miss_cycles * plan.weight_bytes
    return replace(plan, cycles=cycles, left_in_flash=plan.weight_bytes)
