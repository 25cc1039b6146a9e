"""The memory planner. The conformance tests run its plans on graphs in which values die."""

import itertools

import numpy as np
import pytest

from benchmarks.rigs.networks import as_model
from benchmarks.rigs.on_boards import on_board
from mcutrain.codegen import memory
from mcutrain.codegen.c import Target
from mcutrain.codegen.c.bands import plain_bytes
from mcutrain.codegen.c.design import design_of
from mcutrain.codegen.memory import Buffer, Lead
from mcutrain.codegen.micropython.plan import plan_program
from mcutrain.program.fixedpoint import rescale
from mcutrain.program.graph import Program
from mcutrain.program.operations import Conv, Dense, Input, Reduce, Rescale
from tests.codegen.backends import mismatches, on_cortex, on_host
from tests.codegen.cases import Case
from tests.codegen.graphs import random_image_network
from tests.programs import random_inputs


def test_no_buffer_is_overwritten_while_it_is_live():
    """Paints each buffer as it is born, and looks for that paint at each time of its life."""
    for seed in range(200):
        rng = np.random.default_rng(seed)
        buffers = [
            Buffer(
                str(born),
                int(rng.integers(1, 50)),
                set(range(born, born + int(rng.integers(1, 6)))),
                int(rng.choice([1, 2, 4])),
                int(rng.choice([0, 0, 2, 4])),
            )
            for born in range(12)
        ]
        offsets = memory.plan(buffers)
        paint = np.full(memory.extent(offsets), -1)
        for now, born in enumerate(buffers):
            paint[offsets[born] :][: born.size] = now
            for number, each in enumerate(buffers):
                assert offsets[each] % each.alignment == 0
                assert (
                    now not in each.times or (paint[offsets[each] :][: each.size] == number).all()
                )
        assert memory.extent(offsets) < sum(each.size for each in buffers)


def test_the_check_finds_an_overlap_and_a_lead_that_is_too_short():
    source, result = Buffer("source", 100, {0, 1}), Buffer("result", 100, {1, 2})
    with pytest.raises(AssertionError, match="overlap"):
        memory.check({source: 10, result: 0})
    result.leads[source] = Lead(10, 4)
    memory.check({source: 14, result: 0})
    for start in (6, 11):
        with pytest.raises(AssertionError, match="overlap"):
            memory.check({source: start, result: 0})
    source.times.add(2)
    with pytest.raises(AssertionError, match="overlap"):
        memory.check({source: 14, result: 0})


def test_a_chain_that_works_in_place_takes_one_buffer_and_its_leads():
    chain = [Buffer(str(time), 1000, {time, time + 1}) for time in range(5)]
    for source, result in itertools.pairwise(chain):
        result.leads[source] = Lead(16)
    assert memory.extent(memory.plan(chain)) == 1000 + 4 * 16


@pytest.mark.parametrize("viper", [False, True])
def test_micropython_holds_images_in_at_most_twice_the_arena_of_c(viper):
    for seed in range(4):
        model = random_image_network(seed, side=20)
        arena_bytes = design_of(model, "net", Target()).arena_bytes
        assert plan_program(model.program, viper).buffer_bytes <= 2 * arena_bytes


@pytest.mark.parametrize("core", ["portable", "cortex-m0plus", "cortex-m4"])
def test_layers_that_take_turns_on_rows_equal_the_simulator(core, tool, tmp_path):
    target = Target(core, ram_bytes=1)  # no design fits, so each is as small as it can be
    seeds = range(4) if core == "portable" else range(4, 7)
    models = [random_image_network(seed, side=16) for seed in seeds]
    assert sum(bool(design_of(model, "net", target).bands) for model in models) >= 2
    cases = [
        Case(f"net{index}", model, random_inputs(model.program.input.size, 4)[2:])
        for index, model in enumerate(models)
    ]
    run = on_host(tool("gcc"), tmp_path) if core == "portable" else on_cortex(core)
    assert mismatches(cases, target, run) == []


@pytest.mark.parametrize("channels", [1, 8])
def test_a_pool_along_each_line_takes_turns_with_its_convolution(channels):
    rng, scaled = np.random.default_rng(0), Rescale(Input(14 * 14), 0, 127)
    filters = rng.integers(-127, 128, (channels, 3, 3, 1))
    image = rescale(Conv(scaled, filters, np.zeros(channels, int), (14, 14)), 1 / 200, 0, 255)
    pooled = Reduce("max", image, 3, channels)
    output = Dense(pooled, rng.integers(-127, 128, (3, pooled.size)), np.zeros(3, int))
    model, target = as_model(Program(scaled, output)), Target("cortex-m4", ram_bytes=1)
    assert design_of(model, "net", target).bands
    case = Case("net", model, rng.integers(0, 128, (2, scaled.size)))
    assert mismatches([case], target, on_cortex("cortex-m4")) == []


@pytest.mark.parametrize("seed", [2, 113])
def test_bands_of_rows_run_on_an_uno(seed, tool):
    """With all inlined, clang keeps a product in r0 across a far access to these two's frames."""
    tool("simavr")
    model, target = random_image_network(seed, side=7), Target("avr", 24_000, ram_bytes=1)
    assert design_of(model, "net", target).bands
    case = Case("net", model, random_inputs(model.program.input.size, 4)[2:])

    def inlined(files, words):
        source = files["net.c"].replace("__attribute__((noinline))", "")
        return on_board("uno")(files | {"net.c": source}, words)

    assert mismatches([case], target, inlined) == []


def test_a_residual_network_needs_far_less_than_its_images():
    model = random_image_network(4, side=48)
    speed, size = (design_of(model, "net", Target(optimize=goal)) for goal in ("speed", "size"))
    plain = plain_bytes(speed.routines["infer"])
    assert speed.arena_bytes < 0.75 * plain
    assert size.work.bytes < 0.25 * plain
