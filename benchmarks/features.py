"""Each kind of model through each interface: `python -m benchmarks.features [KIND...]`.

The data is made up, at a usual size and at ten times that. A cell holds the CPU seconds and MiB of
a fresh process. `simulate` is timed as a command and as a function. The last two columns are one
run, or one push of a model that streams: the C's cycles on the emulated Pico, and the microseconds
of the plain and viper modules in this computer's MicroPython.
"""

import sys
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

import mcutrain
from benchmarks.rigs.interpreters import UNIX_PORTS, module_text, on_unix
from benchmarks.timing import call, command, show, write_log, write_table

RATE = 8000
CALLS = """
import time
from array import array
import model
rows, function = [array("i", row) for row in {rows}], model.{function}
times = []
for _ in range({rounds}):
    start = time.ticks_us()
    for row in rows:
        function(row)
    times.append(time.ticks_diff(time.ticks_us(), start) / len(rows))
print(min(times[-10:]))
"""


def table(times: int) -> str:
    write_table("table.csv", 5_000 * times)
    return "table.csv"


def log(times: int) -> str:
    write_log("log.csv", 10_000 * times)
    return "log.csv"


def gestures(times: int) -> str:
    """Three kinds of swing on three axes, each about 100 readings long."""
    rng = np.random.default_rng(0)
    for kind, name in enumerate(("circle", "wave", "flick")):
        Path("gestures", name).mkdir(parents=True)
        for take in range(30 * times):
            phase = np.linspace(0, np.pi, rng.integers(90, 110))[:, None]
            swing = np.sin(phase) * np.sin(phase * (2 + 2 * kind) + np.arange(3))
            swing += rng.normal([0, 0, 1], 0.1, swing.shape)
            path = f"gestures/{name}/{take}.csv"
            np.savetxt(path, swing, "%.3f", ",", header="x,y,z", comments="")
    return "gestures"


def words(times: int) -> str:
    """Three glides of pitch, each about half a second long."""
    rng = np.random.default_rng(0)
    for name, course in {"up": (300, 900), "down": (900, 300), "level": (600, 600)}.items():
        Path("words", name).mkdir(parents=True)
        for take in range(20 * times):
            hertz = np.linspace(*course, rng.integers(3000, 5000)) * rng.uniform(0.9, 1.1)
            tone = np.sin(2 * np.pi * hertz.cumsum() / RATE) * np.hanning(len(hertz))
            soundfile.write(f"words/{name}/{take}.wav", 0.1 * tone, RATE)
    return "words"


def pictures(times: int) -> str:
    """A bright line at one of four heights, in noise."""
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=1_000 * times)
    images = rng.integers(160, size=(len(labels), 16, 16), dtype=np.uint8)
    images[np.arange(len(labels)), 4 * labels] += 90
    np.savez("pictures.npz", images=images, labels=labels)
    return "pictures.npz"


KINDS = {
    "network": (table, ""),
    "trees": (table, "--model trees"),
    "auto": (table, "--model auto"),
    "forecast": (log, "--window 24"),
    "alarm": (log, "--anomaly"),
    "gestures": (gestures, ""),
    "keywords": (words, ""),
    "images": (pictures, "--model cnn"),
}


def micropython_microseconds(model: mcutrain.Model, tier: str) -> float:
    rng, streams = np.random.default_rng(0), model.window > 1
    width = len(model.features) if streams else model.program.input.size
    count = 4 * model.program.hop
    script = CALLS.format(
        rows=rng.integers(100, size=(count, width)).tolist(),
        rounds=model.window // count + 11,  # the last ten count, when the window is full
        function="Stream().push" if streams else "run",
    )
    return float(on_unix(UNIX_PORTS["new"], module_text(model, tier), script))


def on_devices() -> list[str]:
    model = mcutrain.load("model.json")
    verdict = mcutrain.verify(model, board="pico", emulate=True, samples=10)
    tiers = map(partial(micropython_microseconds, model), ("plain", "viper"))
    cycles = verdict.cycles_per_push or verdict.cycles
    return [f"{cycles:,.0f}", ", ".join(f"{each:,.1f}" for each in tiers)]


def main() -> None:
    show("Model", "Size", "train", "evaluate", "simulate", "function", "report", "build", "C", "µs")
    for name in sys.argv[1:] or KINDS:
        write, options = KINDS[name]
        for size, times in (("usual", 1), ("ten times", 10)):
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                data = write(times)
                show(
                    name,
                    size,
                    command(f"train {data} {options} -o model.json"),
                    command(f"evaluate model.json {data}"),
                    command(f"simulate model.json {data} -o out.csv"),
                    call("simulate", f"'model.json', '{data}'"),
                    command(f"report model.json --data {data} -o out.html"),
                    command("build model.json --board pico -o out.uf2"),
                    *on_devices(),
                )


if __name__ == "__main__":
    main()
