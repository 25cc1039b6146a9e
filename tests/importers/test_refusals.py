"""A file that cannot be imported gets one clear line."""

import pickle

import numpy as np
import onnx
import pytest

from benchmarks.rigs.exports import EXPORTS
from tests.importers.graphs import chain

DENSE = ("MatMul", np.eye(3))


@pytest.fixture
def refusal(cli, tmp_path):
    """The one line that the command gives for a model."""
    data = tmp_path / "rows.csv"
    data.write_text(
        "a,b,c,kind\n" + "".join(f"{n % 5},{n % 7},{n / 3},{n % 3}\n" for n in range(40))
    )

    def run(path, *options):
        result = cli("import", path, "--data", data, "-o", tmp_path / "model.json", *options)
        assert result.exit_code != 0
        assert not (tmp_path / "model.json").exists()
        return result.stderr.splitlines()[-1]

    return run


@pytest.mark.parametrize(
    ("steps", "complaint"),
    [
        ([DENSE, ("LSTM",)], 'node "step2" (operator "LSTM") cannot be imported'),
        ([DENSE, ("Relu",), DENSE, ("Max", 2)], "two branches can only be added"),
        ([("Softmax",), DENSE], "only the choice of a class can follow a softmax"),
        ([("MatMul", np.eye(4))], 'damaged at node "step1"'),
        ([("MatMul", np.eye(3) * np.nan)], "NaN or infinite"),
        ([("Pad", [0, 10**9, 10**9, 0])], "and the limit is"),
        ([("Shape",), ("Mul", [10**6, 10**6]), ("ConstantOfShape",)], "and the limit is"),
        ([("Concat", number, {"axis": 1}) for number in range(60)], "and the limit is"),
        ([DENSE, ("Relu",)] * 300, "over 180 layers"),
        ([("Identity",)] * 3000, "over 2,000 nodes"),
    ],
)
def test_a_graph_that_a_device_cannot_run_is_named(refusal, tmp_path, steps, complaint):
    assert complaint in refusal(chain(tmp_path / "net.onnx", ["n", 3], *steps))


@pytest.mark.parametrize(
    ("shape", "complaint"),
    [(["n", "m"], "no fixed shape"), ([1, 10**6, 10**6], "inputs"), (["n", 9], "takes 9")],
)
def test_an_input_that_does_not_fit_is_named(refusal, tmp_path, shape, complaint):
    assert complaint in refusal(chain(tmp_path / "net.onnx", shape, ("Relu",)))


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--classes", "a,b"], "3 different labels"),
        (["--classes", "a,b,c"], "not among the model's classes"),
        (["--std", "1,2"], "one for each of the 3"),
        (["--std", "0"], "--std must be"),
        (["--bits", "4,4"], "each of the 1 layers"),
        (["--task", "regress"], "Name a column for each"),
    ],
)
def test_options_that_do_not_fit_the_model_are_named(refusal, tmp_path, options, complaint):
    assert complaint in refusal(chain(tmp_path / "net.onnx", ["n", 3], DENSE), *options)


def test_other_files_are_told_apart(refusal, tmp_path):
    path = tmp_path / "net.onnx"
    assert "cannot read" in refusal(path)
    for content, complaint in [
        (b"", "not an ONNX model"),
        (b"a,b\n1,2\n", "not an ONNX model"),
        (pickle.dumps({"weights": [1]}), "a pickle, which is never opened"),
        (b"PK\x03\x04", "torch.onnx.export"),
    ]:
        path.write_bytes(content)
        assert complaint in refusal(path)
    with path.open("wb") as file:
        file.truncate(2**31)
    assert "too large" in refusal(path)
    assert "Normalization" in refusal(EXPORTS / "wine-normalised_keras_tensorflow.onnx")


@pytest.mark.parametrize("place", ["../weights", "absolute", "link", "absent"])
def test_weights_are_never_read_from_outside_the_folder(refusal, tmp_path, place):
    outside, folder = tmp_path / "weights", tmp_path / "inner"
    outside.write_bytes(np.eye(3, dtype=np.float32).tobytes())
    folder.mkdir()
    (folder / "link").symlink_to(outside)
    path = chain(folder / "net.onnx", ["n", 3], DENSE)
    model = onnx.load(path)
    weights = model.graph.initializer[0]
    weights.ClearField("raw_data")
    weights.data_location = onnx.TensorProto.EXTERNAL
    weights.external_data.add(key="location", value=str(outside) if place == "absolute" else place)
    path.write_bytes(model.SerializeToString())
    assert ("beside it" if place == "absent" else "outside its own folder") in refusal(path)


def test_the_model_is_not_written_over_its_source(refusal, tmp_path):
    path = chain(tmp_path / "net.onnx", ["n", 3], DENSE)
    assert "also an input" in refusal(path, "-o", path)
