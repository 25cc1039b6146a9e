"""The table of kernels, and the choice of one for each layer."""

from collections.abc import Sequence

from mcutrain.codegen.kernels import armv6m_packed, armv6m_pairs, armv6m_slots, portable
from mcutrain.codegen.kernels.layer import Kernel, Layer, Plan
from mcutrain.codegen.target import Target

_ARMV6M: tuple[Kernel, ...] = (
    armv6m_pairs.plans,
    armv6m_slots.plans,
    armv6m_packed.byte_plans,
    armv6m_packed.lane_plans,
)

KERNELS: dict[str, tuple[Kernel, ...]] = {
    "cortex-m0": _ARMV6M,
    "cortex-m0plus": _ARMV6M,
    "cortex-m4": _ARMV6M,
    "cortex-m33": _ARMV6M,
}
"""The tuned kernels of each core. Every core also has the portable one."""

# A byte of flash is spent where it saves this many cycles.
_CYCLES_WORTH_A_BYTE = {"speed": 0.03, "size": 2.0}


def choose(layers: Sequence[Layer], target: Target, room: float) -> list[Plan]:
    """The best plan for each layer, giving up the least speed that brings all within `room`."""
    offers = [_offers(layer, target) for layer in layers]
    price = _CYCLES_WORTH_A_BYTE[target.optimize]
    chosen = [
        min(plans, key=lambda plan: plan.cycles * layer.calls + price * plan.flash_bytes)
        for layer, plans in zip(layers, offers, strict=True)
    ]
    while sum(plan.flash_bytes for plan in chosen) > room:
        savings = [
            ((plan.cycles - now.cycles) * layers[index].calls / saved, index, plan)
            for index, now in enumerate(chosen)
            for plan in offers[index]
            if (saved := now.flash_bytes - plan.flash_bytes) > 0
        ]
        if not savings:
            break
        _, index, chosen[index] = min(savings, key=lambda saving: saving[0])
    return chosen


def _offers(layer: Layer, target: Target) -> list[Plan]:
    tuned = [plan for kernel in KERNELS.get(target.core, ()) for plan in kernel(layer)]
    return [*tuned, portable.plan(layer)]
