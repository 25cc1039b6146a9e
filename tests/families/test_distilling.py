"""Learning from a teacher, and the kernel machine that is part of it."""

import numpy as np
import pytest

import mcutrain
from mcutrain.data.sources import load_dataset
from mcutrain.families.mlp.kernel import RIDGES, KernelRidge, cells, distances
from mcutrain.workflows.train import fit_model


def boxes(rows, seed):
    """Classes that thresholds on two of ten columns decide."""
    x = np.random.default_rng(seed).uniform(-1, 1, (rows, 10))
    return x, ((np.abs(x[:, 0]) < 0.6) & (np.abs(x[:, 1]) < 0.7)).astype(int)


@pytest.fixture(scope="module")
def taught():
    x, y = boxes(200, seed=0)
    return fit_model(load_dataset(x, answers=y), confidence=True)


def test_a_taught_network_beats_one_that_learns_the_real_rows(taught):
    x, y = boxes(200, seed=0)
    direct = fit_model(load_dataset(x, answers=y), weight_decay=0.002, skip="distil")
    assert taught.training["recipe"]["distilled"]
    assert not direct.training["recipe"]["distilled"]
    fresh, classes = boxes(5000, seed=1)
    errors = [np.mean(model.predict(fresh) != classes) for model in (taught, direct)]
    assert errors[0] < 0.85 * errors[1]


def test_a_taught_network_knows_how_often_it_is_right(taught):
    fresh, classes = boxes(5000, seed=1)
    confidence = taught.run(fresh)[:, -1] * taught.extras[0].scale
    assert confidence.mean() == pytest.approx(np.mean(taught.predict(fresh) == classes), abs=0.05)


def test_a_teacher_that_adds_nothing_is_not_copied():
    x = np.random.default_rng(0).normal(size=(300, 6))
    model = fit_model(load_dataset(x, answers=np.abs(x.sum(axis=1))))
    assert not model.training["recipe"]["distilled"]


def test_rounding_far_below_the_held_out_error_widens_nothing():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 6))  # a loose network fits these rows exactly
    noisy = load_dataset(x, answers=x[:, 0] + rng.normal(size=40))
    layers = mcutrain.info(fit_model(noisy, weight_decay=0))["layers"]
    assert {layer[key] for layer in layers for key in ("input_bits", "weight_bits")} == {8}


def test_distances_are_city_block():
    points, anchors = np.random.default_rng(0).normal(size=(2, 300, 5)).astype(np.float32)
    expected = np.abs(points[:, None] - anchors).sum(axis=2)
    np.testing.assert_allclose(distances(points, anchors), expected, atol=1e-4)


def test_misses_are_those_of_a_fit_that_gives_the_fold_no_weight():
    rng = np.random.default_rng(0)
    points, targets = rng.normal(size=(2, 60, 3)).astype(np.float32)
    weights, fold = rng.uniform(0.5, 2, 60).astype(np.float32), np.arange(0, 60, 5)
    misses = KernelRidge(points, targets, weights, [fold]).misses
    weights[fold] = 1e-7
    without = KernelRidge(points, targets, weights, [])
    for ridge in range(len(RIDGES)):
        expected = targets[fold] - without.predict(points[fold], ridge)
        np.testing.assert_allclose(misses[ridge, fold], expected, atol=1e-3)


def test_cells_hold_every_row_once_even_where_rows_are_equal():
    groups = list(cells(np.zeros((2500, 2), np.float32), np.arange(2500)))
    assert max(map(len, groups)) <= 1000
    assert sorted(np.concatenate(groups)) == list(range(2500))
