"""Imported trees decide as their originals do, at thresholds and with missing readings too."""

import numpy as np
import onnx
import pandas as pd
import pytest
from onnx import helper, numpy_helper
from sklearn import ensemble, tree
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import mcutrain


def rows(count, seed, gaps=0.0):
    """Few decimals, so that fresh readings often equal a threshold. One column is whole."""
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(count, 4)) * [1, 30, 0.02, 900]).round(2)
    X[:, 1], X[:, 3] = X[:, 1].round(), X[:, 3].round(-1) + 0.5
    y = X[:, 0] + X[:, 1] / 30 * np.sign(X[:, 2]) + X[:, 3] / 2000 + rng.normal(0, 0.5, count)
    X[rng.random(X.shape) < gaps] = np.nan
    return X, y


CLASSIFIERS = {
    "tree": (tree.DecisionTreeClassifier(), 0.1),
    "forest": (ensemble.RandomForestClassifier(8), 0.1),
    "shallow forest": (ensemble.ExtraTreesClassifier(8, max_depth=4), 0.1),
    "boosting": (ensemble.GradientBoostingClassifier(n_estimators=8), 0),
    "histograms": (ensemble.HistGradientBoostingClassifier(max_iter=8), 0.1),
    "filled": (
        make_pipeline(SimpleImputer(), StandardScaler(), tree.DecisionTreeClassifier()),
        0.1,
    ),
}


@pytest.mark.parametrize("borders", [[0], [-1, 1]])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_classifier_gives_the_same_classes_and_confidences(name, borders):
    original, gaps = CLASSIFIERS[name]
    (X, y), (fresh, _) = rows(300, 0, gaps), rows(2000, 1, gaps)
    original.fit(X, np.digitize(y, borders))
    model = mcutrain.from_sklearn(original, X, confidence=True)
    chances = np.sort(original.predict_proba(fresh))
    is_clear = np.diff(chances)[:, -1] > 1e-9
    assert model.scores["agreement"] == 1
    assert np.array_equal(model.predict(fresh)[is_clear], original.predict(fresh)[is_clear])
    assert np.allclose(model.run(fresh)[:, -1] / 2**15, chances[:, -1], atol=0.01)


@pytest.mark.parametrize(
    "original",
    [
        ensemble.RandomForestRegressor(5),
        ensemble.GradientBoostingRegressor(n_estimators=9),
        TransformedTargetRegressor(
            ensemble.HistGradientBoostingRegressor(max_iter=9), transformer=StandardScaler()
        ),
    ],
    ids=["forest", "boosting", "scaled target"],
)
def test_a_regressor_gives_the_same_answers(original):
    (X, y), (fresh, _) = rows(300, 0), rows(1000, 1)
    model = mcutrain.from_sklearn(original.fit(X, 50 * y + 1000), X)
    assert np.allclose(model.predict(fresh), original.predict(fresh), atol=0.02, rtol=0)


def test_categories_are_taken_through_a_one_hot_encoder():
    X, y = rows(300, 0)
    frame = pd.DataFrame({"a": X[:, 0], "kind": np.array(["x", "y", "z"])[np.digitize(y, [-1, 1])]})
    encoder = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    original = make_pipeline(encoder, tree.DecisionTreeClassifier()).fit(frame, y > 0.2)
    model = mcutrain.from_sklearn(original, frame)
    assert np.array_equal(model.predict(frame), original.predict(frame))


def test_trees_over_a_window_get_a_push():
    series = 20 + np.sin(np.arange(200) * 0.7)
    windows = np.lib.stride_tricks.sliding_window_view(series[:-1], 3)
    original = tree.DecisionTreeRegressor(max_depth=4).fit(windows, series[3:])
    model = mcutrain.from_sklearn(original, {"x": series}, window=3)
    assert model.program.push and model.scores["difference"] < 1e-3


def test_trees_after_a_projection_are_refused():
    X, y = rows(50, 0)
    with pytest.raises(mcutrain.McutrainError, match="only scalers"):
        mcutrain.from_sklearn(make_pipeline(PCA(), tree.DecisionTreeRegressor()).fit(X, y), X)


def saved(path, operator, version, outputs, **attributes):
    node = helper.make_node(operator, ["X"], list(outputs), domain="ai.onnx.ml", **attributes)
    given = [helper.make_tensor_value_info("X", onnx.TensorProto.FLOAT, [None, 4])]
    results = [helper.make_tensor_value_info(name, kind, None) for name, kind in outputs.items()]
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("ai.onnx.ml", version)]
    graph = helper.make_graph([node], "trees", given, results)
    onnx.save(helper.make_model(graph, opset_imports=opsets), path)
    return path


def stumps(X):
    """One for each way to compare and to treat a gap, each with a reading as its threshold."""
    modes = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT"] * 2
    columns = [0, 2, 1, 2, 2, 0, 2, 1]
    return {
        "nodes_treeids": np.arange(8).repeat(3).tolist(),
        "nodes_nodeids": [0, 1, 2] * 8,
        "nodes_modes": [each for mode in modes for each in (mode, "LEAF", "LEAF")],
        "nodes_featureids": np.repeat(columns, 3).tolist(),
        "nodes_values": np.nanquantile(X, 0.6, 0, method="lower")[columns].repeat(3).tolist(),
        "nodes_truenodeids": [1, 0, 0] * 8,
        "nodes_falsenodeids": [2, 0, 0] * 8,
        "nodes_missing_value_tracks_true": [0] * 12 + [1] * 12,
    }


def leaves(prefix, outputs, weights):
    return {
        f"{prefix}_treeids": np.arange(8).repeat(2).tolist(),
        f"{prefix}_nodeids": [1, 2] * 8,
        f"{prefix}_ids": (np.arange(8).repeat(2) % outputs).tolist(),
        f"{prefix}_weights": weights.tolist(),
    }


FLOATS, LABELS = {"Y": onnx.TensorProto.FLOAT}, {"label": onnx.TensorProto.INT64}
WEIGHTS = np.random.default_rng(0).normal(size=16)


def test_onnx_trees_compare_and_route_gaps_as_the_runtime_does(tmp_path):
    X, _ = rows(2000, 0, gaps=0.1)
    settings = stumps(X) | leaves("target", 2, WEIGHTS) | {"base_values": [3.0, -1.0]}
    path = saved(tmp_path / "t.onnx", "TreeEnsembleRegressor", 3, FLOATS, n_targets=2, **settings)
    assert mcutrain.import_onnx(path, X, task="regress").scores["difference"] < 1e-4


@pytest.mark.parametrize(
    ("classes", "outputs", "weights", "transform"),
    [(2, 1, WEIGHTS, "LOGISTIC"), (3, 3, WEIGHTS, "SOFTMAX"), (2, 1, WEIGHTS % 1 / 8, "NONE")],
)
def test_an_onnx_classifier_gives_the_same_classes(classes, outputs, weights, transform, tmp_path):
    X, _ = rows(2000, 0, gaps=0.1)
    settings = stumps(X) | leaves("class", outputs, weights)
    settings |= {"classlabels_int64s": [*range(classes)], "post_transform": transform}
    path = saved(tmp_path / "t.onnx", "TreeEnsembleClassifier", 3, LABELS | FLOATS, **settings)
    model = mcutrain.import_onnx(path, X, confidence=True)
    assert model.scores["agreement"] == 1 and len(set(model.predict(X))) > 1


def test_the_newer_onnx_operator_is_taken_too(tmp_path):
    X, _ = rows(500, 0, gaps=0.1)
    settings = {
        "tree_roots": [0],
        "nodes_featureids": [0, 1],
        "nodes_modes": numpy_helper.from_array(np.array([1, 3], np.uint8)),
        "nodes_splits": numpy_helper.from_array(np.array([0.1, 4], np.float32)),
        "nodes_truenodeids": [1, 1],
        "nodes_trueleafs": [0, 1],
        "nodes_falsenodeids": [0, 2],
        "nodes_falseleafs": [1, 1],
        "leaf_targetids": [0, 0, 0],
        "leaf_weights": numpy_helper.from_array(np.array([1, 20, -5], np.float32)),
    }
    path = saved(tmp_path / "t.onnx", "TreeEnsemble", 5, FLOATS, n_targets=1, **settings)
    assert mcutrain.import_onnx(path, X).scores["difference"] < 1e-3


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"nodes_modes": ["BRANCH_EQ", "LEAF", "LEAF"] * 8}, "splits on categories"),
        ({"nodes_featureids": [9] * 24}, "an input that is not there"),
        ({"nodes_truenodeids": [0] * 24}, "do not form trees"),
        ({"aggregate_function": "MAX"}, "neither added nor averaged"),
    ],
)
def test_onnx_trees_that_a_device_cannot_follow_are_refused(change, complaint, tmp_path):
    X, _ = rows(50, 0)
    settings = stumps(X) | leaves("target", 1, WEIGHTS) | change
    path = saved(tmp_path / "t.onnx", "TreeEnsembleRegressor", 3, FLOATS, n_targets=1, **settings)
    with pytest.raises(mcutrain.McutrainError, match=complaint):
        mcutrain.import_onnx(path, X)
