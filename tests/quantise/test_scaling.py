"""Input scaling keeps the resolution of awkward columns."""

import numpy as np
import pytest

from mcutrain.errors import McutrainError
from mcutrain.model.columns import Feature
from mcutrain.quantise.policies import Standardised
from mcutrain.quantise.scaling import Scaler


def scaling_of(*columns, categories=()):
    features = [Feature.of_numbers(str(index), column) for index, column in enumerate(columns)]
    if categories:
        features[-1] = Feature.of_categories("kind", categories)
    readings = np.column_stack(columns).astype(float)
    return Scaler(features, Standardised(features, readings), readings), readings


def integers_of(*columns, **options):
    scaling, readings = scaling_of(*columns, **options)
    return scaling.inputs().integers(readings)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_wild_outlier_costs_little_resolution(rng):
    column = rng.normal(20, 2, 1000)
    column[7] = 1e9
    assert len(np.unique(integers_of(column))) > 100


@pytest.mark.parametrize("size", [1e-12, 1e-3, 1e5, 1e15])
def test_a_column_of_any_size_fills_eight_bits(rng, size):
    column = rng.uniform(size, 2 * size, 2000)
    codes = integers_of(column, rng.normal(size=2000))[:, 0]
    assert (codes.min(), codes.max()) == (-127, 127)
    assert np.corrcoef(codes, column)[0, 1] > 0.9999


@pytest.mark.parametrize("whole", [False, True])
def test_a_heavy_tail_is_spread_by_a_logarithm(rng, whole):
    logs = rng.normal(8, 2.5, 2000)
    scaling, readings = scaling_of(np.rint(np.exp(logs)) if whole else np.exp(logs))
    assert np.corrcoef(scaling.inputs().integers(readings)[:, 0], logs)[0, 1] > 0.97
    assert "logarithm" in Standardised(scaling.features, readings).notes[0]


def test_a_rare_class_stays_apart_from_the_rest(rng):
    column = rng.normal(0, 1, 2000)
    column[:6] += 50
    codes = integers_of(column)[:, 0]
    assert codes[:6].min() > codes[6:].max() + 20


def test_columns_of_0_and_1_stay_0_and_1(rng):
    columns = rng.integers(0, 2, (3, 200))
    assert np.array_equal(integers_of(*columns), columns.T)


def test_whole_numbers_stay_exact_beside_decimals(rng):
    counts = rng.integers(1000, 1037, 500)
    codes = integers_of(counts, rng.normal(size=500))[:, 0]
    assert len(set(np.diff(np.unique(codes)))) == 1
    assert np.corrcoef(codes, counts)[0, 1] == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("curve", [np.positive, np.exp])
def test_a_missing_reading_counts_as_the_median(rng, curve):
    column = curve(rng.normal(3, 3, 1001))
    scaling, _ = scaling_of(column)
    missing, median = scaling.inputs().integers(np.array([[np.nan], [np.median(column)]]))
    assert abs(missing[0] - median[0]) <= 1


def test_a_category_becomes_one_input_per_label_and_a_stranger_sets_none(rng):
    scaling, _ = scaling_of(rng.normal(size=90), np.arange(90) % 3, categories=("a", "b", "c"))
    rows = np.array([[0, 0], [0, 1], [0, 2], [0, np.nan], [0, 9]])
    hot = scaling.inputs().integers(rows)[:, 1:] > 0
    assert np.array_equal(hot, np.eye(5, 3))


def test_both_widths_stand_for_the_same_real_numbers(rng):
    scaling, readings = scaling_of(rng.normal(size=500), rng.integers(0, 5, 500))
    narrow, wide = (scaling.inputs(bits).matrix(readings) for bits in (8, 12))
    assert np.abs(narrow - wide).max() < 0.03


@pytest.mark.parametrize("seed", range(30))
def test_scaling_is_monotonic_for_any_mix_of_columns(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([3, 25, 400]))
    noise = rng.normal(size=(6, rows))
    columns = [
        noise[0] * 10.0 ** rng.integers(-20, 20) + 10.0 ** rng.integers(-20, 9),
        np.exp(noise[1] * rng.uniform(0, 12)) * rng.choice([-1, 1]),
        np.rint(np.sinh(noise[2] * rng.uniform(0, 9))),
        np.where(noise[3] > 1.5, np.exp(noise[4] * 4), 0),
        rng.integers(-(2**31), 2**31, rows),
        np.where(noise[5] > 0, 7.0, np.nan),
        noise[5],
    ]
    scaling, readings = scaling_of(*columns)
    probes = np.sort(np.nan_to_num(np.vstack([readings, readings * 1e6, -readings])), axis=0)
    for bits in (8, 12):
        codes = scaling.inputs(bits).integers(probes)
        assert (np.diff(codes, axis=0) >= 0).all()
        assert np.abs(codes).max() < 2 ** (bits - 1)


def test_data_in_which_nothing_varies_is_refused():
    with pytest.raises(McutrainError, match="no input column varies"):
        scaling_of(np.ones(30))
