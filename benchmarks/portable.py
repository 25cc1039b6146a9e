"""Instructions of whole inferences in plain C on RV32 and Xtensa, beside textbook layers.

    python -m benchmarks.portable [dense trained keywords shapes]

Needs qemu-user, gcc and gcc-xtensa-lx106. docs/results.md has the method.
"""

from functools import partial
from pathlib import Path
from statistics import geometric_mean
from unittest import mock

import numpy as np

import mcutrain
from benchmarks.inference import BEST_PEER, random_weights, textbook, trained_weights, unseen_shapes
from benchmarks.rigs import qemu
from benchmarks.rigs.metering import measure_model
from benchmarks.running import PUBLISHED, run_parts
from mcutrain.codegen.c import Target, design
from mcutrain.codegen.c.kernels.geometry import Geometry
from mcutrain.codegen.c.kernels.layer import Plan
from mcutrain.codegen.spelling import Table
from mcutrain.codegen.templates import environment

CORES = ("rv32imc", "xtensa")
GOAL = 2
SETTINGS = [
    (None, ["-DFLASH=", f'-DUNROLL=_Pragma("GCC unroll {count}")']) for count in (8, 16, 64)
]


class TextbookPlan(Plan):
    kernel = "textbook"


def textbook_plans(layers, *_):
    """Stands in for the choice of kernels, and of whether they go to SRAM."""
    text = (Path(__file__).parent / "rigs" / "textbook.c.j2").read_text()
    template = environment().from_string(text)
    plans = []
    for layer in layers:
        tables = {"weights": layer.weights, "bias": layer.bias}
        context = {key: Table.of(f"{layer.name}_{key}", each) for key, each in tables.items()}
        context["image"] = layer.geometry or Geometry.of_vector(layer.columns)
        plans.append(TextbookPlan(template, context, 0, 0, 0, 0))
    return plans, False


def textbook_network(core, model, raw):
    """The model's own C, with textbook layers that each take a whole image."""
    with mock.patch.multiple(design, place=textbook_plans, _in_bands=lambda whole: whole):
        meters = (partial(qemu.measure, core, cc=cc, flags=flags) for cc, flags in SETTINGS)
        results = [measure_model(model, Target(core), raw, meter=meter) for meter in meters]
    return min(results, key=lambda each: each.cycles)


def textbook_dense(core, model, raw):
    return textbook(model, raw, partial(qemu.measure, core), SETTINGS)


def compare(title, cases, plain, goals=("speed", "size")):
    """`cases` has a model and its raw inputs for each name."""
    for core in CORES:
        gains = []
        for name, (model, raw) in cases.items():
            base = plain(core, model, raw)
            line = f"{core:8} {name:14} textbook {base.cycles:10,.0f} {base.flash_bytes:7,} B"
            for goal in goals:
                target = Target(core, optimize=goal)
                ours = measure_model(model, target, raw, meter=partial(qemu.measure, core))
                gain = base.cycles / ours.cycles
                line += f"   {goal} {ours.cycles:10,.0f} ({gain:.2f}) {ours.flash_bytes:7,} B"
                if goal == "speed":
                    gains.append(gain)
            print(line, flush=True)
        mean = geometric_mean(gains)
        verdict = "met" if mean >= GOAL else "MISSED"
        print(f"{core:8} {title}: {mean:.2f}x (least {min(gains):.2f}), target {GOAL}x {verdict}\n")


def dense(title, make, shapes=BEST_PEER, **options):
    cases = {"-".join(map(str, sizes)): make(sizes) for sizes in shapes}
    compare(title, cases, textbook_dense, **options)


def keywords():
    folder = PUBLISHED / "tflite"
    inputs = np.load(folder / "inputs" / "kws.npy")[:4]
    raw = inputs.reshape(len(inputs), -1).astype(np.int32)
    model = mcutrain.import_tflite(folder / "kws.tflite")
    compare("keyword spotting", {"kws": (model, raw)}, textbook_network)


if __name__ == "__main__":
    speed = {"goals": ["speed"]}
    run_parts(
        {
            "dense": partial(dense, "random weights", random_weights()),
            "trained": partial(dense, "trained weights", trained_weights(8), **speed),
            "keywords": keywords,
            "shapes": partial(dense, "other shapes", random_weights(), unseen_shapes(), **speed),
        }
    )
