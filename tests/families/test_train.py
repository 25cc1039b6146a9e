"""Training through the Python API and the command line."""

import json

import numpy as np
import pytest

import mcutrain
from mcutrain.data.builtin import glyphs, noisy_digits
from mcutrain.data.sources import load_dataset
from mcutrain.errors import McutrainError, UsageError
from mcutrain.model.model import REJECTED
from mcutrain.workflows.train import fit_model


def rings(rows=600, seed=0):
    points = np.random.default_rng(seed).uniform(-1, 1, (rows, 2))
    return points, np.where(np.hypot(*points.T) < 0.7, "inside", "outside")


@pytest.fixture(scope="module")
def digits():
    return mcutrain.train("digits5x7")


def test_digits_score_within_0_3_points_of_the_nearest_glyph(digits):
    fresh = noisy_digits(50_000, seed=1)
    distances = fresh.readings @ (1 - 2 * glyphs()).T + glyphs().sum(axis=1)
    best = np.mean(distances.argmin(axis=1) == fresh.answers)
    assert np.mean(digits.predict(fresh.readings) == fresh.answers) >= best - 0.003


def test_pixels_stay_0_and_1_and_weights_have_8_bits(digits):
    assert digits.program.scaled.bounds.magnitude == 1
    assert max(np.abs(layer.weights).max() for layer in digits.program.layers) == 127


def zero_pairs(model):
    return np.mean(~model.program.layers[0].weights.reshape(-1, 2).any(axis=1))


def test_pairs_of_weights_are_pruned_only_where_that_does_no_harm():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 16))
    by_one_column = x[:, 0] + rng.normal(size=300) > 0
    # The check is statistical, so a harmless pruning is sometimes turned down.
    models = (mcutrain.train(x, by_one_column, hidden=4, seed=seed) for seed in range(5))
    assert any(zero_pairs(model) >= 0.25 for model in models)
    assert zero_pairs(mcutrain.train(x, x.sum(axis=1), hidden=())) == 0


def test_four_bit_weights_keep_their_pruned_pairs():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 16))
    models = (mcutrain.train(x, x[:, 0] > x[:, 1], hidden=4, bits=4, seed=n) for n in range(5))
    assert any(zero_pairs(model) >= 0.5 for model in models)


def test_one_wild_answer_does_not_spoil_a_regression():
    x = np.random.default_rng(0).normal(size=(500, 2))
    y = np.r_[[-9999.0], x[1:, 0]]
    model = fit_model(load_dataset(x, answers=y), steps=500, skip="select,prune,distil")
    assert np.median(np.abs(model.predict(x) - y)) < 0.1


@pytest.mark.parametrize("activation", ["relu", "logistic", "tanh"])
@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_xor_is_learnt(activation, optimizer):
    model = mcutrain.train("xor", activation=activation, optimizer=optimizer, hidden=8)
    assert model.predict([[0, 0], [0, 1], [1, 0], [1, 1]]).tolist() == [0, 1, 1, 0]


def test_a_seed_repeats_a_run():
    first, again, other = (
        mcutrain.train(*rings(), steps=100, skip="select,prune,distil", seed=seed)
        for seed in (1, 1, 2)
    )
    assert first.hash == again.hash != other.hash


def test_the_test_rows_change_nothing_in_the_model(tmp_path):
    paths = [tmp_path / f"{seed}.csv" for seed in range(3)]
    for seed, path in enumerate(paths):
        np.savetxt(path, np.column_stack(rings(100, seed)), "%s", ",")
    first, second = (
        mcutrain.train(paths[0], test=path, steps=200, skip="select,prune,distil")
        for path in paths[1:]
    )
    assert first.hash == second.hash
    assert first.scores["confusion"] != second.scores["confusion"]


def test_smooth_targets_of_any_size_are_fitted_finely_with_wider_numbers():
    x = np.random.default_rng(0).uniform(-2, 2, (2000, 1))
    y = np.hstack([1e5 + np.sin(x), 1e-6 * x**2])
    model = mcutrain.train(x, y, activation="tanh", hidden=8)
    errors = np.array(list(model.scores["target_rmse"].values()))
    assert (errors < 0.01 * y.std(axis=0)).all()
    assert model.program.scaled.bounds.magnitude > 127


def test_a_noisy_target_needs_only_8_bits():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 3))
    model = mcutrain.train(
        x, x.sum(axis=1) + rng.normal(size=1000), steps=500, skip="select,prune,distil"
    )
    assert model.scores["rmse"] < 1.2
    layers = mcutrain.info(model)["layers"]
    assert {layer[key] for layer in layers for key in ("input_bits", "weight_bits")} == {8}


@pytest.mark.parametrize(
    ("bits", "codes"),
    [
        (4, [range(-8, 8)] * 2),
        (2, [(-3, -1, 1, 3)] * 2),
        ((2, 8), [(-3, -1, 1, 3), range(-127, 128)]),
    ],
)
def test_low_bit_weights_keep_to_their_codes_and_most_of_the_score(bits, codes):
    model = mcutrain.train("digits5x7", bits=bits, steps=600, skip="select,prune,distil")
    for layer, allowed in zip(model.program.layers, codes, strict=True):
        assert np.isin(layer.weights, allowed).all()
    assert model.scores["accuracy"] > 0.98


def test_a_rare_class_is_found():
    x = np.random.default_rng(0).normal(size=(20_000, 4))
    model = mcutrain.train(
        x, (x[:, 0] > 1.6) & (x[:, 1] > 1.6), steps=1500, skip="select,prune,distil"
    )
    assert min(model.scores["recall"]) > 0.8


def test_balance_trades_the_common_class_for_the_rare_one():
    rng = np.random.default_rng(0)
    labels = (rng.random(3000) < 0.1).astype(int)
    x = rng.normal(labels[:, None], 1, (3000, 1))
    plain, even = (
        mcutrain.train(x, labels, steps=500, skip="select,prune,distil", balance=on)
        for on in (False, True)
    )
    assert even.scores["recall"][1] > plain.scores["recall"][1] + 0.3


def test_confidence_is_the_chance_of_being_right_and_doubtful_rows_are_rejected():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 3, 9000)
    x = rng.normal(2 * labels[:, None], 1, (9000, 1))
    model = mcutrain.train(
        x[:3000], labels[:3000], reject=0.7, steps=600, skip="select,prune,distil"
    )
    outputs = model.run(x[3000:])
    confidence = model.extra("confidence", outputs)[:, 0]
    right = outputs[:, :3].argmax(axis=1) == labels[3000:]
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.025)
    assert np.array_equal(model.class_indices(outputs) == REJECTED, confidence < 0.7)
    assert model.predict([[1.0], [5.0]]).tolist() == [None, 2]


def test_training_stops_at_a_target_error():
    curve = mcutrain.train(*rings(), target_error=0.05).training["curve"]
    assert curve["training"][-1] <= 0.05
    assert curve["steps"][-1] < 1000


def test_training_stops_when_validation_rows_stop_gaining():
    rng = np.random.default_rng(0)
    model = mcutrain.train(
        rng.normal(size=(200, 9)),
        rng.normal(size=200),
        patience=3,
        steps=4000,
        skip="select,prune,distil",
    )
    assert 3 < len(model.training["curve"]["validation"]) < 20


def test_divergence_is_named():
    x = np.random.default_rng(0).normal(size=(200, 3))
    with pytest.raises(McutrainError, match="diverged"):
        mcutrain.train(
            x,
            x.sum(axis=1),
            optimizer="sgd",
            learning_rate=50,
            hidden=(),
            steps=200,
            skip="select,prune,distil",
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hidden": "32,x"}, "--hidden must be a whole number"),
        ({"hidden": 2.5}, "--hidden must be a whole number"),
        ({"bits": 3}, "--bits must be one of 8, 4, 2"),
        ({"bits": (8, 4, 2)}, "each of the 2 layers"),
        ({"reject": "nan"}, "--reject must be a number from 0 to 1"),
        ({"seed": -1}, "--seed must be"),
        ({"colour": 1}, "--colour does not apply to --model mlp"),
        ({"model": "forest"}, "--model must be one of"),
        ({"task": "guess"}, "--task must be"),
    ],
)
def test_wrong_options_are_refused_before_the_data_is_read(options, message):
    with pytest.raises(UsageError, match=message):
        mcutrain.train("no such file.csv", **options)


def test_a_network_over_the_limit_is_refused():
    with pytest.raises(McutrainError, match="the limit is 1,000,000"):
        mcutrain.train("xor", hidden=(2000, 2000))


def test_the_command_writes_a_model_that_info_describes(cli, tmp_path):
    path = tmp_path / "model.json"
    result = cli("train", "digits5x7", "-o", path, "--hidden", "12,11", "--steps", 500, "--json")
    assert json.loads(result.stdout)["accuracy"] == mcutrain.load(path).scores["accuracy"] > 0.95
    assert "mlp 35-12-11-10" in cli("info", path).stdout
    facts = json.loads(cli("info", path, "--json").stdout)
    assert [layer["outputs"] for layer in facts["layers"]] == [12, 11, 10]


def test_a_flag_of_another_family_is_wrong_usage(cli, tmp_path):
    result = cli("train", "xor", "-o", tmp_path / "m.json", "--trainer", "ga", "--optimizer", "sgd")
    assert result.exit_code == 2
    assert "--optimizer does not apply to --trainer ga" in result.stderr


def test_the_data_file_is_never_overwritten(cli, tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("a,b\n0,x\n1,y\n")
    assert cli("train", path, "-o", path).exit_code == 1
    assert path.read_text() == "a,b\n0,x\n1,y\n"


def test_a_quantity_is_followed_a_little_past_the_readings_and_then_saturates():
    x = np.random.default_rng(0).uniform(0, 10, (300, 1))
    model = mcutrain.train(
        x, 2 * x[:, 0], test=([[11.0], [-1.0]], [22, -2]), steps=1000, skip="select,prune,distil"
    )
    assert model.scores["rmse"] < 1.5  # saturating at the ends would give 2
    assert 20 < model.predict([[1e3]])[0] == model.predict([[1e30]])[0] < 25


@pytest.mark.parametrize(
    "options", [{"trainer": "ga", "generations": 150}, {"model": "cnn", "steps": 150}]
)
def test_one_wild_answer_does_not_decide_what_any_family_learns(options):
    rng = np.random.default_rng(0)
    rows, fresh = rng.uniform(0, 1, (2, 200, 4, 4))
    answers = rows.sum(axis=(1, 2))
    answers[7] = 1e6
    model = mcutrain.train(rows, answers, test=(fresh, fresh.sum(axis=(1, 2))), **options)
    assert model.scores["rmse"] < model.scores["baseline"]
