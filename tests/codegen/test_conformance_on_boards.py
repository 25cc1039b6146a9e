"""Every operation against the simulator, on the other cores that `--emulate` runs."""

import pytest

from benchmarks.rigs.networks import dense_inputs, relu_network
from benchmarks.rigs.on_boards import cost, on_board
from mcutrain.codegen.c import Target
from tests.codegen.backends import WARNINGS, mismatches
from tests.codegen.cases import Case, cases
from tests.programs import BUILDERS, random_inputs, random_model

TOO_LARGE_FOR_AN_UNO = ("operations", "images")


def cases_that_fit_an_uno():
    """The same, but for the models of all operations at once, which come in three parts."""
    yield from (case for case in cases() if not case.name.startswith(TOO_LARGE_FOR_AN_UNO))
    for part in range(3):
        model = random_model(part, tuple(BUILDERS)[part::3])
        yield Case(f"part{part}", model, random_inputs(model.program.input.size, 24))


@pytest.mark.parametrize(
    ("core", "cc"), [("cortex-m4", "arm-none-eabi-gcc"), ("cortex-m33", None), ("rv32imc", None)]
)
def test_emitted_code_equals_the_simulator_on_a_32_bit_core(core, cc, tool):
    assert mismatches(cases(), Target(core), on_board(core, cc and tool(cc), WARNINGS)) == []


@pytest.mark.parametrize(("core", "cc"), [("avr", None), ("portable", "avr-gcc")])
def test_emitted_code_equals_the_simulator_where_int_has_16_bits(core, cc, tool):
    tool("simavr")
    run, target = on_board("uno", cc and tool(cc), WARNINGS), Target(core, flash_bytes=24_000)
    assert [
        name for case in cases_that_fit_an_uno() for name in mismatches([case], target, run)
    ] == []


@pytest.mark.parametrize(("core", "cc"), [("cortex-m4", None), ("avr", "avr-gcc")])
def test_code_for_size_equals_the_simulator(core, cc, tool):
    target, batches = Target(core, optimize="size"), [cases()]
    if core == "avr":
        tool("simavr")
        # With more outputs than this, gcc's test program outgrows the RAM.
        small = (case for case in cases() if not case.name.startswith("images"))
        core, batches = "uno", [[case] for case in small if case.model.program.output.size < 150]
    run = on_board(core, cc and tool(cc), [*WARNINGS, "-Os"])
    assert [name for batch in batches for name in mismatches(batch, target, run)] == []


@pytest.mark.parametrize("board", ["uno", "rv32imc"])
def test_a_wider_layer_costs_more(board, tool):
    tool("simavr")
    narrow, wide = (cost(relu_network((8, n, 2)), board, dense_inputs(8, 2)) for n in (4, 16))
    assert 2 * narrow < wide < 5 * narrow
