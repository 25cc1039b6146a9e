"""MNIST in 5 kB and in 1.1 kB of weights: accuracy in the simulator, cycles on the emulated Pico.

    python -m benchmarks.mnist FOLDER_OF_IDX_FILES FOLDER_FOR_MODELS

A model that is already in the second folder is not trained again.
"""

import sys
from pathlib import Path

import mcutrain
from benchmarks.running import timed
from mcutrain.cli.console import print_table
from mcutrain.data.matching import match

RECIPES = {
    "mnist-5k": {"filters": "12,16,26", "steps": 50_000},
    "mnist-1k": {
        "filters": "8,8",
        "kernel": "6,3",
        "stride": "3,1",
        "pool": "1,2",
        "steps": 30_000,
    },
}
VERIFIED_IMAGES = 100


def trained(data, path):
    if not path.exists():
        _, seconds = timed(
            mcutrain.train, data, model="cnn", bits=4, output=path, **RECIPES[path.stem]
        )
        print(f"{path.stem} trained in {seconds:.0f} s of CPU time")
    return mcutrain.load(path)


def measure(model, data, folder, optimize):
    """Sizes of the firmware, and the mean cycles of a run on test images, less flash waits."""
    built = mcutrain.build(model, board="pico", output=folder / "mnist.uf2", optimize=optimize)
    images = model.encode(match(model, data).readings[:VERIFIED_IMAGES])
    with mcutrain.connect(model, board="pico", emulate=True, optimize=optimize) as device:
        verdict = device.compare({"test image": images}, {})
    cycles = round(verdict.cycles - verdict.flash_wait_cycles)
    sizes = (built.weight_bytes, built.flash_bytes, built.ram_bytes, cycles)
    return [*(f"{size:,}" for size in sizes), f"{verdict.mismatches} of {verdict.samples}"]


def main(data, folder):
    rows = []
    for name in RECIPES:
        model = trained(data, folder / f"{name}.json")
        accuracy = f"{mcutrain.evaluate(model, data)['accuracy']:.2%}"
        for optimize in ("size", "speed"):
            rows.append([name, accuracy, optimize, *measure(model, data, folder, optimize)])
    titles = ("weight bytes", "flash", "RAM", "cycles", "mismatches")
    print_table(("model", "accuracy", "optimize", *titles), rows)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
