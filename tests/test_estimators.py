"""The estimators behave as scikit-learn's own."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, load_wine
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import mcutrain
from mcutrain.estimators import McuClassifier, McuRegressor

PLAIN = {"skip": "select,prune,distil"}
ESTIMATORS = [McuClassifier(steps=200, options=PLAIN), McuRegressor(steps=200, options=PLAIN)]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_every_check_of_scikit_learn_passes(estimator):
    results = estimator_checks.check_estimator(estimator)
    assert sum(result["status"] == "passed" for result in results) > 45
    estimator_checks.check_dataframe_column_names_consistency("estimator", estimator)


def test_a_grid_search_gives_a_model_that_predicts_as_the_estimator_does(tmp_path):
    frame, answers = load_wine(return_X_y=True, as_frame=True)
    labels = answers.map({0: "barolo", 1: "grignolino", 2: "barbera"}).rename("grape")
    grid = {"hidden": [(), np.int64(8)], "bits": [8, 4]}
    search = GridSearchCV(McuClassifier(steps=150, options=PLAIN), grid, cv=2, error_score="raise")
    assert search.fit(frame, labels).best_score_ > 0.9
    model = mcutrain.load(search.best_estimator_.model_.save(tmp_path / "model.json"))
    assert [feature.name for feature in model.features] == list(frame)
    assert model.targets[0].name == "grape"
    assert (model.predict(frame) == search.predict(frame)).all()


def test_a_regressor_is_cross_validated_in_a_pipeline():
    pipeline = make_pipeline(PCA(6), McuRegressor(4, steps=200, options=PLAIN))
    assert cross_val_score(pipeline, *load_diabetes(return_X_y=True), cv=3).mean() > 0.35


def test_text_columns_and_gaps_need_no_encoder():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"room": rng.choice(["hall", "lab", "loft"], 200), "lux": rng.random(200)})
    lit = (frame.room == "lab") | (frame.lux > 0.7)
    frame.loc[::25, "lux"] = np.nan
    classifier = McuClassifier(steps=300, options=PLAIN).fit(frame, lit)
    assert classifier.score(frame, lit) > 0.93
    assert classifier.predict(frame).dtype == bool


def test_other_families_are_estimators_too():
    frame, answers = load_wine(return_X_y=True)
    classifier = McuClassifier(model="pnn").fit(frame[::2], answers[::2])
    assert classifier.score(frame[1::2], answers[1::2]) > 0.85
    assert not hasattr(classifier, "predict_proba")
