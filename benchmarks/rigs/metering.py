"""A model's cycles and bytes on a target, by any of the meters."""

import numpy as np

from benchmarks.rigs.rp2040 import measure
from mcutrain.codegen.c import Target, emit_c
from mcutrain.codegen.spelling import narrowest
from mcutrain.program import simulator

PICO = Target("cortex-m0plus", 2_097_152, 270_336, code_in_ram=True)
SMALL = Target("cortex-m0plus", optimize="size")
NUCLEO = Target("cortex-m4", 524_288, 131_072)
UNO = Target("avr", 32_256, 2048)


def measure_model(model, target, raw, entry="infer", meter=measure):
    """Measure `net_infer` or `net_run` on raw inputs, and check every output."""
    program = model.program
    inputs = raw.astype("<i4")
    if entry == "infer":
        kind = str(narrowest(program.scaled.bounds)).removesuffix("_t")
        inputs = simulator.trace([program.scaled], raw)[0].astype(kind)
    files = emit_c(model, "net", target).files
    measured = meter(files, f"net_{entry}", inputs, program.output.size)
    assert np.array_equal(measured.outputs, simulator.run(program, raw))
    return measured
