"""The population's forward pass is the simulator's, bit for bit."""

import numpy as np
import pytest

from mcutrain.errors import McutrainError
from mcutrain.families.genetic.genome import ACTIVATIONS, Genome
from mcutrain.program import simulator
from mcutrain.program.graph import Program
from mcutrain.program.operations import Input, Rescale


def assert_equal_to_simulator(inputs, low, high, widths, activation, bits, rng):
    scaled = Rescale(Input(inputs), low, high)
    rows = rng.integers(low, high + 1, (40, inputs))
    rows[0], rows[1] = low, high
    genome = Genome(scaled, rows, widths, activation, bits)
    limit = genome.ranges.limit
    sizes = np.array([[1], [1], [0.3], [0.05]])
    genes = np.rint(rng.uniform(-1, 1, (4, len(limit))) * limit * sizes).astype(np.float32)
    genes[0] = limit

    shared = genome.forward(genes, genome.inputs(rows))
    own = genome.forward(genes, genome.inputs(np.stack([rows] * 4)))
    for individual, outputs in zip(genes, shared, strict=True):
        program = Program(scaled, genome.lower(individual))
        assert np.array_equal(simulator.run(program, rows), outputs.T)
    assert np.array_equal(own, shared)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("low", "high"), [(0, 1), (0, 16), (-127, 127), (-2047, 2047)])
def test_random_networks_give_the_simulators_integers(activation, low, high):
    rng = np.random.default_rng(high)
    for depth in (1, 2, 3, 4):
        inputs, *widths = rng.integers(1, 24, depth + 1).tolist()
        bits = rng.choice([4, 8], depth).tolist()
        assert_equal_to_simulator(inputs, low, high, widths, activation, bits, rng)


def test_sums_too_long_for_a_float32_stay_exact():
    assert_equal_to_simulator(5001, -127, 127, [3], "relu", [8], np.random.default_rng(0))


def test_a_network_past_the_limit_is_refused():
    with pytest.raises(McutrainError, match="takes up to 100,000"):
        Genome(Rescale(Input(1000), 0, 1), np.eye(1000, dtype=int), [200, 10])
