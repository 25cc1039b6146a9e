"""Each classic experiment gives the result that it is known for."""

import numpy as np
import pytest

from examples.classic import (
    backprop,
    classifier_practice,
    constructive_layer,
    decision_surface,
    fuzzy_rules,
    hopfield_energy,
    hopfield_memory,
    inverse_kinematics,
    kohonen_map,
    parity,
    perceptron_rule,
    radial_basis,
    signal_thresholds,
    small_images,
    sonar_returns,
)
from mcutrain.data.builtin import glyphs


@pytest.mark.parametrize("gate", ["OR", "AND"])
def test_the_perceptron_rule_learns_a_separable_gate(gate):
    answers, note = perceptron_rule.learn(gate)
    assert answers == perceptron_rule.GATES[gate]
    assert "converged" in note


def test_the_perceptron_rule_fails_on_xor_and_suggests_a_hidden_layer():
    answers, note = perceptron_rule.learn("XOR")
    assert answers != perceptron_rule.GATES["XOR"]
    assert "did not converge" in note and "hidden layer" in note


def test_a_sum_of_exactly_zero_gives_the_upper_value_all_over_the_surface():
    hundredths = np.arange(-100, 101)
    sums = (hundredths[:, None] + hundredths - 100) / 100
    assert np.array_equal(decision_surface.surface("step"), sums >= 0)
    assert np.array_equal(decision_surface.surface("sign"), np.where(sums >= 0, 1, -1))
    assert np.allclose(decision_surface.surface("logistic"), 1 / (1 + np.exp(-sums)), atol=5e-4)


def test_the_surface_is_plotted(tmp_path):
    pytest.importorskip("matplotlib")
    decision_surface.plot(tmp_path / "surface.png")
    assert (tmp_path / "surface.png").read_bytes().startswith(b"\x89PNG")


def test_sign_units_find_a_threshold_and_a_band():
    signal, respond = signal_thresholds.SIGNAL, signal_thresholds.respond
    assert np.array_equal(respond(signal_thresholds.THRESHOLD), np.where(signal > 0.5, 1, -1))
    assert np.array_equal(respond(signal_thresholds.BAND), np.where(abs(signal) > 0.5, 1, -1))


def test_the_parity_network_is_xnor():
    assert parity.network().predict(parity.ROWS).tolist() == [1, 0, 0, 1]


def test_hyperplanes_are_added_until_no_row_is_wrong():
    assert constructive_layer.units_and_accuracy("XOR") == (2, 1)
    for name in ("Two spirals", "Random labels"):
        units, accuracy = constructive_layer.units_and_accuracy(name)
        assert accuracy == 1 and units < 40


def test_textbook_backprop_learns_xor_and_stops_early_on_digits():
    assert backprop.xor().scores["accuracy"] == 1
    model = backprop.digits()
    curve = model.training["curve"]
    assert curve["steps"][-1] < 1000 and curve["training"][-1] < curve["training"][0]
    assert len(curve["validation"]) == len(curve["steps"])
    assert model.scores["rows"] == 200 and model.scores["accuracy"] > 0.9


def test_wine_is_reduced_classified_and_sometimes_rejected():
    scores = classifier_practice.wine().scores
    assert scores["accuracy"] > 0.85 and scores["accuracy"] + scores["rejected"] > 0.94
    assert np.shape(scores["confusion"]) == (3, 3)


def test_small_digits_are_read_under_flips_and_in_grey():
    accuracy = small_images.under_flips()
    assert accuracy[0] == 1 and accuracy[0.1] > 0.985 and accuracy[0.2] > 0.9
    assert small_images.in_grey() > 0.99


def test_a_probabilistic_network_tells_mines_from_rocks(shared):
    assert sonar_returns.cross_validated(shared / "data" / "sonar.csv") > 0.83


def test_the_emulated_board_steers_the_arm_to_fixed_and_moving_targets():
    reached, tracked = inverse_kinematics.reach_and_track()
    assert reached.max() < 0.03 and tracked.max() < 0.03


def test_gaussian_units_interpolate_classify_and_forecast():
    at_the_points, between = radial_basis.interpolation()
    assert at_the_points < 0.006 and between < 0.02
    rings = radial_basis.rings()
    assert rings.scores["accuracy"] > 0.94
    assert rings.predict([[0, 0], [40, 0]]).tolist() == ["inner", None]
    chaos = radial_basis.chaos().scores
    assert chaos["rmse"] < chaos["linear_rmse"] / 30


def test_a_map_parts_clusters_and_reads_noisy_and_partial_digits():
    clouds = sorted(kohonen_map.units_of_clusters())
    assert clouds[0][-1] < clouds[1][0] and clouds[1][-1] < clouds[2][0]
    model = kohonen_map.digit_map()
    assert model.scores["accuracy"] > 0.97
    assert kohonen_map.read_partial(model) == list(range(10))
    assert set(kohonen_map.picture(model).split()) == set("0123456789")


def test_hebbs_rule_holds_three_digits_but_not_ten():
    assert hopfield_memory.memory("hebb", (0, 1, 4)).scores["stored"] == 3
    assert hopfield_memory.memory("hebb").scores["stored"] < 10


def test_ten_digits_are_recalled_from_noise_from_a_part_and_after_damage():
    model, recalled = hopfield_memory.memory(), hopfield_memory.recalled
    assert recalled(model, glyphs()) == 10
    tenth = model.scores["recall_under_noise"][1]
    assert tenth["flipped"] == 0.1 and 0.93 < tenth["exact"] <= tenth["nearest"]
    assert recalled(model, hopfield_memory.partial_digits()) == 10
    assert recalled(hopfield_memory.damaged(model), glyphs()) == 10


def test_an_energy_places_six_queens():
    board, energy = hopfield_energy.solve()
    rows, columns = np.nonzero(board)
    assert energy == -6
    assert all(len(set(line)) == 6 for line in (rows, columns, rows + columns, rows - columns))


def test_fuzzy_rules_find_the_fans_two_regimes():
    model = fuzzy_rules.fan()
    cool, hot = sorted(model.training["rules"], key=lambda rule: "high" in rule.split("(")[0])
    assert cool.startswith('IF "temperature" is') and "low" in cool and "high" in hot
    assert model.scores["rmse"] < 5
