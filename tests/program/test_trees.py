"""Sums of trees, against a plain walk of each."""

import numpy as np
import pytest

from mcutrain import McutrainError
from mcutrain.program import simulator
from mcutrain.program.operations import LIMIT, MISSING, BoundsError, Input, Rescale, Trees
from mcutrain.quantise.trees import BYTE_LEVELS, lower_trees
from tests.programs import random_tree

SOURCE = Rescale(Input(4), 1, 9, missing=0)
GAPS = np.ones(4, bool)


def walked(tree, row):
    node = 0
    while tree.children[node, 0] >= 0:
        reading = row[tree.columns[node]]
        goes_right = reading > tree.thresholds[node]
        side = tree.missing_goes_right[node] if reading == MISSING else goes_right
        node = tree.children[node, int(side)]
    return tree.values[node]


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("seed", range(8))
def test_the_sum_is_that_of_plain_walks_with_ties_and_missing_readings(seed, width):
    rng = np.random.default_rng(seed)
    rows = rng.choice([MISSING, *range(1, 10)], (60, 4))

    def leaves(count):
        return rng.integers(-99, 99, (count, width)).astype(float)

    samples, places = rng.integers(0, 11, (20, 4)), rng.integers(3 // width, size=seed + 1)
    trees = [random_tree(rng, samples, rng.integers(2 * seed + 1), leaves, at) for at in places]
    expected = np.tile([5.0, -7.0, 0.0], (len(rows), 1))
    value = lower_trees(SOURCE, trees, expected[0], 1.0, GAPS)
    for tree in trees:
        expected[:, tree.output : tree.output + width] += [walked(tree, row) for row in rows]
    found = simulator.trace([value], rows)[0]
    assert np.array_equal(found, expected)
    assert (value.bounds.low <= found).all() and (found <= value.bounds.high).all()


def test_rounded_leaves_fit_the_bytes_of_the_children():
    rng = np.random.default_rng(0)
    samples = rng.integers(1, 9, (20, 4))
    trees = [random_tree(rng, samples, 60, lambda n: rng.normal(size=(n, 1))) for _ in range(30)]
    children = lower_trees(SOURCE, trees, np.zeros(1), 1e-4, GAPS, BYTE_LEVELS).packed.children
    assert children.min() == -128 and children.max() <= 127


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"children": [[0, -1], [-1, -2]]}, McutrainError),
        ({"children": [[1, -1], [0, -2]]}, McutrainError),
        ({"roots": [0, 1], "counts": [2]}, McutrainError),
        ({"counts": [0]}, McutrainError),
        ({"thresholds": [3]}, McutrainError),
        ({"columns": [0, 4]}, McutrainError),
        ({"leaves": [[LIMIT], [-1]]}, BoundsError),
    ],
)
def test_trees_that_could_loop_read_astray_or_overflow_are_refused(change, error):
    sound = Trees(SOURCE, [1], [0], [0, 1], [3, 4], [[1, -1], [-1, -2]], [[5], [6]], [0])
    with pytest.raises(error):
        sound.replace(**change)
