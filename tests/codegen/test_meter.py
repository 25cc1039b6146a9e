"""The meter that prices blocks, against the cores' manuals and against rp2040py."""

import pytest

from benchmarks.rigs import cortex
from benchmarks.rigs.metering import PICO, measure_model
from benchmarks.rigs.networks import dense_inputs, relu_network


def cycles_of(core, *instructions):
    body = "; ".join(instructions)
    files = {"f.c": f'__attribute__((naked)) void f(void) {{ __asm__("{body}; bx lr"); }}'}
    return cortex.measure(core, files, "f", dense_inputs(1, 1), 1).cycles


@pytest.mark.parametrize(
    ("instructions", "cycles"),
    [
        (["ldr r2, [r0]", "ldr r3, [r0]"], 2 + 1),
        (["str r0, [r1]", "ldr r2, [r1]", "ldr r3, [r2]"], 1 + 2 + 2),
        (["ldm r0!, {r2, r3}", "ldrd r2, r3, [r0]"], 3 + 3),
        (["movs r2, #0", "str r2, [r1, r2]"], 1 + 2),
        (["ldr r2, [r0, #1]", "nop", "ldr r2, [r0, #2]"], 4 + 1 + 3),
        (["movs r2, #2", "1: subs r2, #1", "bne 1b"], 1 + 2 + 3 + 1),
        (["cmp r0, r0", "it eq", "streq r0, [r1]", "adds r2, #1"], 4),
    ],
)
def test_the_m4_estimate_follows_its_rules(instructions, cycles):
    assert cycles_of("cortex-m4", *instructions) == cycles + 3


def test_the_m0plus_count_is_rp2040pys_and_two_cycles_a_call():
    model, raw = relu_network((35, 16, 10)), dense_inputs(35, 2)
    counted = measure_model(model, PICO, raw)
    priced = measure_model(model, PICO, raw, meter=cortex.measure_m0plus)
    assert 0 <= priced.cycles - counted.cycles <= 2 * 4
    assert priced.flash_bytes == counted.flash_bytes
