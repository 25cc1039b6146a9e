"""Samples a second over the serial link, beside the most that their payload allows.

The real host code and the real C harness talk over a simulated line, whose clock counts every
byte at ten bits, each wait, and the model's own time.

    python -m benchmarks.link
"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.rigs.networks import as_model, relu_network
from benchmarks.rigs.wire import PICO, UNO, Firmware, Wire
from mcutrain.cli.console import print_table
from mcutrain.codegen.c import Target, emit_c
from mcutrain.device.protocol import frames
from mcutrain.device.protocol.link import Link
from mcutrain.program.graph import Program, Stream
from mcutrain.program.operations import Constant, Dense, Infer, Input, Rescale, Window

BAUD = 115_200
SAMPLES = 2000
LATENCY_S = 0.002  # each way: a USB frame and the host's scheduler
CYCLES_PER_WEIGHT = {"Pico": 4, "Uno": 16}
CLOCK_HZ = {"Pico": 125e6, "Uno": 16e6}


def moving_sum(channels, length):
    """A streaming model with one output for each channel."""
    scaled = Rescale(Input(channels * length), 0, 4095)
    output = Dense(scaled, np.tile(np.eye(channels), length))
    pushed = Infer(Window(Rescale(Input(channels), 0, 4095), length), scaled, output)
    return as_model(Program(scaled, output, Stream(pushed, Constant(1), {})))


WORKLOADS = {  # a model, its largest input, and whether readings are pushed
    "2-4-1, bits": (relu_network([2, 4, 1]), 1, False),
    "35-16-10, pixels": (relu_network([35, 16, 10]), 1, False),
    "11-16-1, 12-bit readings": (relu_network([11, 16, 1]), 4095, False),
    "60-16-2, decimals": (relu_network([60, 16, 2]), 2**24, False),
    "pushed 12-bit readings": (moving_sum(3, 8), 4095, True),
}


def measure(model, largest, pushed, board, settings):
    """Samples a second, and the most that the busier direction could carry with no framing."""
    with tempfile.TemporaryDirectory() as folder:
        firmware = Firmware(Path(folder), emit_c(model, "net", Target("portable")).files, settings)
    program = model.program
    run_s = program.weight_count * CYCLES_PER_WEIGHT[board] / CLOCK_HZ[board]
    wire = Wire(firmware, baud=BAUD, latency_s=LATENCY_S, work_s=run_s / program.input.size)
    width = len(model.features) if pushed else program.input.size
    rows = np.random.default_rng(0).integers(0, largest, (SAMPLES, width), endpoint=True)
    link = Link(wire)
    answers = link.push(rows) if pushed else link.run(rows)
    payload = max(len(frames.pack(each.ravel().tolist())) for each in (rows, answers.outputs))
    return SAMPLES / wire.now_s(), SAMPLES / (payload * wire.byte_s)


def main():
    table = []
    for board, settings in (("Pico", PICO), ("Uno", UNO)):
        for name, workload in WORKLOADS.items():
            rate, limit = measure(*workload, board, settings)
            table.append((board, name, f"{rate:,.0f}", f"{limit:,.0f}", f"{rate / limit:.0%}"))
    print_table(("Device", "Workload", "Samples/s", "Payload allows", "Share"), table)


if __name__ == "__main__":
    main()
