"""Learning from a teacher, and the Gaussian process that is part of it."""

import numpy as np
import pytest

import mcutrain
from mcutrain.data.sources import load_dataset
from mcutrain.families.mlp.family import Mlp
from mcutrain.families.mlp.kernel import Kernel, KernelRidge, cells, distances, fit_kernel
from mcutrain.nn.backprop import Examples, Recipe, descend
from mcutrain.nn.graph import Graph, Input
from mcutrain.nn.layers import Dense, glorot
from mcutrain.nn.objectives import SquaredError
from mcutrain.progress import silent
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
    kernel = Kernel.of(np.full(9, -1.0))
    misses = KernelRidge(kernel, points, targets, weights).misses([fold])
    weights[fold] = 1e-7
    expected = targets[fold] - KernelRidge(kernel, points, targets, weights).predict(points[fold])
    np.testing.assert_allclose(misses[fold], expected, atol=1e-3)


def test_a_kernels_slopes_are_those_of_the_log_likelihood():
    rng = np.random.default_rng(0)
    points, targets = rng.normal(size=(30, 3)), rng.normal(size=(30, 1))
    logarithms = rng.normal(-0.5, 0.3, 9)

    def likelihood(logarithms):
        kernel = Kernel.of(logarithms)
        covariances = kernel.between(points, points) + kernel.noise * np.eye(30)
        misfit = targets.T @ np.linalg.solve(covariances, targets)
        return -(misfit.item() + np.linalg.slogdet(covariances)[1]) / 2

    rises = [likelihood(logarithms + h) - likelihood(logarithms - h) for h in 0.01 * np.eye(9)]
    slopes = Kernel.of(logarithms).slopes(points, targets)
    np.testing.assert_allclose(slopes, np.array(rises) / 0.02, atol=0.02)


def test_a_fitted_kernel_tells_useful_columns_from_useless_ones():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(200, 10)).astype(np.float32)
    targets = points[:, :1] * points[:, 1:2]
    relevance = fit_kernel(points, targets, np.ones(10, np.float32), rng).relevance
    assert relevance[:2].min() > 3 * relevance[2:].max()


def test_a_retrial_learns_from_a_teacher_that_has_not_seen_the_held_rows():
    x, y = boxes(300, seed=0)
    taught, held = np.arange(200), np.arange(200, 300)
    flipped = y.copy()
    flipped[held[:30]] ^= 1
    fit = Mlp().fit(load_dataset(x, answers=flipped), 0, silent)
    assert fit.model.training["recipe"]["distilled"]
    answers = fit.retrial(taught, held)[:, 0] > 0
    assert np.mean(answers[:30] == y[held[:30]]) > 0.8


def test_preconditioning_fits_what_lies_in_the_difference_of_two_close_columns():
    def error(preconditioned):
        rng = np.random.default_rng(0)
        common, difference = rng.normal(size=(2, 500, 1)).astype(np.float32)
        examples = Examples(np.hstack([common, common + difference / 10]), difference)
        graph, objective = Graph(Dense.of(Input((2,)), *glorot(2, 1, rng))), SquaredError(0, 1)
        recipe = Recipe(400, learning_rate=0.25, averaged=False, preconditioned=preconditioned)
        return descend(graph, objective, examples, recipe, rng).training[-1]

    assert error(True) < error(False) / 3


def test_cells_hold_every_row_once_even_where_rows_are_equal():
    groups = list(cells(np.zeros((2500, 2), np.float32), np.arange(2500)))
    assert max(map(len, groups)) <= 1000
    assert sorted(np.concatenate(groups)) == list(range(2500))


@pytest.mark.parametrize("binary_columns", [0, 3, 6])
def test_distances_are_the_same_whichever_columns_have_two_values(binary_columns):
    points, anchors = np.random.default_rng(0).normal(size=(2, 20, 6)).astype(np.float32)
    anchors[:, :binary_columns] = np.where(anchors[:, :binary_columns] > 0, 1.5, -0.25)
    expected = np.abs(points[:, None] - anchors).sum(axis=2)
    assert np.allclose(distances(points, anchors), expected, atol=1e-5)
