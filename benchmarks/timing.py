"""CPU time and peak memory on the host: `python -m benchmarks.timing [PART or COMMAND...]`.

The parts are commands, predict, million and growth. Each figure but predict's comes from a fresh
process, and includes the compilers that it starts. Needs the test extra, and Linux or macOS.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from contextlib import chdir
from functools import partial
from pathlib import Path
from timeit import repeat

import numpy as np
from PIL import Image
from sklearn.datasets import load_wine
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

import mcutrain
from examples.images.handwritten_digits import draw_form
from mcutrain.data.builtin import glyphs

ONNX = Path(__file__).parents[1] / "tests/importers/exports/wine-mlp_torch.onnx"
# Rows, hidden units, and pictures. The small input's table and network are the digit demo's.
SIZES = {
    "small": (1_000, None, 3),
    "usual": (10_000, (48, 48), 6),
    "ten": (100_000, (160, 160), 60),
}
# A command's arguments, and those of its function.
COMMANDS = {
    "train": ("{data} -o out.json", "'{data}', output='out.json'"),
    "search": (
        "{data} --board pico --candidates 4 --workers 1 -o out.json",
        "'{data}', board='pico', candidates=4, workers=1, output='out.json'",
    ),
    "import": ("net.onnx --data wine.csv -o out.json", "'net.onnx', 'wine.csv', output='out.json'"),
    "info": ("model.json", "'model.json'"),
    "evaluate": ("model.json {data}", "'model.json', '{data}'"),
    "simulate": ("model.json {data} -o out.csv", "'model.json', '{data}'"),
    "fill": ("log.csv -o out.csv", "'log.csv', output='out.csv'"),
    "read": ("../digits.json form.png", "'../digits.json', 'form.png'"),
    "denoise": ("../cleaner.json noisy -o clean", "'../cleaner.json', 'noisy', output='clean'"),
    "emit": ("model.json --board pico -o src", "'model.json', 'src', board='pico'"),
    "build": ("model.json --board pico -o out.uf2", "'model.json', 'out.uf2', board='pico'"),
    "plot": ("model.json -o out.png", "'model.json', 'out.png'"),
    "report": ("model.json -o out.html", "'model.json', 'out.html'"),
    "verify": ("model.json --board pico --emulate", "'model.json', board='pico', emulate=True"),
    "deploy": ("{data} --board pico --emulate", "'{data}', board='pico', emulate=True"),
    "boards": ("", ""),
}
# Linux hands a process's peak memory on to its child, so this small one starts what is measured.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 2 ** (20 if sys.platform == "darwin" else 10))
"""
CALL = """
import os, pathlib
from {module} import {function}
start = sum(os.times()[:4])
{function}({arguments})
pathlib.Path("seconds").write_text(str(sum(os.times()[:4]) - start))
"""


def measure(*arguments: str) -> tuple[float, float]:
    """Python's seconds and MiB, with the BLAS threads and the bytecode that a user has."""
    unset = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PYTHONDONTWRITEBYTECODE")
    variables = {name: value for name, value in os.environ.items() if name not in unset}
    command = [sys.executable, "-c", METER, sys.executable, *arguments]
    result = subprocess.run(command, env=variables, capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    seconds, mebibytes = map(float, result.stdout.split())
    return seconds, mebibytes


def command(line: str) -> str:
    return "{:.2f} s, {:.0f}".format(*measure("-m", "mcutrain", *line.split()))


def call(function: str, arguments: str, module: str = "mcutrain") -> str:
    _, mebibytes = measure("-c", CALL.format(module=module, function=function, arguments=arguments))
    return f"{float(Path('seconds').read_text()):.2f} s, {mebibytes:.0f}"


def show(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def clusters(rows: int, columns: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    generator = np.random.default_rng(0)
    labels = generator.integers(classes, size=rows)
    centres = generator.normal(size=(classes, columns))
    return centres[labels] + generator.normal(size=(rows, columns)), labels


def write_table(path: str, rows: int, columns: int = 10, classes: int = 4) -> None:
    readings, labels = clusters(rows, columns, classes)
    header = ",".join(f"x{number}" for number in range(columns)) + ",label"
    form = "%.4f," * columns + "kind%d"
    np.savetxt(path, np.column_stack([readings, labels]), form, header=header, comments="")


def write_log(path: str, rows: int) -> None:
    """Three noisy waves, with one cell in a hundred missing."""
    generator, ticks = np.random.default_rng(0), np.arange(rows)
    waves = np.sin(ticks[:, None] / [5, 11, 23]) + generator.normal(0, 0.1, (rows, 3))
    waves[generator.random(waves.shape) < 0.01] = np.nan
    table = np.column_stack([ticks, waves])
    np.savetxt(path, table, "%d,%.3f,%.3f,%.3f", header="time,a,b,c", comments="")


def write_inputs(rows: int, hidden: tuple[int, ...] | None, pictures: int) -> None:
    write_table("table.csv", rows)
    write_log("log.csv", rows)
    if hidden:
        mcutrain.train(
            "table.csv", hidden=hidden, steps=200, skip="select,prune,distil", output="model.json"
        )
    else:
        shutil.copy("../digits.json", "model.json")
    shutil.copy(ONNX, "net.onnx")
    jitter = np.random.default_rng(0).normal(1, 0.02, (rows, 13))
    np.savetxt("wine.csv", np.resize(load_wine().data, (rows, 13)) * jitter, "%.4f", ",")
    digits = np.resize(glyphs() * 255, (pictures, 7, 5)).astype(np.uint8)
    draw_form(digits).save("form.png")
    Path("noisy").mkdir()
    for number, digit in enumerate(digits):
        Image.fromarray(digit).save(f"noisy/{number}.png")


def commands(names=tuple(COMMANDS)) -> None:
    """Each command, and then its function, on the three sizes."""
    mcutrain.train("digits5x7", output="digits.json")
    mcutrain.train("digits5x7", model="denoiser", steps=10, output="cleaner.json")
    for folder, size in SIZES.items():
        Path(folder).mkdir()
        with chdir(folder):
            write_inputs(*size)
    show("Command", "Small", "Usual", "Ten times", "Function: small", "usual", "ten times")
    for name in names:
        function = "import_onnx" if name == "import" else name
        lines, calls = [], []
        for folder in SIZES:
            data = "digits5x7" if folder == "small" else "table.csv"
            words, arguments = (each.format(data=data) for each in COMMANDS[name])
            with chdir(folder):
                calls.append(call(function, arguments))
                lines.append(command(f"{name} {words}"))
        show(f"`{name}`", *lines, *calls)


def least_seconds(predict, rows: np.ndarray, calls: int = 1) -> float:
    """The best of three runs, for each call."""
    return (
        min(repeat(lambda: predict(rows), timer=time.process_time, number=calls, repeat=3)) / calls
    )


def predict() -> None:
    """The simulator beside scikit-learn, on one BLAS thread, which suits both best."""
    warnings.simplefilter("ignore")
    show("Network", "mcutrain", "MiB", "scikit-learn", "MiB", "One row: mcutrain", "scikit-learn")
    for inputs, hidden, classes in (
        (4, 8, 3),
        (35, 32, 10),
        (64, 64, 10),
        (200, 16, 2),
        (784, 128, 10),
    ):
        readings, labels = clusters(2_000, inputs, classes)
        peer = MLPClassifier((hidden,), max_iter=10, random_state=0).fit(readings, labels)
        model = mcutrain.from_sklearn(peer, readings)
        rows = np.resize(readings, (min(10**6, 5 * 10**7 // inputs), inputs))
        bulk, single = [], []
        with threadpool_limits(1):
            for each in (model.predict, peer.predict):
                tracemalloc.start()
                each(rows)
                peak = tracemalloc.get_traced_memory()[1]
                tracemalloc.stop()
                bulk += [f"{least_seconds(each, rows) * 1e6 / len(rows):.2f} s", peak >> 20]
                single.append(f"{least_seconds(each, rows[:1], 200) * 1e6:.0f} µs")
        show(f"{inputs}-{hidden}-{classes} ({len(rows):,} rows)", *bulk, *single)


def million() -> None:
    """A million rows of ten decimals and a label, as people save them."""
    write_table("table.csv", 10**6)
    text = Path("table.csv").read_text()
    Path("commas.csv").write_text(text.replace(",", ";").replace(".", ","))
    Path("blank.csv").write_text(text.replace("00,kind0\n", "00,kind0\n\n"))
    Path("gaps.csv").write_text(re.sub(r"\n-?0\.0\d+,", "\n,", text))
    write_table("few.csv", 2_000)
    mcutrain.train("few.csv", hidden=32, steps=200, skip="select,prune,distil", output="model.json")
    for name in ("table.csv", "commas.csv", "blank.csv", "gaps.csv"):
        show(f"`load_dataset`, {name}", call("load_dataset", repr(name)))
    plain = "'table.csv', 'f8,' * 10 + 'O', delimiter=',', skiprows=1"
    show("`numpy.loadtxt`", call("loadtxt", plain, "numpy"))
    show("`pandas.read_csv`", call("read_csv", "'table.csv'", "pandas"))
    for line in ("simulate model.json table.csv -o out.csv", "evaluate model.json table.csv"):
        show(f"`{line.split()[0]}`", command(line))


def growth() -> None:
    """One dimension of a model at a time, made ten times as large."""
    write_log("log.csv", 10_000)
    show("Size", "Weights", "train", "simulate", "emit", "build")
    cases = [(f"{n:,} columns", (n, 4), "--hidden 32") for n in (100, 1_000)]
    cases += [(f"{n:,} classes", (10, n), "--hidden 32") for n in (50, 500)]
    cases += [(f"2 layers of {n:,}", (10, 4), f"--hidden {n},{n}") for n in (256, 810)]
    cases += [(f"a window of {n:,}", None, f"--window {n}") for n in (24, 240)]
    for title, shape, options in cases:
        data = "table.csv" if shape else "log.csv"
        if shape:
            write_table(data, 5_000, *shape)
            options += " --steps 200 --skip select,prune,distil"
        lines = [f"train {data} {options} -o model.json", f"simulate model.json {data} -o out.csv"]
        lines += ["emit model.json --board pico -o src", "build model.json --board pico"]
        figures = [command(line) for line in lines]
        show(title, f"{mcutrain.load('model.json').program.weight_count:,}", *figures)


def main() -> None:
    parts = {part.__name__: part for part in (commands, predict, million, growth)}
    chosen = [parts[name] for name in sys.argv[1:] if name not in COMMANDS]
    if names := [name for name in sys.argv[1:] if name in COMMANDS]:
        chosen.append(partial(commands, names))
    for part in chosen or parts.values():
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            part()
        print()


if __name__ == "__main__":
    main()
