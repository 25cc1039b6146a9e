"""scikit-learn pipelines come across with their scalers and labels."""

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model, preprocessing, svm
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import mcutrain
from benchmarks.rigs.exports import rows_of

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
MLP = {"hidden_layer_sizes": (8, 6), "learning_rate_init": 0.02, "max_iter": 40, "random_state": 0}


@pytest.mark.parametrize("data", ["wine", "breast_cancer"])
@pytest.mark.parametrize(
    "steps",
    [
        [StandardScaler(), MLPClassifier(**MLP)],
        [preprocessing.MinMaxScaler((-1, 1), clip=True), MLPClassifier(activation="tanh", **MLP)],
        [preprocessing.RobustScaler(), PCA(4, whiten=True), LogisticRegression()],
        [preprocessing.MaxAbsScaler(), "passthrough", svm.LinearSVC()],
        [SelectKBest(k=5), StandardScaler(with_mean=False), LinearDiscriminantAnalysis()],
        [StandardScaler(), GridSearchCV(linear_model.RidgeClassifier(), {"alpha": [1, 9]}, cv=2)],
    ],
)
def test_a_classifier_gives_the_same_labels(data, steps):
    frame, answers = rows_of(data)
    pipeline = make_pipeline(*steps).fit(frame, 3 + 4 * answers)
    model = mcutrain.from_sklearn(pipeline, frame)
    assert model.classes == tuple(pipeline.classes_)
    assert np.mean(model.predict(frame) == pipeline.predict(frame)) > 0.99


@pytest.mark.parametrize(
    "regressor",
    [
        Ridge(),
        TransformedTargetRegressor(
            MLPRegressor(activation="logistic", **MLP), transformer=StandardScaler()
        ),
    ],
)
def test_a_regression_keeps_its_targets_and_their_units(regressor):
    frame, answers = rows_of("diabetes")
    targets = pd.DataFrame({"progress": answers + 10_000, "tiny": frame.bmi / 1000})
    pipeline = make_pipeline(StandardScaler(), regressor).fit(frame.to_numpy(), targets)
    model = mcutrain.from_sklearn(pipeline, frame, targets)
    wanted = pipeline.predict(frame.to_numpy())
    assert [target.name for target in model.targets] == ["progress", "tiny"]
    assert ((model.predict(frame) - wanted).std(axis=0) < 0.02 * wanted.std(axis=0)).all()


def test_text_gaps_and_dropped_columns_are_handled_as_the_pipeline_does(tmp_path):
    frame, answers = rows_of("wine-columns")
    frame = frame.assign(
        hue=frame.hue.mask(frame.index % 4 == 0), note=frame.index.map("n{}".format)
    )
    numbers = make_pipeline(SimpleImputer(strategy="constant", fill_value=-3), StandardScaler())
    columns = make_column_transformer(
        (OneHotEncoder(drop="first"), ["shade"]), (numbers, ["proline", "hue"])
    )
    pipeline = make_pipeline(columns, Ridge()).fit(frame, answers)
    frame[frame.columns[::-1]].to_csv(tmp_path / "rows.csv", index=False)
    model = mcutrain.from_sklearn(pipeline, tmp_path / "rows.csv", output=tmp_path / "model.json")
    assert [feature.name for feature in model.features] == ["hue", "proline", "shade"]
    found = mcutrain.load(tmp_path / "model.json").predict(frame)
    assert np.abs(found - pipeline.predict(frame)).max() < 0.02
    assert model.scores["difference"] < 0.01


def test_the_agreement_comes_from_the_pipelines_own_predictions(monkeypatch):
    frame, answers = rows_of("wine")
    pipeline = make_pipeline(StandardScaler(), LogisticRegression()).fit(frame, answers)
    honest = pipeline.predict
    monkeypatch.setattr(pipeline, "predict", lambda rows: (honest(rows) + 1) % 3)
    assert mcutrain.from_sklearn(pipeline, frame).scores["agreement"] == 0


@pytest.mark.parametrize(
    ("steps", "complaint"),
    [
        ([AdaBoostClassifier()], "the step AdaBoostClassifier cannot be imported"),
        ([preprocessing.FunctionTransformer(np.log), Ridge()], "runs Python code"),
        ([StandardScaler(), svm.SVC(kernel="linear")], "Use LinearSVC"),
        ([StandardScaler(), svm.SVC()], "the step SVC"),
        ([StandardScaler(), linear_model.PoissonRegressor()], "PoissonRegressor"),
        ([StandardScaler()], "not a scikit-learn classifier or regressor"),
    ],
)
def test_a_step_that_would_change_the_answers_is_named(steps, complaint):
    frame, answers = rows_of("wine")
    with pytest.raises(mcutrain.McutrainError, match=complaint):
        mcutrain.from_sklearn(make_pipeline(*steps).fit(frame, answers), frame)


def test_an_unfitted_model_is_refused():
    with pytest.raises(mcutrain.McutrainError, match="not fitted"):
        mcutrain.from_sklearn(Ridge(), np.eye(3))


def test_the_occupancy_file_becomes_verified_firmware_in_three_lines(shared):
    table = pd.read_csv(shared / "data" / "occupancy_datatraining.txt").drop(columns="date")
    labels = table.pop("Occupancy").map({0: 3, 1: 7})
    pipeline = make_pipeline(StandardScaler(), MLPClassifier(**MLP)).fit(table, labels)
    model = mcutrain.from_sklearn(pipeline, table, labels)
    assert mcutrain.verify(model, board="pico", emulate=True, samples=50)
    assert model.classes == (3, 7)
    assert model.scores["agreement"] > 0.995
