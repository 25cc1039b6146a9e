"""`--trainer ga`, and `evolve` with a fitness function."""

import json

import numpy as np
import pytest

import mcutrain
from examples import cart_pole, genetic_algorithm
from mcutrain import McutrainError

RANGES = {"level": (0, 10), "flow": (-0.5, 0.5)}


@pytest.mark.parametrize("seed", range(3))
def test_two_step_units_solve_xor(seed):
    assert genetic_algorithm.xor(seed).scores["accuracy"] == 1


def test_noisy_digits_come_close_to_the_nearest_glyph():
    test = genetic_algorithm.fresh_digits()
    model = genetic_algorithm.digits(test)
    assert model.program.weight_count == 35 * 16 + 16 * 10
    assert model.scores["accuracy"] >= genetic_algorithm.nearest_glyph_accuracy(test) - 0.005


def test_several_targets_come_back_in_their_own_units():
    readings = np.random.default_rng(0).uniform(-1, 1, (600, 2)) * [1000, 0.01]
    answers = np.column_stack([np.abs(readings[:, 0]) + 5000, readings[:, 1] / 10])
    model = mcutrain.train(readings, answers, trainer="ga", hidden=6, generations=400)
    errors = (model.predict(readings) - answers).std(axis=0)
    assert (errors < 0.15 * answers.std(axis=0)).all()
    assert np.allclose(model.predict(readings).mean(axis=0)[0], answers[:, 0].mean(), rtol=0.01)
    curve = model.training["curve"]
    assert curve["steps"][-1] == 400
    assert curve["training"][-1] < curve["training"][0] / 2


def test_the_command_takes_categories_gaps_and_a_threshold(cli, tmp_path):
    rng = np.random.default_rng(0)
    lines = ["size,colour,kind"]
    for row in range(300):
        size, colour = rng.normal(), rng.choice(["red", "green", "blue"])
        kind = "leaf" if colour == "green" else "big" if size > 0 else "small"
        lines.append(f"{'' if row % 50 == 0 else size},{colour},{kind}")
    (tmp_path / "things.csv").write_text("\n".join(lines))
    flags = [
        "--trainer",
        "ga",
        "--hidden",
        "6",
        "--bits",
        "8,4",
        "--generations",
        "200",
        "--reject",
        "0.4",
        "--json",
    ]
    result = cli("train", tmp_path / "things.csv", *flags, "-o", tmp_path / "model.json")
    assert json.loads(result.stdout)["accuracy"] > 0.85
    assert np.abs(mcutrain.load(tmp_path / "model.json").program.layers[1].weights).max() <= 7


def test_a_seed_gives_one_model():
    def hash_of(seed):
        return mcutrain.train("xor", trainer="ga", generations=1, seed=seed).hash

    assert hash_of(1) == hash_of(1) != hash_of(2)


def test_bits_must_match_the_layers(cli, tmp_path):
    result = cli("train", "xor", "--trainer", "ga", "--bits", "8,4,4", "-o", tmp_path / "m.json")
    assert result.exit_code == 2
    assert "each of the 2 layers" in result.output


def test_the_saved_model_earns_exactly_the_fitness_that_was_seen(tmp_path):
    readings = np.random.default_rng(0).uniform([0, -0.5], [10, 0.5], (50, 2))
    wanted = readings[:, 0] / 10 - readings[:, 1]

    def fitness(population):
        ratings = -np.abs(population.predict(readings)[..., 0] - wanted).mean(axis=1)
        return np.where(np.arange(len(population)) == 7, np.nan, ratings)

    model = mcutrain.evolve(fitness, RANGES, ["valve"], hidden=4, activation="tanh")
    model = mcutrain.load(model.save(tmp_path / "valve.json"))
    error = np.abs(model.predict(readings) - wanted).mean()
    assert error == pytest.approx(-model.training["fitness"], abs=1e-12)
    assert error < 0.05
    assert model.predict([2.25, 0]) != model.predict([2.0, 0])


@pytest.mark.parametrize(
    ("fitness", "ranges", "message"),
    [
        (lambda population: 1.0, RANGES, "one number for each of the 64"),
        (lambda population: [np.nan] * len(population), RANGES, "NaN for every"),
        (lambda population: population.predict(np.zeros((5, 3))), RANGES, r"shape \(rows, 2\)"),
        (len, {"level": (1, 1)}, 'range of "level"'),
        (len, {}, "at least one input"),
    ],
)
def test_a_wrong_fitness_function_or_range_is_named(fitness, ranges, message):
    with pytest.raises(McutrainError, match=message):
        mcutrain.evolve(fitness, ranges, ["valve"])


def test_the_cart_pole_example_balances():
    assert cart_pole.main() >= 98
