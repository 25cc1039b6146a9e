import tracemalloc

import numpy as np
import pytest

from mcutrain import McutrainError, Model
from mcutrain.model.columns import Feature
from mcutrain.model.model import Result
from mcutrain.program.graph import Program
from mcutrain.program.operations import LIMIT, MISSING, Input, Rescale, Take


def passing_on(*features, **meaning):
    """A model whose outputs are its inputs."""
    scaled = Rescale(Input(len(features)), -LIMIT, LIMIT)
    meaning = {"task": "regress", "targets": (Result("y", len(features)),)} | meaning
    return Model(Program(scaled, Take(scaled, range(len(features)))), features=features, **meaning)


def test_readings_round_half_up_saturate_and_may_be_missing():
    model = passing_on(Feature("whole"), Feature("decimal", exponent=2))
    rows = [[-2.5, 0.125], [2**24 + 1, -0.125], [1e300, np.nan]]
    assert model.encode(rows).tolist() == [[-2, 1], [2**24 + 1, 0], [LIMIT, MISSING]]


def test_a_decimal_goes_through_float32_as_on_the_device():
    model = passing_on(Feature("x", exponent=29))
    assert model.encode([0.7]).tolist() == [[int(np.float32(0.7) * 2**29)]]


def test_an_outlier_does_not_cost_a_column_its_resolution():
    readings = np.linspace(0.001, 0.002, 200)
    assert Feature.of_numbers("x", [*readings, 1e30]).exponent == 32
    assert Feature.of_numbers("x", [3, 101325, np.nan]).exponent == 0


def test_columns_are_matched_by_name_and_categories_by_label():
    model = passing_on(Feature("speed"), Feature.of_categories("wind", ["NE", "SW"]))
    table = {"wind": ["SW", None], "unused": [0, 0], "speed": [4, 5]}
    assert model.encode(table).tolist() == [[4, 1], [5, MISSING]]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([[1, 2, 3]], "rows of 2 inputs"),
        ([[1, 2], [3]], "rows of 2 inputs"),
        ([[np.inf, 0]], "infinite"),
        ({"speed": [1]}, 'column named "wind"'),
        ([["fast", "NE"]], 'column "speed" must hold numbers'),
        ([[1, "up"]], 'no category "up"'),
    ],
)
def test_rows_that_do_not_fit_are_refused(table, message):
    model = passing_on(Feature("speed"), Feature.of_categories("wind", ["NE", "SW"]))
    with pytest.raises(McutrainError, match=message):
        model.predict(table)


def test_labels_keep_their_values_and_a_rejected_row_has_none():
    meaning = {"task": "classify", "targets": (Result("y", 2),), "classes": (3, 7)}
    plain = passing_on(Feature("a"), Feature("b"), **meaning)
    assert plain.predict([[1, 2], [2, 2]]).tolist() == [7, 3]
    rejecting = passing_on(*map(Feature, "abc"), **meaning, extras=(Result("class"),))
    assert rejecting.predict([[1, 2, 1], [1, 2, -1]]).tolist() == [7, None]


@pytest.mark.parametrize("exponent", [-100, -7, 0, 1, 24, 100])
def test_a_reading_is_encoded_alike_whatever_else_is_in_its_batch(exponent):
    model = passing_on(Feature("whole"), Feature("x", exponent))
    sizes = np.ldexp(np.random.default_rng(0).uniform(-1, 1, 300), np.arange(300) % 33)
    edges = [0.5, -0.5, 0.49999997, -0.50000006, 2**23 + 1, 2**24 - 1, 2**24 + 1, -1e-45, 2**29]
    rows = np.array([(whole, x / 2.0**exponent) for x in (*sizes, *edges) for whole in (x, 3)])
    beside_a_gap = model.encode([*rows, (np.nan, 0)])[:-1]
    assert [model.encode(row)[0].tolist() for row in rows] == beside_a_gap.tolist()


def test_predict_holds_no_copy_of_its_rows_or_of_their_scores():
    features = [Feature(str(number)) for number in range(200)]
    model = passing_on(*features, task="classify", classes=tuple(range(200)))
    rows = np.random.default_rng(0).integers(0, 256, (50_000, 200), np.uint8)
    tracemalloc.start()
    labels = model.predict(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes
    assert (labels == rows.argmax(axis=1)).all()
