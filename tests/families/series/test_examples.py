"""The classic experiments on series give their known results."""

from examples.series import (
    aperiodic,
    components,
    gaps,
    input_memory,
    multivariate,
    periodic,
    trend,
)


def test_two_inputs_forecast_a_sum_of_sines():
    assert max(periodic.main()) <= 0.01


def test_sixteen_examples_forecast_an_aperiodic_series():
    assert max(aperiodic.main()) <= 0.01


def test_a_model_knows_its_components_from_a_stranger_and_better_with_a_longer_window():
    short, long = (
        each["stranger"] / max(each["sine"], each["chirp"]) for each in components.main().values()
    )
    assert long > short > 10


def test_a_related_column_improves_every_step():
    both, alone = multivariate.main()
    assert len(both) == 3
    assert all(one["rmse"] < other["rmse"] / 3 for one, other in zip(both, alone, strict=True))


def test_streaming_equals_whole_windows():
    assert input_memory.main() == (7, 493, 493)


def test_a_trend_stays_forecastable_at_four_times_the_training_range():
    errors, last_value = trend.main()
    assert all(errors[each] < last_value / 5 for each in ("difference", "log", "cbrt", None))
    assert errors["logistic"] < last_value


def test_a_forecast_beats_holding_and_both_sides_beat_a_forecast():
    holding, forecast, both_sides = gaps.main()
    assert both_sides < forecast < holding / 3
