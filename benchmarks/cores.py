"""Whole inferences on a Cortex-M4 (estimated cycles) and an ATmega328P (counted cycles).

    python -m benchmarks.cores [cortex-m4 avr]

Needs simavr, arm-none-eabi-gcc and avr-gcc. docs/results.md has the method.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from statistics import geometric_mean

from benchmarks.inference import (
    ARM_SETTINGS,
    digit_demo,
    random_weights,
    textbook,
    trained_weights,
    unseen_shapes,
)
from benchmarks.rigs.avr import measure_avr
from benchmarks.rigs.cortex import measure_m4
from benchmarks.rigs.metering import NUCLEO, UNO, measure_model
from benchmarks.running import run_parts
from mcutrain.codegen.c import Target


@dataclass(frozen=True)
class Core:
    target: Target
    meter: Callable
    goal: float
    """For the mean gain with random weights."""
    best_peer: dict
    """The fewest cycles among CMSIS-NN, NNoM, TinyMaix and a textbook layer, by shape."""
    textbook_settings: list


CORES = {
    "cortex-m4": Core(
        NUCLEO,
        measure_m4,
        3,
        {
            (35, 16, 10): 2_953,
            (64, 32, 10): 8_166,
            (16, 16, 8, 1): 1_544,
            (256, 128, 16, 10): 89_827,
        },
        ARM_SETTINGS,
    ),
    "avr": Core(
        UNO,
        measure_avr,
        3,
        {(35, 16, 10): 18_762, (64, 32, 10): 58_530, (16, 16, 8, 1): 11_267},
        [
            ("avr-gcc", ["-std=gnu99", "-DFLASH=__flash", "-DUNROLL=", *flags])
            for flags in (["-O2"], ["-O2", "-funroll-loops"])
        ],
    ),
}


def ours(core, make, optimize="speed", entry="infer"):
    def measured(sizes):
        model, raw = make(sizes)
        target = replace(core.target, optimize=optimize)
        return measure_model(model, target, raw[:8], entry, core.meter)

    return measured


def plain(core):
    return lambda sizes: textbook(*random_weights()(sizes), core.meter, core.textbook_settings)


def row(title, core, measured, shapes=None):
    """Prints cycles, the gain over the best peer and bytes of flash, and gives the gains."""
    results = {sizes: measured(sizes) for sizes in shapes or core.best_peer}
    gains = [core.best_peer[sizes] / each.cycles for sizes, each in results.items()]
    cells = [
        f"{each.cycles:8,.0f} ({gain:.2f}) {each.flash_bytes:6,} B"
        for each, gain in zip(results.values(), gains, strict=True)
    ]
    print(f"{title:20}", *cells, f" mean {geometric_mean(gains):.3f}", flush=True)
    return gains


def report(core):
    print(core.target.core, *("-".join(map(str, sizes)) for sizes in core.best_peer), sep="   ")
    textbook_gains = row("textbook", core, plain(core))
    random_gains = row("random", core, ours(core, random_weights()))
    met = geometric_mean(random_gains) >= core.goal and min(random_gains) >= 2
    print(f"target {core.goal}x, and no shape below 2x: {'met' if met else 'MISSED'}")
    row("trained", core, ours(core, trained_weights(8)))
    row("trained, net_run", core, ours(core, trained_weights(8), entry="run"))
    row("random, for size", core, ours(core, random_weights(), "size"))
    row("random, 4 bits", core, ours(core, random_weights(4)))
    row("random, 2 bits", core, ours(core, random_weights(2)))
    row("12-bit activations", core, ours(core, random_weights(8, 12)))
    row("5x7 digit demo", core, ours(core, digit_demo), [(35, 16, 10)])
    known = geometric_mean(random_gains) / geometric_mean(textbook_gains)
    others = [
        plain(core)(sizes).cycles / ours(core, random_weights())(sizes).cycles
        for sizes in unseen_shapes()
    ]
    print(
        f"over the textbook layer: {known:.2f}x on these shapes, {geometric_mean(others):.2f}x on"
        f" 20 others (least {min(others):.2f}x), target 85% of the first\n"
    )


if __name__ == "__main__":
    run_parts({name: partial(report, core) for name, core in CORES.items()})
