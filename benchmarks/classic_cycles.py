"""Each classic family on a Cortex-M0+, beside the same network in textbook floating-point C.

    python -m benchmarks.classic_cycles

Both sides run from readings to outputs, and both are checked against numpy. The float side has the
integer model's sizes and weights, and is the faster of the builds by clang and arm-none-eabi-gcc.
"""

from pathlib import Path

import numpy as np

import mcutrain
from benchmarks import tables
from benchmarks.rigs.metering import PICO, measure_model
from benchmarks.rigs.rp2040 import measure
from mcutrain.data.builtin import noisy_digits

TEXTBOOK = Path(__file__).with_name("classic_float.c").read_text()
COMPILERS = (None, "arm-none-eabi-gcc")
ROWS = 2


def unit_sized(weights):
    return weights / np.abs(weights).max()


def squares(points, centres):
    return np.square(points[:, None] - centres).sum(axis=2)


def layers(model, points):
    """Dense layers with step units between them."""
    first, *others = (unit_sized(layer.weights) for layer in model.program.layers)
    second = others[0] if others else None
    sums = points @ first.T
    if model.training["model"] == "constructive":
        second = np.ones((1, len(first)))
    if second is None:
        return "PERCEPTRON", {"weights": first}, sums
    return "THRESHOLD", {"weights": first, "outputs": second}, (sums >= 0) @ second.T


def rbf(model, points):
    centres, outputs = (unit_sized(layer.weights) for layer in model.program.layers)
    expected = np.exp(-0.5 * squares(points, centres)) @ outputs.T
    return "RBF", {"weights": centres, "outputs": outputs}, expected


def pnn(model, points):
    centres, classes = unit_sized(model.program.layers[0].weights), len(model.classes)
    members = np.eye(classes)[np.arange(len(centres)) % classes]
    return "PNN", {"weights": centres}, np.exp(-0.5 * squares(points, centres)) @ members


def som(model, points):
    centres = unit_sized(model.program.layers[0].weights)
    distances = squares(points, centres)
    return "SOM", {"weights": centres}, np.c_[distances.argmin(axis=1), distances.min(axis=1)]


def neurofuzzy(model, points):
    conclusions = unit_sized(
        next(e for e in model.program.layers if e.source.size == points.shape[1]).weights
    )
    strengths = np.exp(-0.5 * np.square((points[:, None] - conclusions) * conclusions).sum(axis=2))
    said = (strengths * (points @ conclusions.T)).sum(axis=1) / strengths.sum(axis=1)
    return "SUGENO", dict.fromkeys(("weights", "outputs", "sharpness"), conclusions), said[:, None]


def hopfield(model, points):
    sweep = model.program.layers[0]
    expected = sweep.compute(np.rint(points.T).astype(np.int32)).T
    return "HOPFIELD", {"weights": sweep.weights, "bias": sweep.bias}, expected


def textbook(describe, model, readings):
    # Readings are scaled to between -1 and 1.
    low, high = np.array([(each.low, each.high) for each in model.features]).T
    middle, gain = (low + high) / 2, 2 / np.where(high > low, high - low, 2)
    family, arrays, expected = describe(model, (readings - middle) * gain)
    units, results = len(arrays["weights"]), expected.shape[1]
    arrays = {"middle": middle, "gain": gain, "bias": np.full(units + results, 1e-9), **arrays}
    text = f"#define {family}\n#define INPUTS {len(low)}\n#define UNITS {units}\n"
    text += f"#define RESULTS {results}\n"
    for name, values in arrays.items():
        numbers = ",".join(f"{each:.9e}f" for each in np.ravel(values))
        text += f"static const float {name}[] = {{{numbers}}};\n"
    files, inputs = {"net.c": text + TEXTBOOK}, readings.astype("<f4")
    builds = [measure(files, "run", inputs, results, cc, ["-w"]) for cc in COMPILERS]
    for each in builds:
        assert np.allclose(each.outputs.view("<f4"), expected, rtol=1e-3, atol=1e-3)
    return min(builds, key=lambda each: each.cycles)


def cases():
    wheat, sonar, wine = (tables.load(name) for name in ("wheat-seeds", "sonar", "winequality-red"))
    rng = np.random.default_rng(0)
    by_hand = {
        "inputs": {each.name: [each.low, each.high] for each in wheat.features},
        "layers": [
            {"weights": rng.normal(size=shape).round(1), "bias": rng.normal(size=shape[0]).round(1)}
            for shape in ((4, 7), (1, 4))
        ],
    }
    yield "perceptron", "wheat-seeds", layers, wheat, wheat
    yield "handset", "7-4-1, step units", layers, by_hand, wheat
    yield "constructive", "sonar", layers, sonar, sonar
    yield "rbf", "wheat-seeds", rbf, wheat, wheat
    yield "pnn", "sonar", pnn, sonar, sonar
    yield "som", "wheat-seeds", som, wheat, wheat
    yield "hopfield", "digits5x7", hopfield, "digits5x7", noisy_digits(ROWS)
    yield "neurofuzzy", "winequality-red", neurofuzzy, wine, wine


def main():
    print("| Family | Data | Cycles | Float | Gain | Flash | Float | RAM | Float |")
    for family, title, describe, data, rows in cases():
        model = mcutrain.train(data, model=family)
        readings = rows.readings[:: len(rows) // ROWS][:ROWS]
        ours = measure_model(model, PICO, model.encode(readings), entry="run")
        theirs = textbook(describe, model, readings)
        gain = theirs.cycles / ours.cycles
        print(
            f"| {family} | {title} | {ours.cycles:,.0f} | {theirs.cycles:,.0f} "
            f"| {gain:.1f}x{' MISSED' * (gain < 10)} | {ours.flash_bytes:,} "
            f"| {theirs.flash_bytes:,} | {ours.ram_bytes:,} | {theirs.ram_bytes:,} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
