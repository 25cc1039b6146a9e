"""ONNX models come across with their answers."""

import json
from dataclasses import replace

import numpy as np
import onnx
import pytest
from PIL import Image

import mcutrain
from benchmarks.rigs.exports import EXPORTS, rows_of
from tests.importers.graphs import chain, reference

BROKEN = "wine-normalised_keras_tensorflow.onnx"
REAL = sorted(path.name for path in EXPORTS.glob("*.onnx") if path.name != BROKEN)
rng = np.random.default_rng(0)


def normal(*shape):
    return rng.normal(size=shape) / np.sqrt(np.prod(shape[1:]))


@pytest.mark.parametrize("export", REAL)
def test_a_real_export_loses_at_most_half_a_point(export):
    scores = mcutrain.import_onnx(EXPORTS / export, *rows_of(export)).scores
    assert "held-out" in scores["scored_on"]
    if "rmse" in scores:
        assert scores["difference"] < 0.01 * scores["baseline"]
        assert scores["rmse"] < 1.005 * scores["float_rmse"]
    else:
        assert scores["float_accuracy"] > 0.8
        assert scores["agreement"] >= 0.99
        assert scores["accuracy"] >= scores["float_accuracy"] - 0.005


@pytest.mark.parametrize(
    "export",
    [
        "breast_cancer-mlp_torch.onnx",
        "digits-cnn_keras_tensorflow.onnx",
        "wine-columns_skl2onnx.onnx",
    ],
)
def test_an_import_from_each_framework_verifies_on_the_emulated_pico(cli, tmp_path, export):
    frame, answers = rows_of(export)
    data, model = tmp_path / "rows.csv", tmp_path / "model.json"
    frame.assign(answer=answers).to_csv(data, index=False)
    imported = cli("import", EXPORTS / export, "--data", data, "-o", model, "--json")
    assert json.loads(imported.stdout)["accuracy"] > 0.9
    verified = cli("verify", model, "--board", "pico", "--emulate", "--samples", 20, "--json")
    assert json.loads(verified.stdout)["mismatches"] == 0


STATISTICS = [1.0, -2.0, 0.5, 0.0], [0.3, -1.0, 2.0, 1.0], [0.1] * 4, [1.0, 2.0, 0.5, 1.0]
FILTERS = ("Conv", normal(4, 2, 3, 3), normal(4))
SAME = ("Conv", normal(4, 4, 3, 3), normal(4), {"pads": [1, 1, 1, 1]})
IMAGE_STEPS = {
    "uneven padding": [("Conv", normal(3, 2, 2, 3), {"pads": [1, 0, 0, 2], "strides": [2, 1]})],
    "same padding": [("Conv", normal(3, 2, 2, 2), {"auto_pad": "SAME_LOWER"}), ("Tanh",)],
    "groups and dilation": [("Conv", normal(4, 1, 2, 2), {"group": 2, "dilations": [2, 3]})],
    "a shift and then padding": [
        ("Sub", [[[1.0]], [[-2.0]]]),
        ("Pad", [0, 0, 1, 2, 0, 0, 2, 1]),
        FILTERS,
    ],
    "negative gains before a max pool": [
        FILTERS,
        ("Relu",),
        ("BatchNormalization", *STATISTICS),
        ("MaxPool", {"kernel_shape": [2, 2], "strides": [2, 2]}),
        ("Conv", normal(2, 4, 2, 2), {"pads": [1, 1, 1, 1]}),
    ],
    "a padded max pool": [
        FILTERS,
        ("MaxPool", {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}),
        ("LeakyRelu", {"alpha": 0.2}),
    ],
    "a pool that rounds up": [
        FILTERS,
        ("Clip", 0.0, 0.5),
        ("MaxPool", {"kernel_shape": [2, 2], "strides": [2, 2], "ceil_mode": 1}),
    ],
    "mean pools": [
        FILTERS,
        ("Sigmoid",),
        ("Mul", 1),
        ("AveragePool", {"kernel_shape": [2, 3], "strides": [1, 2]}),
        ("ReduceMean", [2, 3], {"keepdims": 0}),
    ],
    "a GELU spelled out": [
        FILTERS,
        ("Div", 2**0.5),
        ("Erf",),
        ("Add", 1.0),
        ("Mul", 1),
        ("Mul", 0.5),
        ("GlobalAveragePool",),
    ],
    "channels that change places with lines": [
        FILTERS,
        ("Mul", [[[1.0]], [[3.0]], [[0.3]], [[1.0]]]),
        ("Relu",),
        ("Transpose", {"perm": [0, 2, 1, 3]}),
        ("Conv", normal(2, 4, 2, 2), {"pads": [1, 1, 1, 1]}),
    ],
    "an image made by a dense layer": [
        ("Flatten",),
        ("MatMul", normal(18, 84).T),
        ("Relu",),
        ("Reshape", [-1, 2, 3, 3]),
        FILTERS,
    ],
    "an activation before the first filters": [("Clip", -1.0, 2.0), FILTERS],
    "a skip connection": [FILTERS, ("Relu",), SAME, ("Relu",), SAME, ("Add", 2), ("Relu",)],
    "a skip from a linear bottleneck": [
        FILTERS,
        ("BatchNormalization", *STATISTICS),
        ("Conv", normal(4, 1, 3, 3), normal(4), {"group": 4, "pads": [1, 1, 1, 1]}),
        ("Clip", 0.0, 6.0),
        SAME,
        ("Sub", 2),
        SAME,
    ],
    "a skip from the input": [("Conv", normal(2, 2, 3, 3), {"pads": [1, 1, 1, 1]}), ("Add", 0)],
    "squeeze and excitation": [
        FILTERS,
        ("Relu",),
        ("GlobalAveragePool",),
        ("Conv", normal(4, 4, 1, 1)),
        ("Sigmoid",),
        ("Mul", 2),
    ],
    "joined channels": [
        FILTERS,
        ("Relu",),
        SAME,
        ("Tanh",),
        ("Concat", 2, {"axis": 1}),
        ("Conv", normal(2, 8, 2, 2), {"pads": [1, 1, 1, 1]}),
    ],
    "padded mean pools": [
        FILTERS,
        ("AveragePool", {"kernel_shape": [2, 2], "pads": [1, 1, 0, 0]}),
        ("AveragePool", {"kernel_shape": [2, 2], "pads": [0, 1, 1, 0], "count_include_pad": 1}),
    ],
    "a mean over padding that also rounds up": [
        FILTERS,
        (
            "AveragePool",
            {
                "kernel_shape": [3, 3],
                "strides": [2, 2],
                "pads": [1, 1, 1, 1],
                "ceil_mode": 1,
                "count_include_pad": 1,
            },
        ),
    ],
    "a slope for each channel": [FILTERS, ("PRelu", normal(4, 1, 1)), SAME],
    "a sum of three": [FILTERS, ("Relu",), SAME, ("Sum", 1, 2)],
    "padding with a value": [("Pad", [0, 0, 1, 1, 0, 0, 1, 1], 1.5), FILTERS],
    "upsampling": [FILTERS, ("Relu",), ("Resize", np.zeros(0), [1.0, 1, 2, 2]), SAME],
    "a maximum over the channels": [FILTERS, ("ReduceMax", [1])],
    "a dense layer on each line": [("MatMul", normal(7, 3)), ("Relu",)],
}


@pytest.mark.parametrize("steps", IMAGE_STEPS.values(), ids=IMAGE_STEPS)
def test_every_output_of_an_image_layer_follows_the_reference(tmp_path, steps):
    path = chain(tmp_path / "net.onnx", ["n", 2, 6, 7], *steps)
    images = np.random.default_rng(1).normal(size=(200, 2, 6, 7)) * [[[1]], [[3]]]
    model = mcutrain.import_onnx(path, images, task="regress")
    wanted = reference(path, images[:20]).reshape(20, -1)
    assert np.std(model.predict(images[:20]) - wanted) < 0.03 * wanted.std(axis=0).mean()
    assert model.scores["difference"] < 0.04 * wanted.std(axis=0).mean()


def test_a_fixed_batch_and_an_old_batch_norm_are_followed(tmp_path):
    weights, inputs = normal(4, 6), rng.normal(size=(101, 2, 3))
    steps = ("Reshape", [8, -1]), ("Gemm", weights, np.zeros(4), {"transB": 1, "alpha": 2.0})
    norm = ("BatchNormalization", *STATISTICS, {"momentum": 0.5})
    path = chain(tmp_path / "net.onnx", [8, 2, 3], *steps, norm, opset=11)
    model = mcutrain.import_onnx(path, inputs, task="regress")
    gain, shift, mean, variance = np.array(STATISTICS)
    wanted = (2 * inputs.reshape(-1, 6) @ weights.T - mean) / np.sqrt(variance) * gain + shift
    assert np.abs(model.predict(inputs) - wanted).max() < 0.1
    assert model.scores["difference"] < 0.03


def test_colour_pictures_reach_a_channels_first_model_in_its_own_order(tmp_path):
    steps = ("Conv", normal(4, 3, 3, 3)), ("Relu",), ("Flatten",), ("MatMul", normal(2, 48).T)
    path = chain(tmp_path / "net.onnx", ["n", 3, 5, 6], *steps)
    pictures = rng.integers(0, 256, (60, 5, 6, 3), np.uint8)
    mean, std = np.array([120, 130, 140]), np.array([50, 60, 70])
    best = reference(path, ((pictures - mean) / std).transpose(0, 3, 1, 2)).argmax(axis=1)
    labels = np.array(["cat", "dog"])[best]
    for number, (picture, label) in enumerate(zip(pictures, labels, strict=True)):
        (tmp_path / "pets" / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(tmp_path / "pets" / label / f"{number}.png")
    model = mcutrain.import_onnx(path, tmp_path / "pets", mean=mean, std=std)
    assert model.image == (5, 6, 3) and model.scores["float_accuracy"] == 1
    assert np.mean(model.predict(pictures) == labels) > 0.96


@pytest.fixture
def largest(tmp_path):
    """A model that names the largest of three inputs, with rows for it."""
    path = chain(tmp_path / "net.onnx", ["n", 3], ("MatMul", np.eye(3)))
    inputs = np.random.default_rng(2).normal(size=(300, 3))
    return path, inputs, inputs.argmax(axis=1)


def test_labels_are_taken_in_sorted_order_unless_given(largest):
    path, inputs, best = largest
    assert mcutrain.import_onnx(path, inputs, np.array([3, 7, 9])[best]).classes == (3, 7, 9)
    labels = np.array(["rock", "paper", "scissors"])[best]
    with pytest.raises(mcutrain.McutrainError, match='"rock", "paper", "scissors"'):
        mcutrain.import_onnx(path, inputs, labels)
    model = mcutrain.import_onnx(path, inputs, labels, classes="rock,paper,scissors")
    assert model.scores["accuracy"] > 0.98


def test_two_columns_that_changed_places_are_named(tmp_path):
    weights = np.array([[3.0], [2], [1], [4]])
    path = chain(tmp_path / "net.onnx", ["n", 4], ("MatMul", weights))
    inputs = np.random.default_rng(0).normal(size=(100, 4))
    swapped = dict(zip("bacd", inputs.T[[1, 0, 2, 3]], strict=True))
    with pytest.raises(mcutrain.McutrainError, match='"b", "a" of the data change places'):
        mcutrain.import_onnx(path, swapped, inputs @ weights)
    assert mcutrain.import_onnx(path, inputs, inputs @ weights).scores["rmse"] < 0.1


def test_a_regression_on_few_skewed_rows_follows_their_long_tails(tmp_path):
    weights = np.array([[3.0], [-2], [1]])
    path = chain(tmp_path / "net.onnx", ["n", 3], ("MatMul", weights))
    inputs = np.random.default_rng(0).lognormal(size=(5000, 3)) * [1, 1, -1]
    answers = (inputs @ weights)[:, 0]
    errors = mcutrain.import_onnx(path, inputs[:60]).predict(inputs) - answers
    assert errors.std() < 0.05 * answers.std()


def test_a_column_named_label_is_the_target_wherever_it_stands(largest):
    path, inputs, best = largest
    model = mcutrain.import_onnx(path, dict(zip(["Label", *"xyz"], [best, *inputs.T], strict=True)))
    assert [feature.name for feature in model.features] == ["x", "y", "z"]
    assert model.scores["accuracy"] > 0.98


def test_plain_outputs_without_answers_need_a_task(largest):
    path, inputs, best = largest
    with pytest.raises(mcutrain.McutrainError, match="--task classify or --task regress"):
        mcutrain.import_onnx(path, inputs)
    model = mcutrain.import_onnx(path, inputs, task="classify")
    assert "accuracy" not in model.scores
    assert np.mean(model.predict(inputs) == best) > 0.98


def test_scaling_left_outside_the_model_is_noticed_and_can_be_given(largest):
    path, inputs, best = largest
    readings = inputs * [1, 10, 1000] + [0, 50_000, 0]
    with pytest.raises(mcutrain.McutrainError, match="--mean"):
        mcutrain.import_onnx(path, readings, best)
    model = mcutrain.import_onnx(path, readings, best, mean="0,50000,0", std=(1, 10, 1000))
    assert np.mean(model.predict(readings) == best) > 0.98


def test_rows_that_are_scored_do_not_shape_the_model(largest):
    path, inputs, best = largest
    data = mcutrain.load_dataset(inputs, answers=best)
    first, second = (
        mcutrain.import_onnx(path, replace(data, test=replace(data, readings=inputs * factor)))
        for factor in (1, -50)
    )
    assert first.hash == second.hash
    assert second.scores["agreement"] < 0.9  # such readings saturate


def test_four_bit_weights_are_tuned_back_to_the_original():
    export = "wine-mlp_torch.onnx"
    model = mcutrain.import_onnx(EXPORTS / export, *rows_of(export), bits=4, confidence=True)
    assert {layer["weight_bits"] for layer in mcutrain.info(model)["layers"]} == {4}
    assert model.scores["agreement"] > 0.97
    assert [extra.name for extra in model.extras] == ["confidence", "probability"]


def test_weights_in_a_file_beside_the_model_are_read(largest):
    path, inputs, best = largest
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="w", size_threshold=0)
    assert mcutrain.import_onnx(path, inputs, best).scores["accuracy"] > 0.98
