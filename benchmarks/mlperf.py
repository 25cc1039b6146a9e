"""MLPerf Tiny's four models on a bare Cortex-M0+ and Cortex-M4, beside CMSIS-NN.

    python -m benchmarks.mlperf FOLDER [--core m4] [--model kws] [--optimize size] [--profile]

FOLDER holds kws.tflite, ic.tflite, vww.tflite and ad.tflite, and each one's input tensors as
inputs/NAME.npy. Every output is checked against the simulator. docs/results.md has the method.
"""

import argparse
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean, mean

import numpy as np

import mcutrain
from benchmarks.rigs import cortex
from benchmarks.rigs.metering import NUCLEO, PICO, measure_model
from benchmarks.running import timed
from mcutrain.cli.console import print_table
from mcutrain.codegen.c import Target, estimate
from mcutrain.codegen.target import GOALS


@dataclass(frozen=True)
class Peer:
    """CMSIS-NN 99f736a6, called directly, at the best of seven compiler settings for each layer."""

    cycles: dict[str, int]
    ram_bytes: int
    """Of activations, with the input."""
    flash_bytes: int


CMSIS_NN = {
    "kws": Peer({"m0plus": 32_217_516, "m4": 8_847_188}, 16_000, 52_000),
    "ic": Peer({"m0plus": 136_985_574, "m4": 35_491_800}, 49_152, 102_000),
    "vww": Peer({"m0plus": 96_818_746, "m4": 28_146_747}, 55_296, 268_000),
    "ad": Peer({"m0plus": 2_356_914, "m4": 708_784}, 768, 277_000),
}
CONVOLUTIONAL = ("kws", "ic", "vww")
BOARDS = {"m0plus": PICO, "m4": NUCLEO}
SPEED_UPS = {"m0plus": {"speed": 5, "size": 3}, "m4": {"speed": 3.5, "size": 2.2}}
RAM_SHARES = {"speed": 0.75, "size": 0.5}


@dataclass(frozen=True)
class Result:
    name: str
    cycles: float
    ram_bytes: int
    flash_bytes: int
    seconds: float


def bare_target(core, goal, cache_bytes):
    """A board's core and memories, with flash that never makes it wait."""
    board = BOARDS[core]
    return Target(
        board.core, board.flash_bytes, board.ram_bytes, optimize=goal, cache_bytes=cache_bytes
    )


def run(name, model, raw, target, is_quick):
    meter = partial(cortex.measure, target.core, is_quick=is_quick)
    measured, seconds = timed(measure_model, model, target, raw, meter=meter)
    ram_bytes = measured.ram_bytes + model.program.input.size  # a byte for each input
    return Result(name, measured.cycles, ram_bytes, measured.flash_bytes, seconds)


def print_profile(model, raw, target, is_quick):
    """Each step's cycles. The compiler may not inline here, so they add up to a little more."""
    steps = {f"net_step_{step.name}": step for step in estimate(model, target).steps}
    meter = partial(
        cortex.measure, target.core, flags=["-fno-inline"], parts=list(steps), is_quick=is_quick
    )
    profile, table = measure_model(model, target, raw, meter=meter).profile, []
    for part, step in steps.items():
        if cycles := profile[part]:
            weights = getattr(step.value, "weights", None)
            if weights is None:
                weights = getattr(getattr(step.value, "source", None), "weights", None)
            shape, each = "", ""
            if weights is not None:
                shape = " x ".join(map(str, weights.shape))
                each = f"{cycles / (step.value.size * weights[0].size):.2f}"
            figures = (step.value.size, cycles, step.cycles, step.flash_bytes)
            table.append((step.name, shape, step.kernel, *(f"{n:,.0f}" for n in figures), each))
    heads = ("Step", "Weights", "Kernel", "Outputs", "Cycles", "Estimate", "Flash", "A product")
    print_table(heads, table)


def verdict(is_met):
    return "met" if is_met else "MISSED"


def print_results(core, goal, results):
    gains = {each.name: CMSIS_NN[each.name].cycles[core] / each.cycles for each in results}
    shares = {each.name: each.ram_bytes / CMSIS_NN[each.name].ram_bytes for each in results}
    table = [
        (
            each.name,
            *(f"{each.cycles:,.0f}", f"{CMSIS_NN[each.name].cycles[core]:,}"),
            f"{gains[each.name]:.2f}",
            *(f"{each.ram_bytes:,}", f"{shares[each.name]:.2f}"),
            *(f"{each.flash_bytes:,}", f"{CMSIS_NN[each.name].flash_bytes:,}"),
            f"{each.seconds:.1f}",
        )
        for each in results
    ]
    heads = ("Cycles", "CMSIS-NN", "Times", "RAM", "Share", "Flash", "CMSIS-NN", "CPU s")
    print_table((f"{core}, {goal}", *heads), table)
    if len(results) < len(CMSIS_NN):
        return
    gain, wanted = geometric_mean(gains.values()), SPEED_UPS[core][goal]
    print(f"Cycles: {gain:.2f} times CMSIS-NN, target {wanted}: {verdict(gain >= wanted)}")
    summary = max if goal == "speed" else mean
    share, wanted = summary(shares[name] for name in CONVOLUTIONAL), RAM_SHARES[goal]
    print(f"RAM: {summary.__name__} share {share:.2f}, target {wanted}: {verdict(share <= wanted)}")
    limits = {name: peer.flash_bytes for name, peer in CMSIS_NN.items()}
    if goal == "speed":
        limits = dict.fromkeys(limits, BOARDS[core].flash_bytes)
    fits = all(each.flash_bytes <= limits[each.name] for each in results)
    print(f"Flash: within {'the board' if goal == 'speed' else 'CMSIS-NN'}'s: {verdict(fits)}\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--core", choices=BOARDS, action="append")
    parser.add_argument("--model", choices=CMSIS_NN, action="append")
    parser.add_argument("--optimize", choices=GOALS, action="append")
    parser.add_argument("--rows", type=int, default=2, help="inputs to average over")
    parser.add_argument("--cache", type=int, help="plan for an instruction cache of these bytes")
    parser.add_argument("--profile", action="store_true", help="also print each step's cycles")
    parser.add_argument("--quick", action="store_true", help="do not price unaligned access")
    given = parser.parse_args()

    models = {}
    for name in given.model or CMSIS_NN:
        inputs = np.load(given.folder / "inputs" / f"{name}.npy")[: given.rows]
        raw = inputs.reshape(len(inputs), -1).astype(np.int32)
        models[name] = mcutrain.import_tflite(given.folder / f"{name}.tflite"), raw
    for core in given.core or BOARDS:
        for goal in given.optimize or GOALS:
            target, results = bare_target(core, goal, given.cache), []
            for name, (model, raw) in models.items():
                results.append(run(name, model, raw, target, given.quick))
                if given.profile:
                    print(f"{name} on the {core}, for {goal}")
                    print_profile(model, raw, target, given.quick)
            print_results(core, goal, results)


if __name__ == "__main__":
    main()
