"""The MicroPython tiers beside a network of lists of floats, and machine code beside the C build.

python -m benchmarks.micropython          on Unix, and in instructions
python -m benchmarks.micropython pico     the calls that users make, in stock firmware on an RP2040
"""

import ast
import itertools
import json
import sys

import numpy as np
import unicorn

import mcutrain
from benchmarks.rigs import stock_firmware as stock
from benchmarks.rigs.interpreters import UNIX_PORTS, on_unix
from benchmarks.rigs.thumb_block import ARENA, INPUTS, OUTPUTS, RAM, Block, Core
from mcutrain.cli.console import print_table
from mcutrain.codegen.c import emit_c
from mcutrain.codegen.templates import render
from mcutrain.targets.boards import find_board
from mcutrain.toolchain import elf
from mcutrain.toolchain.compiler import compile_c
from mcutrain.toolchain.formats.c import target_of
from mcutrain.toolchain.formats.micropython import heap_target
from mcutrain.toolchain.machine_code import compile_model

SHAPES = [(4, 8, 3), (11, 16, 6), (35, 16, 10), (35, 32, 10), (96, 32, 16, 10)]
BOARDS = ("pico", "cortex-m4", "cortex-m33")

# Indexing in a plain loop is 1.5 times as fast here as `zip`, with or without `sum`.
FLOATS = """
import json
with open("floats.json") as file:  # literals would take a third more heap
    MEANS, FACTORS, LAYERS = json.load(file)
inputs = [0.0] * len(MEANS)

def run(row):
    values = [(row[i] - MEANS[i]) * FACTORS[i] for i in range(len(row))]
    for weights, biases in LAYERS:
        results = []
        for unit in range(len(biases)):
            line, total = weights[unit], biases[unit]
            for i in range(len(line)):
                total += line[i] * values[i]
            results.append(total if total > 0 or biases is LAYERS[-1][1] else 0.0)
        values = results
    return values
"""

# The best of many short rounds, so that other load on the host drops out.
MEASURE = """
import gc, time
gc.collect()
before = gc.mem_alloc()
from model import run, inputs
gc.collect()
heap, best = gc.mem_alloc() - before, 1e9
for index, value in enumerate({row}):
    inputs[index] = value
for _ in range(10):
    start = time.ticks_us()
    for _ in range({calls}):
        run(inputs)
    best = min(best, time.ticks_diff(time.ticks_us(), start) / {calls})
print((best, heap))
"""


def trained(shape):
    """A classifier of this shape on seeded decimal readings, and one row of them."""
    rng = np.random.default_rng(0)
    rows = rng.normal(50, 10, (300, shape[0]))
    labels = ((rows - 50) @ rng.normal(size=(shape[0], shape[-1]))).argmax(axis=1)
    return mcutrain.train(rows, labels, task="classify", hidden=shape[1:-1], bits=8), rows[0]


def shape_of(model):
    """The layers as trained, which may have fewer units than were asked for."""
    sizes = [model.program.input.size, *(layer.size for layer in model.program.layers)]
    return "-".join(map(str, sizes))


def storing_floats(model, row):
    """A script that writes a float network of the model's shape to floats.json."""
    layers = [
        ((layer.weights / 127).round(4).tolist(), (layer.bias / 127**2).round(4).tolist())
        for layer in model.program.layers
    ]
    stored = json.dumps([(row + 1).tolist(), (1 / (row + 2)).tolist(), layers])
    return f"with open('floats.json', 'w') as file: file.write({stored!r})"


def race(model, row, interpreter):
    """Microseconds and heap bytes of the floats, the plain tier and the viper tier."""
    store = storing_floats(model, row)
    calls = 10_000 // model.program.weight_count + 1
    rivals = [(FLOATS, store + MEASURE.format(row=row.tolist(), calls=calls))]
    for tier, more in (("plain", 2), ("viper", 20)):
        image = mcutrain.build(model, board="portable", format=f"micropython-{tier}")
        script = MEASURE.format(row=model.encode(row)[0].tolist(), calls=calls * more)
        rivals.append((image.data.decode(), script))
    turns = [[on_unix(interpreter, *rival) for rival in rivals] for _ in range(3)]
    return np.min(turns, axis=0).T


def instructions(core, work):
    counter = itertools.count()
    core.cpu.hook_add(unicorn.UC_HOOK_CODE, lambda *_: next(counter))
    work()
    return next(counter)


def machine_code_beside_c(model, row, board):
    """Instructions of one run: the module's block, and the C build's `model_run_in`."""
    raw, core = model.encode(row)[0], board.core
    block = Block(
        core, compile_model(model, heap_target(board, "speed")), model.program.output.size
    )
    sections = f".all {RAM + 16} : {{ *(.t* .rodata*) }} /DISCARD/ : {{ *(.ARM.exidx*) }}"
    script = f"ENTRY(model_run_in) SECTIONS {{ {sections} }}"
    files = emit_c(model, "model", target_of(board, "speed")).files
    linked = compile_c({**files, "memory.c": render("chips/memory.c.j2"), "c.ld": script}, core).elf
    native, entry = Core(core), elf.symbols(linked)["model_run_in"]
    native.cpu.mem_write(RAM + 16, elf.sections(linked)[0].data)
    native.cpu.mem_write(INPUTS, raw.tobytes())
    return (
        instructions(block, lambda: block.act("run", raw)),
        instructions(native, lambda: native.call(entry, ARENA, INPUTS, OUTPUTS)),
    )


def on_a_pico():
    """Cycles of `predict` and of `run` in each tier, beside the floats."""
    rng = np.random.default_rng(0)
    readings = rng.normal(50, 10, (300, 4))
    quantity = mcutrain.train(readings, np.sin(readings / 9).sum(axis=1), hidden=[8], bits=8)
    races = [(quantity, readings[0].round(2)), (mcutrain.train("digits5x7"), np.arange(35) % 2)]
    table = []
    with stock.plugged_in(stock.Pico(stock.firmware_path())):
        print(stock.printed_by("import sys; print(sys.version)"))
        for model, row in races:
            start = f"{stock.TIMER}\nrow = {row.tolist()}\n"
            stock.printed_by(storing_floats(model, row))
            floats = int(stock.printed_by(f"{start}{FLOATS}\nprint(cycles(run, row))"))
            for tier in ("machine", "viper", "plain"):
                mcutrain.flash(model, board="pico", port=stock.PORT, format=f"micropython-{tier}")
                calls = "cycles(predict, row), cycles(run, inputs)"
                script = f"{start}from model import predict, run, inputs\nprint(({calls}))"
                predict, run = ast.literal_eval(stock.printed_by(script))
                figures = (f"{floats:,}", f"{predict:,}", f"{floats / predict:.1f}x", f"{run:,}")
                table.append([shape_of(model), tier, *figures])
    print_table(("Network", "Tier", "Floats", "predict", "As fast", "run"), table)


def main():
    models = {shape_of(model): (model, row) for model, row in map(trained, SHAPES)}
    for interpreter in UNIX_PORTS.values():
        print(on_unix(interpreter, "", "import sys; print(repr(sys.version))"))
        rows = []
        for name, (model, row) in models.items():
            times, heaps = race(model, row, interpreter)
            speeds = [f"{times[0] / each:.1f}x" for each in times[1:]]
            shares = [f"{each / heaps[0]:.0%}" for each in heaps[1:]]
            rows.append([name, f"{times[0]:.0f} us", *speeds, f"{heaps[0]:,.0f}", *shares])
        print_table(("Network", "Floats", "Plain", "Viper", "Floats' heap", "Plain", "Viper"), rows)
    rows = []
    for name, (model, row) in models.items():
        counts = [machine_code_beside_c(model, row, find_board(board)) for board in BOARDS]
        rows.append([name, *(f"{ours:,} ({ours / native:.2f}x)" for ours, native in counts)])
    print_table(("Instructions, and beside C", *BOARDS), rows)


if __name__ == "__main__":
    if sys.argv[1:] == ["pico"]:
        on_a_pico()
    else:
        main()
