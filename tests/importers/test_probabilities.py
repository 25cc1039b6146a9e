"""An original that gives probabilities still gives them, beside the scores."""

import numpy as np
import onnx
import pytest
from onnx import helper
from scipy.special import expit
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import mcutrain
from mcutrain.reporting.interface import summary_of
from tests.importers.graphs import chain, reference

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
rng = np.random.default_rng(0)
ROWS, WEIGHTS = rng.normal(size=(200, 4)), rng.normal(size=(4, 3))
NOISY_SCORES = ROWS @ WEIGHTS + rng.normal(size=(200, 3))


def probabilities(model):
    return model.extra("probability", model.run(ROWS))


@pytest.mark.parametrize(
    ("outputs", "ending", "as_probabilities"),
    [
        (3, ["Softmax"], lambda given: given),
        (3, ["LogSoftmax"], np.exp),
        (3, ["Sigmoid"], lambda given: given),
        (3, ["Sigmoid", "Softmax"], lambda given: given),
        (1, ["Sigmoid"], lambda given: np.hstack([1 - given, given])),
    ],
)
def test_an_onnx_ending_is_kept(outputs, ending, as_probabilities, tmp_path):
    steps = [("MatMul", WEIGHTS[:, :outputs]), *((each,) for each in ending)]
    path = chain(tmp_path / "net.onnx", [None, 4], *steps)
    model = mcutrain.import_onnx(path, ROWS, task="classify", confidence=True)
    assert np.allclose(probabilities(model), as_probabilities(reference(path, ROWS)), atol=0.02)
    confidence = model.extra("confidence", model.run(ROWS))
    assert np.array_equal(confidence[:, 0], probabilities(model).max(axis=1))
    assert float(model.scores.summary[-1].split()[-2]) < 0.02


def test_the_logistic_of_an_onnx_linear_classifier_is_not_made_steeper(tmp_path):
    weights = WEIGHTS[:, 0]
    node = helper.make_node(
        *("LinearClassifier", ["x"], ["label", "chances"]),
        domain="ai.onnx.ml",
        coefficients=[*-weights, *weights],
        intercepts=[0.0, 0.0],
        classlabels_ints=[0, 1],
        post_transform="LOGISTIC",
    )
    source = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [None, 4])
    label = helper.make_tensor_value_info("label", onnx.TensorProto.INT64, [None])
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("ai.onnx.ml", 1)]
    graph = helper.make_graph([node], "linear", [source], [label])
    onnx.save(helper.make_model(graph, opset_imports=opsets), tmp_path / "net.onnx")
    model = mcutrain.import_onnx(tmp_path / "net.onnx", ROWS)
    assert np.allclose(probabilities(model)[:, 1], expit(ROWS @ weights), atol=0.02)


@pytest.mark.parametrize(
    ("classifier", "classes"),
    [
        (MLPClassifier((6,), learning_rate_init=0.05, max_iter=20, random_state=0), 3),
        (LogisticRegression(), 2),
        (LogisticRegression(), 3),
        (LinearDiscriminantAnalysis(), 3),
        (SGDClassifier("log_loss", alpha=0.1, random_state=0), 2),
    ],
)
def test_a_pipeline_keeps_its_predict_proba(classifier, classes):
    labels = NOISY_SCORES[:, :classes].argmax(axis=1)
    pipeline = make_pipeline(StandardScaler(), classifier).fit(ROWS, labels)
    model = mcutrain.from_sklearn(pipeline, ROWS)
    assert np.allclose(probabilities(model), pipeline.predict_proba(ROWS), atol=0.03)


@pytest.mark.parametrize("classifier", [LinearSVC(), SGDClassifier("log_loss", random_state=0)])
def test_no_softmax_is_made_up_where_the_original_has_none(classifier):
    model = mcutrain.from_sklearn(classifier.fit(ROWS, NOISY_SCORES.argmax(axis=1)), ROWS)
    assert model.extras == ()


def test_the_header_and_simulate_name_the_probabilities(tmp_path):
    path = chain(tmp_path / "net.onnx", [None, 4], ("MatMul", WEIGHTS), ("Softmax",))
    model = mcutrain.import_onnx(path, ROWS, classes="a,b,c")
    mcutrain.emit(model, tmp_path, name="net")
    header = (tmp_path / "net.h").read_text()
    assert 'LABEL 0 /* "label": a score for each class, which is not its probability' in header
    assert 'NET_OUTPUT_PROBABILITY 3 /* "probability": each class\'s probability' in header
    found = mcutrain.simulate(model, ROWS).columns
    assert np.array_equal(found["probability b"], probabilities(model)[:, 1])
    assert "calibrated on 160 rows" in summary_of(model)
    assert mcutrain.verify(model, board="pico", emulate=True, samples=20)
