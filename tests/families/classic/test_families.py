"""The classic families on users' files, from the command line to a device."""

import csv
import io
import json
import re

import numpy as np
import pytest

import mcutrain
from benchmarks.rigs.interpreters import UNIX_PORTS
from mcutrain.data.builtin import glyphs, noisy_digits
from mcutrain.errors import McutrainError
from mcutrain.families.classic.neurofuzzy import Sugeno
from mcutrain.nn.graph import Graph, TrainingRun
from mcutrain.program.operations import Sweep

NETWORK = """
[inputs]
volts = [0, 3.3]
count = [-40000, 40000]
[[layers]]
weights = [[0.7, 0.0001], [-1.25, 0]]
bias = [0.1, 2]
activation = "logistic"
[[layers]]
weights = [[2, -1], [0.5, 0.5]]
bias = [0, -0.5]
activation = "linear"
"""
CASES = {
    "perceptron": ("kinds", "--pca", 3),
    "handset": ("network",),
    "constructive": ("kinds",),
    "rbf": ("kinds", "--unknown", "--reject", 0.6, "--units", 12),
    "pnn": ("kinds", "--unknown", "--confidence", "--units", 20),
    "som": ("readings", "--grid", "3,4"),
    "hopfield": ("patterns",),
    "neurofuzzy": ("levels", "--rules", 3),
}


def table(rows=150):
    """Columns of very different sizes, a category and some gaps; and a quantity made from them."""
    rng = np.random.default_rng(0)
    heat, light, site = (
        rng.normal(20, 3, rows),
        rng.integers(0, 900, rows),
        rng.integers(0, 3, rows),
    )
    level = np.abs(heat - 20) + light / 200 + site
    heat[::25] = np.nan
    return {"heat": heat.round(2), "light": light, "site": np.array(["a", "b", "c"])[site]}, level


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, (columns, level) = tmp_path_factory.mktemp("classic"), table()
    kinds = np.array(["low", "middle", "high"])[np.digitize(level, [4.5, 6.5])]
    tables = {
        "readings": dict(reversed(columns.items())),
        "kinds": columns | {"kind": kinds},
        "levels": columns | {"level": level},
        "patterns": {f"p{n}": pixels for n, pixels in enumerate(glyphs()[:4, 10:25].T)},
        "samples": {"volts": np.array([1.5]), "count": np.array([7]), "y1": [1], "y2": [0]},
    }
    for name, content in tables.items():
        rows = [content, *zip(*content.values(), strict=True)]
        (folder / name).write_text("\n".join(",".join(map(str, row)) for row in rows))
    (folder / "network").write_text(NETWORK)
    return folder


@pytest.fixture(scope="module", params=CASES)
def case(request, files, cli):
    """A family's data file and model file."""
    name, *options = CASES[request.param]
    model = files / f"{request.param}.json"
    result = cli("train", files / name, "--model", request.param, *options, "-o", model)
    assert result.exit_code == 0, result.output
    return files / ("samples" if name == "network" else name), model


def test_each_family_is_described_simulated_and_scored(case, cli):
    data, model = case
    assert cli("info", model).stdout.startswith(model.stem)
    rows = list(csv.reader(io.StringIO(cli("simulate", model, data).stdout)))
    assert rows[0][0].startswith("prediction") and len(rows) == len(data.read_text().splitlines())
    assert re.search("Accuracy|RMSE|quantisation error|Stored", cli("evaluate", model, data).stdout)
    scores = json.loads(cli("evaluate", model, data, "--json").stdout)
    assert scores.get("accuracy", 1) > scores.get("baseline", 0) + 0.1 or "rmse" in scores


@pytest.mark.parametrize(
    ("board", "format"), [("pico", "c"), ("uno", "c"), ("pico", "micropython-plain")]
)
def test_each_family_verifies_on_a_device(case, board, format, tool):
    if board == "uno":
        tool("avr-gcc"), tool("simavr")
    elif format != "c":
        tool(UNIX_PORTS["new"])
    data, model = case
    verdict = mcutrain.verify(
        model, board=board, format=format, emulate=True, data=data, samples=60
    )
    assert verdict and verdict.samples >= 60


def test_deploy_thins_a_probabilistic_network_until_it_fits(tool):
    tool("avr-gcc"), tool("simavr")
    done = mcutrain.deploy(noisy_digits(1500), model="pnn", board="uno", emulate=True, samples=10)
    assert done and "Thinned" in done.trained.notes[-1]
    assert done.trained.model.scores["accuracy"] > 0.97


@pytest.mark.parametrize("family", ["rbf", "pnn"])
def test_integer_gaussians_match_their_floating_point_form(family, shared):
    scores = mcutrain.train(shared / "data" / "banknote_authentication.csv", model=family).scores
    assert scores["accuracy"] >= max(scores["float_accuracy"] - 0.01, 0.98)


@pytest.mark.parametrize("family", ["rbf", "pnn"])
@pytest.mark.parametrize("columns", [2, 40])
def test_one_wild_reading_or_a_strange_mix_is_unknown_and_fresh_rows_are_not(family, columns):
    rng = np.random.default_rng(0)
    labels = np.arange(800) % 2
    rows = rng.normal(size=(800, columns)) + 8 * labels[:, None]
    model = mcutrain.train(rows[:400], labels[:400], model=family, unknown=True, units=40)
    assert np.mean(model.predict(rows[400:]) == labels[400:]) > 0.96
    wild, mixed = np.eye(columns)[0] * -1000, np.arange(columns) % 2 * 8
    assert model.predict([wild, mixed]).tolist() == [None, None]


@pytest.mark.parametrize("family", ["rbf", "pnn"])
def test_repeated_rows_of_switches_do_not_make_fresh_ones_unknown(family):
    rows = np.random.default_rng(0).integers(0, 2, (300, 6))
    model = mcutrain.train(rows, rows[:, 0], model=family, unknown=True)
    assert model.scores["rejected"] == 0
    assert model.predict([0, 0, 0, 0, 0, 9]).tolist() == [None]


@pytest.mark.parametrize("family", ["rbf", "pnn", "som"])
def test_two_rows_are_enough(family):
    assert mcutrain.train([[0], [1]], [4, 7], model=family).predict([[0], [1]]).tolist() == [4, 7]


def test_a_last_column_of_labels_names_a_maps_units_and_is_no_input(files):
    model = mcutrain.train(files / "kinds", model="som")
    assert len(model.features) == 3 and set(model.classes) == {"low", "middle", "high"}


def test_a_regression_flags_what_it_has_not_seen():
    inputs = np.random.default_rng(0).uniform(0, 3, (200, 2))
    model = mcutrain.train(inputs, np.sin(inputs).sum(axis=1), model="rbf", unknown=True)
    assert model.scores["rmse"] < 0.02
    assert model.extra("unknown", model.run([[1, 1], [1, 5]])).ravel().tolist() == [0, 1]


def test_a_grid_uses_its_units_even_on_one_column():
    model = mcutrain.train(np.random.default_rng(0).random((300, 1)), model="som", grid=(5, 5))
    assert np.count_nonzero(model.training["map"]["hits"]) >= 20


def test_rows_are_no_network():
    with pytest.raises(McutrainError, match="not rows to learn from"):
        mcutrain.train(np.eye(3), model="handset")


def test_a_maps_distance_is_in_the_unit_that_its_columns_share():
    model = mcutrain.train(glyphs() * 10, model="som", grid=(6, 6), radius=0.1)
    nudged = glyphs()[:1] * 10 + 2 * (np.arange(35) < 9)
    distances = model.extra("distance", model.run(np.vstack([glyphs()[:1] * 10, nudged])))
    assert distances.ravel() == pytest.approx([0, 6], abs=0.15)


@pytest.mark.parametrize("seed", range(6))
def test_a_constructive_layer_fits_any_consistent_set(seed):
    rng = np.random.default_rng(seed)
    rows = np.unique(rng.standard_cauchy((80, 1 + seed)).clip(-200, 200).round(1), axis=0)
    labels = rng.integers(0, 2 + seed % 2, len(rows))
    model = mcutrain.train(rows, labels, test=(rows, labels), model="constructive")
    assert model.scores["accuracy"] == 1


@pytest.mark.parametrize("rule", ["margin", "hebb", "energy"])
def test_no_update_of_a_hopfield_unit_raises_the_energy(rule):
    rng = np.random.default_rng(0)
    data = rng.normal(size=(35, 35)) if rule == "energy" else glyphs()
    model = mcutrain.train(data, model="hopfield", rule=rule)
    sweep = next(layer for layer in model.program.layers if isinstance(layer, Sweep))
    starts = rng.choice([-1, 1], (50, 35))
    states, energies = starts.copy(), []
    for unit in list(range(35)) * sweep.sweeps:
        energies.append(-((states @ sweep.weights / 2 + sweep.bias) * states).sum(axis=1))
        states[:, unit] = np.where(states @ sweep.weights[unit] + sweep.bias[unit] >= 0, 1, -1)
    assert np.diff(energies, axis=0).max() <= 0
    assert np.array_equal(model.predict(starts > 0), states > 0)


def test_the_device_reports_the_users_energy_at_a_local_minimum():
    rng = np.random.default_rng(0)
    matrix = rng.integers(-40, 40, (9, 9)) / 4
    model = mcutrain.train(matrix, model="hopfield", rule="energy")
    outputs = model.run(rng.integers(0, 2, (30, 9)))
    for state, energy in zip(model.decode(outputs), model.extra("energy", outputs), strict=True):
        assert energy[0] == pytest.approx(state @ matrix @ state)
        assert all(each @ matrix @ each >= energy[0] - 1e-9 for each in np.abs(state - np.eye(9)))


def test_a_memory_answers_in_the_values_that_it_was_given():
    patterns = np.where(glyphs()[:3], 255, 0)
    assert np.array_equal(mcutrain.train(patterns, model="hopfield").predict(patterns), patterns)


@pytest.mark.parametrize(("components", "hidden", "layers"), [(30, 8, 2), (4, 16, 3)])
def test_pca_is_folded_into_the_next_layer_only_where_that_is_cheaper(components, hidden, layers):
    model = mcutrain.train(
        noisy_digits(600), pca=components, hidden=hidden, steps=400, skip="select,prune,distil"
    )
    assert len(model.program.layers) == layers
    assert model.scores["accuracy"] >= model.scores["float_accuracy"] - 0.03 > 0.7


@pytest.mark.parametrize(
    "family", ["perceptron", "constructive", "rbf", "pnn", "som", "neurofuzzy"]
)
def test_pca_goes_before_any_family(family):
    labels = np.arange(120) % 3
    rows = np.random.default_rng(0).normal(size=(120, 6)) + 6 * np.eye(3).repeat(2, axis=1)[labels]
    model = mcutrain.train(rows, labels, model=family, pca=2)
    assert model.scores["accuracy"] > 0.9


def test_the_printed_rules_give_the_models_answers():
    columns, level = table(400)
    columns["heat"] = np.nan_to_num(columns["heat"], nan=20)
    model = mcutrain.train(columns, level, model="neurofuzzy", rules=3)
    variables = {f'"{name}"': columns[name] for name in ("heat", "light")}
    variables |= {f'["site" = "{each}"]': columns["site"] == each for each in "abc"}
    name, strengths, said = r'("\w+"|\[.*?\])', [], []
    for rule in model.training["rules"]:
        conditions = re.findall(name + r" is [a-z ]+\((\S+) \+- (\S+)\)", rule)
        offsets = [(variables[n] - float(centre)) / float(width) for n, centre, width in conditions]
        strengths.append(np.exp(-np.square([np.zeros(400), *offsets]).sum(axis=0) / 2))
        constant, formula = rule.split('THEN "y" = ')[1].split(" ", 1)
        terms = re.findall(r"([-+]) (\S+) " + name, formula)
        said.append(float(constant) + sum(float(s + w) * variables[n] for s, w, n in terms))
    by_hand = np.average(said, axis=0, weights=strengths)
    assert np.abs(by_hand - model.predict(columns)).max() < 0.05


def test_a_sugeno_systems_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    points, pull = rng.normal(size=(2, 30, 2)).astype(np.float32)
    system = Graph(Sugeno.of(points, 3, 2, rng))
    system.nodes[0].weights.values[:] = rng.normal(size=(6, 2))
    system.backward(system.forward(points, TrainingRun(rng))[1], pull.copy())
    for parameter in system.parameters:
        sums = []
        for change in (0.01, -0.02, 0.01):
            parameter.values.flat[1] += change
            sums.append((system.predict(points) * pull).sum())
        assert parameter.gradient.flat[1] == pytest.approx((sums[0] - sums[1]) / 0.02, abs=0.02)


def test_decimal_weights_are_exact_at_the_threshold():
    unit = {"weights": [[0.1, 0.3]], "bias": [-0.59]}
    network = {"inputs": {"a": [0, 10], "b": [-2, 2]}, "layers": [unit]}
    model = mcutrain.train(network, model="handset")
    assert (
        model.predict([[2.3, 1.2], [2.299, 1.2], [5.9, 0], [5.9, -0.0001]]).tolist() == [1, 0] * 2
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[0, 3.3]", "[3.3, 0]", 'range of "volts"'),
        ("[0.1, 2]", "[0.1]", "layer 1: each unit needs a row of 2 weights"),
        ("0.7,", "nan,", "layer 1: numbers must be within"),
        ('"linear"', '"relu"', "activation"),
        ("[inputs]", "a,b", "does not describe a network"),
        ("[inputs]", 'outputs = ["y"]\n[inputs]', "a name for each"),
    ],
)
def test_a_faulty_network_file_is_refused_with_the_cause(tmp_path, old, new, message):
    (tmp_path / "net.toml").write_text(NETWORK.replace(old, new))
    with pytest.raises(McutrainError, match=message):
        mcutrain.train(tmp_path / "net.toml", model="handset")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("levels", {"model": "pnn"}, "needs classes"),
        ("levels", {"model": "perceptron"}, "needs classes"),
        ("levels", {"model": "constructive"}, "needs classes"),
        ("kinds", {"model": "rbf", "pca": 9}, "more components"),
        ("kinds", {"model": "hopfield"}, "holds text"),
        ("levels", {"model": "rbf", "window": 4, "unknown": True}, "Try --anomaly"),
        ("patterns", {"model": "hopfield", "rule": "energy"}, "square table"),
        ("readings", {"model": "som", "grid": "2,2,2"}, "one or two sizes"),
    ],
)
def test_data_that_does_not_suit_a_family_is_refused(files, name, options, message):
    with pytest.raises(McutrainError, match=message):
        mcutrain.train(files / name, **options)


def test_every_rule_is_about_readings_that_occur():
    rows = np.random.default_rng(0).uniform(0, 10, (150, 2))
    model = mcutrain.train(rows, rows[:, 0] > 5, model="neurofuzzy", rules=4)
    centres = np.array(re.findall(r"\((\S+) \+- ", " ".join(model.training["rules"])), float)
    assert len(centres) and centres.min() > -0.1 and centres.max() < 10.1


def test_train_thins_a_probabilistic_network_to_a_flash_limit_unless_its_units_are_given():
    digits = noisy_digits(600)
    model = mcutrain.train(digits, model="pnn", max_flash="8k")
    assert 10 <= model.training.units < 200 and model.scores["accuracy"] > 0.9
    with pytest.raises(mcutrain.McutrainError, match="raise --max-flash"):
        mcutrain.train(digits, model="pnn", units=400, max_flash="8k")
