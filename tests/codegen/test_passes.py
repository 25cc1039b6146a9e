"""The passes change no output, and each does what it is for."""

from functools import partial

import numpy as np
import pytest

from mcutrain.codegen.passes.fusing import Fused, fuse_layers, fuse_runs
from mcutrain.codegen.passes.logarithms import split_off_logarithms
from mcutrain.codegen.passes.pipeline import optimised
from mcutrain.codegen.passes.tables import expand_tables
from mcutrain.program import simulator
from mcutrain.program.graph import Program
from mcutrain.program.operations import Combine, Constant, Conv, Dense, Input, Rescale
from tests.codegen.graphs import random_graph, random_image_network
from tests.programs import random_inputs

EVERY_PASS = (
    split_off_logarithms,
    partial(expand_tables, most_bytes=4000),
    partial(fuse_layers, can_fuse=lambda layer: True),
    partial(fuse_runs, stands_alone=lambda value: False),
)


def steps_of(scaled, output, passes=(), multiple=1):
    steps = optimised(Program(scaled, output), passes, multiple)["infer"].steps
    return [step for step in steps[:-1] if not isinstance(step, Constant)]


@pytest.mark.parametrize("build", [random_graph, random_image_network])
def test_no_pass_changes_an_output_or_widens_its_bounds(build):
    for seed in range(20):
        program = build(seed).program
        rows = random_inputs(program.input.size, 16, seed)
        for name, graph in optimised(program, EVERY_PASS, 4 if seed % 2 else 1).items():
            before, after = getattr(program, name).result, graph.results[0]
            found = simulator.trace([before, after, program.input], rows)
            assert np.array_equal(found[0], found[1]), seed
            assert (after.bounds.low >= before.bounds.low).all()
            assert (after.bounds.high <= before.bounds.high).all()


def test_what_is_written_twice_is_computed_once():
    scaled = Rescale(Input(3), -9, 9)
    twice = [Dense(scaled, [[1, 2, 3]]) for _ in range(2)]
    assert len(steps_of(scaled, Combine("multiply", *twice))) == 2


def test_element_wise_steps_become_one():
    scaled = Rescale(Input(6), -99, 99)
    square = Combine("multiply", *[Combine("subtract", scaled, Constant([1, 2]))] * 2)
    (step,) = steps_of(scaled, Rescale(square, 0, 999, shift=2), EVERY_PASS)
    assert isinstance(step, Fused)


def test_constant_and_unread_channels_go_through_a_depthwise_layer():
    scaled = Rescale(Input(4 * 4), 0, 9)
    # Channel 1 is always 0 after the ReLU, channel 2 is always 7, and nothing reads channel 3.
    first = Conv(scaled, np.reshape([1, -1, 0, 2], (4, 1, 1, 1)), [0, 0, 7, 0], (4, 4))
    spread = Conv(Rescale(first, 0, 99), np.ones((4, 2, 2, 1)), 0, (4, 4), groups=4)
    last = Conv(spread, np.reshape([5, 6, 7, 0], (1, 1, 1, 4)), 1, (3, 3))
    layers = [step for step in steps_of(scaled, last) if isinstance(step, Conv)]
    assert [layer.weights.size for layer in layers] == [1, 4, 1]
    assert layers[-1].bias.tolist() == [1 + 7 * 4 * 7]
    assert steps_of(scaled, last, multiple=4)[0].weights.size == 4


def test_a_constant_channel_stays_where_padding_differs_from_it():
    scaled = Rescale(Input(4), 0, 9)
    first = Conv(scaled, np.reshape([1, 0], (2, 1, 1, 1)), [0, 7], (2, 2))
    for padding_value, channels in (0, 2), (7, 1):
        last = Conv(first, np.ones((1, 2, 2, 2)), 0, (2, 2), (1, 1), (1, 1, 0, 0), 1, padding_value)
        assert steps_of(scaled, last)[-1].channels == channels
