"""The Cortex-M4 and AVR kernels at the edges of their proofs, and their cost models."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.rigs.avr import measure_avr
from benchmarks.rigs.cortex import measure_m4
from benchmarks.rigs.metering import NUCLEO, UNO, measure_model
from benchmarks.rigs.networks import dense_inputs, relu_network
from benchmarks.rigs.on_boards import on_board
from mcutrain.codegen.c import Target, design, estimate, placement
from mcutrain.codegen.c.kernels.armv7em import dense as armv7em
from mcutrain.codegen.c.kernels.avr import dense as avr
from mcutrain.program import fixedpoint
from mcutrain.program.graph import Program
from mcutrain.program.operations import Dense, Input, Lookup, Rescale
from tests.codegen.backends import WARNINGS, mismatches, on_cortex
from tests.codegen.cases import Case
from tests.codegen.test_kernels import kernel_cases
from tests.programs import as_model


def layer_case(name, weights, low, high, top=None):
    """One layer, a ReLU up to `top` if given, and inputs that take rows to their extremes."""
    rng, (rows, columns) = np.random.default_rng(0), weights.shape
    scaled = Rescale(Input(columns), low, high)
    layer = Dense(Rescale(scaled, low, high), weights, rng.integers(-50, 50, rows))
    if top:
        scale = top / layer.bounds.high.clip(1000) * rng.uniform(2, 9, rows)
        layer = fixedpoint.rescale(layer, scale, 0, top)
    signs = np.vstack([weights[:4], -weights[:4]]) > 0
    inputs = np.vstack([np.where(signs, high, low), rng.integers(low, high + 1, (4, columns))])
    return Case(name, as_model(Program(scaled, layer)), inputs)


def ordinary_layers():
    """Each kind of input and weight, in shapes that leave rows and columns over."""
    rng = np.random.default_rng(0)
    return [
        layer_case("relu", rng.integers(-127, 128, (21, 38)), -127, 127, 255),
        layer_case("flags", rng.integers(-128, 128, (17, 35)), 0, 1, 255),
        layer_case("nibbles", rng.integers(-8, 8, (19, 21)), 0, 255, 127),
        layer_case("crumbs", rng.choice([-3, -1, 1, 3], (15, 33)), -127, 127),
        layer_case("wide", rng.integers(-2047, 2048, (9, 17)), -2047, 2047, 4095),
        layer_case("tall", rng.integers(-127, 128, (70, 3)), 0, 255),
    ]


def with_every_plan(kernel, cases, monkeypatch):
    """A copy of each case for each plan that `kernel` offers it, and `emit_c` made to use that."""
    plans, copies = {}, []
    for case in cases:
        (layer,) = design.design_of(case.model, "net", Target("avr")).layers
        for index, _ in enumerate(kernel(layer)):
            copies.append(replace(case, name=f"{case.name}{index}"))
            plans[f"{copies[-1].name}_step_layer1"] = index
    monkeypatch.setattr(
        placement,
        "choose",
        lambda layers, *_: [list(kernel(each))[plans[each.name]] for each in layers],
    )
    return copies


@pytest.mark.parametrize(("core", "cc"), [("cortex-m33", None), ("cortex-m4", "arm-none-eabi-gcc")])
def test_the_dsp_kernel_is_exact_on_the_worst_inputs(core, cc, tool, monkeypatch):
    cases = kernel_cases(armv7em.plans, monkeypatch, seed=len(core), count=12)
    assert mismatches(cases, Target(core), on_cortex(core, cc and tool(cc), ["-O0"])) == []


def test_dsp_plans_are_exact_up_to_the_longest_rows_that_they_take(monkeypatch):
    def some_plans(layer):
        return list(armv7em.plans(layer))[::5]

    longest = [
        layer_case(f"long{name}{columns}_", np.full((rows, columns), weight), 0, 255)
        for name, weight, rows, limit in (("byte", 127, 2, 259), ("nibble", -8, 4, 257))
        for columns in (limit - 1, limit + 1)
    ]
    wraps = layer_case("wraps", np.array([[-1, 100], [-128, 0]]), -127, 127)
    cases = with_every_plan(some_plans, [*ordinary_layers(), *longest, wraps], monkeypatch)
    assert mismatches(cases, NUCLEO, on_cortex("cortex-m4", flags=["-O0"])) == []


def test_dsp_code_that_leaves_out_zeros_is_exact_and_faster(monkeypatch):
    def sparse_plans(layer):
        return [plan for plan in armv7em.plans(layer) if plan.context["code"].is_sparse][:1]

    rng, cases = np.random.default_rng(0), []
    for rows, columns, low, high in ((21, 35, -127, 127), (9, 6, 0, 255), (16, 17, -300, 300)):
        kept = (rng.random((rows, columns)) < 0.5).repeat(2, axis=1)[:, :columns]
        weights = rng.integers(-127, 128, (rows, columns)) * kept
        weights[8:16] = 0
        cases.append(layer_case(f"pruned{rows}_", weights, low, high, 255))
    whole = layer_case("whole", rng.integers(-127, 128, (21, 35)), -127, 127, 255)
    pruned, dense = (
        measure_model(case.model, NUCLEO, case.inputs, meter=measure_m4).cycles
        for case in (cases[0], whole)
    )
    assert pruned < 0.85 * dense
    cases = with_every_plan(sparse_plans, cases, monkeypatch)
    assert len(cases) == 3
    assert mismatches(cases, NUCLEO, on_cortex("cortex-m4")) == []


def test_the_avr_kernel_is_exact_on_the_worst_inputs(tool, monkeypatch):
    def small_plans(layer):
        return [plan for plan in avr.plans(layer) if plan.flash_bytes < 20_000]

    tool("simavr")
    run = on_board("uno", flags=WARNINGS)
    for case in kernel_cases(small_plans, monkeypatch, seed=0, count=6):
        some = case.inputs[:: len(case.inputs) // 10]
        assert mismatches([replace(case, inputs=some)], UNO, run) == []


def test_avr_rows_are_exact_looped_and_straight(tool, monkeypatch):
    def ends_and_mixture(layer):
        plans = list(avr.plans(layer))
        return [plans[0], *plans[-2:]] if layer.rows == 21 else [plans[0], plans[-1]]

    tool("simavr")
    run = on_board("uno", tool("avr-gcc"), WARNINGS)
    for case in with_every_plan(ends_and_mixture, ordinary_layers(), monkeypatch):
        assert mismatches([case], UNO, run) == []


@pytest.mark.parametrize("optimize", ["speed", "size"])
@pytest.mark.parametrize(("sizes", "bits"), [((41, 23, 7), 8), ((48, 20, 9), 4)])
@pytest.mark.parametrize(("board", "meter"), [(NUCLEO, measure_m4), (UNO, measure_avr)])
def test_the_estimate_is_close_to_the_measurement(board, meter, sizes, bits, optimize, tool):
    if board is UNO:
        tool("simavr")
    model, target = relu_network(sizes, bits), replace(board, optimize=optimize)
    measured = measure_model(model, target, dense_inputs(sizes[0], 4), "run", meter)
    expected = estimate(model, target)
    assert expected.cycles == pytest.approx(measured.cycles, rel=0.1)
    assert expected.flash_bytes == pytest.approx(measured.flash_bytes, rel=0.15)
    assert expected.ram_bytes == pytest.approx(measured.ram_bytes, rel=0.35)


def test_an_avr_layer_is_as_straight_as_the_flash_allows():
    model = relu_network((64, 32))
    costs = [estimate(model, Target("avr", flash)) for flash in (10_000, 24_000, 64_000)]
    assert costs[0].flash_bytes < 6_000 < costs[1].flash_bytes < 18_000 < costs[2].flash_bytes
    assert costs[0].cycles > costs[1].cycles > costs[2].cycles


@pytest.mark.parametrize("peak", [500, 5000])
def test_speed_trades_flash_for_a_lookup_without_interpolation(peak):
    scaled = Rescale(Input(12), -peak, peak)
    curve = Lookup(scaled, np.rint(127 * np.tanh(np.linspace(-4, 4, 65))), -1024, 5)
    model, raw = as_model(Program(scaled, curve)), dense_inputs(12, 40, peak)
    fast, small = (
        measure_model(model, replace(NUCLEO, optimize=goal), raw, meter=measure_m4)
        for goal in ("speed", "size")
    )
    assert fast.cycles < 0.8 * small.cycles
    assert small.flash_bytes < 1000 < fast.flash_bytes
