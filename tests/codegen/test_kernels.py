"""Each ARMv6-M kernel at the edge of its proof, and the cost model that chooses among them."""

import numpy as np
import pytest

from benchmarks.rigs.metering import PICO, SMALL, measure_model
from benchmarks.rigs.networks import dense_inputs, relu_network
from mcutrain.codegen.c import Target, design, emit_c, estimate, placement
from mcutrain.codegen.c.kernels import choice
from mcutrain.program import fixedpoint
from mcutrain.program.graph import Program
from mcutrain.program.operations import BoundsError, Conv, Dense, Input, Rescale
from tests.codegen.backends import mismatches, on_cortex
from tests.codegen.cases import Case
from tests.programs import RANGES, as_model, random_inputs, random_weights


def worst_case(name, rng):
    """One layer, with the inputs that take each row, and each pair of rows, to their extremes."""
    rows, columns = rng.integers(1, rng.choice([6, 20, 40])), rng.integers(1, rng.choice([9, 130]))
    low, high = RANGES[rng.integers(len(RANGES) - 1)]
    scaled = Rescale(Input(columns), low, high)
    weights = random_weights(rng, (rows, columns)) * (rng.random((rows, columns)) < 0.9)
    weights = weights if rng.random() < 0.4 else random_weights(rng, (rows, columns))
    layer = Dense(Rescale(scaled, low, high), weights, rng.integers(-3000, 3000, rows))
    swapped = weights[:, (np.arange(columns) ^ 1).clip(0, columns - 1)]
    signs = np.vstack([weights, -weights, swapped, -swapped]) > 0
    inputs = np.vstack([np.where(signs, high, low), rng.integers(low, high + 1, (8, columns))])
    if rng.random() < 0.5:
        top = rng.choice([1, 127, 2047])
        scale = top / (np.abs(layer.bounds.high) + 1) * rng.uniform(0.8, 9, rows)
        layer = fixedpoint.rescale(layer, scale, -top * rng.integers(2), top, zero_point=top // 3)
    return Case(name, as_model(Program(scaled, layer)), inputs)


def kernel_cases(kernel, monkeypatch, seed, count):
    """Layers that `kernel` takes. Each is given one of its plans, however slow."""
    rng = np.random.default_rng(seed)

    def any_plan(layers, target, room):
        return [
            (plans := list(kernel(layer)))[layer.weights.sum() % len(plans)] for layer in layers
        ]

    found = []
    while len(found) < count:
        try:
            case = worst_case(f"layer{len(found)}", rng)
        except BoundsError:
            continue
        layers = design.design_of(case.model, "net", Target()).layers
        if layers and list(kernel(layers[0])):
            found.append(case)
    monkeypatch.setattr(placement, "choose", any_plan)
    return found


@pytest.mark.parametrize(
    "kernel", choice.KERNELS["armv6m"], ids=lambda each: f"{each.__module__}.{each.__name__}"
)
def test_a_kernel_is_exact_on_the_worst_inputs(kernel, monkeypatch):
    cases = kernel_cases(kernel, monkeypatch, seed=0, count=14)
    assert mismatches(cases, Target("cortex-m0"), on_cortex("cortex-m0", flags=["-O1"])) == []


def test_the_longest_chains_are_emptied_before_they_overflow():
    weights = np.random.default_rng(0).integers(-8, 8, (9, 492))
    weights[:3] = [[-8], [7], [0]]
    scaled = Rescale(Input(492), -128, 127)
    model, target = as_model(Program(scaled, Dense(scaled, weights, 1))), Target("cortex-m0")
    signs = np.vstack([weights > 0, weights < 0, np.arange(492) % 2 == 0])
    case = Case("chains", model, np.where(signs, 127, -128))
    assert estimate(model, target).steps[-1].kernel == "armv6m_chains"
    assert mismatches([case], target, on_cortex("cortex-m0")) == []


@pytest.mark.parametrize("low", [0, -2047])
def test_a_convolution_reads_its_patches_where_they_lie(low):
    rng, cases = np.random.default_rng(0), []
    for height, width, channels in ((3, 3, 1), (9, 7, 1), (3, 4, 12), (1, 3, 16), (4, 1, 13)):
        scaled = Rescale(Input(10 * 23 * channels), low, -low or 255)
        weights = rng.integers(-8, 8, (12, height, width, channels))
        model = as_model(Program(scaled, Conv(scaled, weights, 5, (10, 23), (3, 6))))
        cases.append(Case(f"conv{len(cases)}", model, random_inputs(scaled.size, 4)))
    target = Target("cortex-m0")
    assert any(
        "where it lies" in emit_c(each.model, "net", target).files["net.c"] for each in cases
    )
    assert mismatches(cases, target, on_cortex("cortex-m0", flags=["-O1"])) == []


def scaling_case(name, rng):
    """Each constant is neutral, shared by all inputs, or different for each."""
    size = rng.choice([6, 8, 13, 35, 80])

    def constant(neutral, least, most):
        return [neutral, rng.integers(least, most), rng.integers(least, most, size)][
            rng.integers(3)
        ]

    low = constant(0, -200, 50)
    scaled = Rescale(
        Input(size),
        low,
        low + constant(1, 0, 300),
        offset=low + constant(0, -9, 9),
        pre_shift=constant(0, 0, 3),
        multiplier=constant(1, -50, 50),
        shift=constant(0, 0, 9),
        zero_point=constant(0, -50, 50),
        missing=constant(None, -99, 99),
    )
    return Case(name, as_model(Program(scaled, scaled)), random_inputs(size, 12))


def test_scaling_is_exact_whichever_constants_are_shared():
    rng = np.random.default_rng(0)
    cases = [scaling_case(f"scaling{index}", rng) for index in range(40)]
    assert mismatches(cases, Target("cortex-m0"), on_cortex("cortex-m0", flags=["-O1"])) == []


@pytest.mark.parametrize(
    ("sizes", "bits", "target"),
    [
        ((41, 23, 7), 8, PICO),
        ((48, 24, 7), 8, SMALL),
        ((48, 20, 9), 4, PICO),
        ((48, 20, 9), 4, SMALL),
    ],
)
def test_the_estimate_is_close_to_the_measurement(sizes, bits, target):
    model = relu_network(sizes, bits)
    measured = measure_model(model, target, dense_inputs(sizes[0]), "run")
    expected = estimate(model, target)
    assert expected.cycles == pytest.approx(measured.cycles, rel=0.1)
    assert expected.flash_bytes == pytest.approx(measured.flash_bytes, rel=0.15)
    assert expected.ram_bytes == pytest.approx(measured.ram_bytes, rel=0.35)


@pytest.mark.parametrize("core", ["portable", "cortex-m0plus"])
@pytest.mark.parametrize("bits", [2, 4])
def test_low_bit_weights_stay_packed_for_size_and_where_flash_is_short(core, bits):
    model = relu_network((256, 32, 12), bits)
    packed = model.program.weight_count * bits // 8
    for target in (Target(core, optimize="size"), Target(core, flash_bytes=packed + 6_000)):
        assert packed < emit_c(model, "net", target).weight_bytes < packed * 1.06 + 300


def test_fewer_bits_are_faster():
    eight, four = (estimate(relu_network((64, 32, 10), bits), PICO).cycles for bits in (8, 4))
    assert four < eight


def test_speed_gives_way_where_memory_is_short():
    model = relu_network((64, 32, 10))
    roomy, tight = (estimate(model, Target("cortex-m0", flash)) for flash in (2**20, 12_000))
    assert tight.flash_bytes < 8_000 < roomy.flash_bytes
    assert roomy.cycles < tight.cycles


def test_weights_go_to_sram_only_if_they_fit():
    model = relu_network((64, 32, 10))
    for ram_bytes, fits in ((8_000, True), (3_000, False)):
        target = Target("cortex-m0plus", ram_bytes=ram_bytes, code_in_ram=True)
        assert (".time_critical." in emit_c(model, "net", target).files["net.c"]) == fits
