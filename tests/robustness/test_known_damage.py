"""Damaged inputs that once gave a traceback or a broken message, each kept as it was."""

import io
import json
import struct
import tracemalloc
import warnings
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

import mcutrain
from benchmarks.rigs.wire import Wire
from mcutrain import McutrainError
from mcutrain.data.images.pictures import png_bytes, read_picture
from mcutrain.data.opened import Request
from mcutrain.data.readers import open_sounds
from mcutrain.data.series.sources import load_series
from mcutrain.data.tables.serial_log import fields_of
from mcutrain.data.tables.writing import csv_text
from mcutrain.device.protocol import frames
from mcutrain.device.protocol.link import Link
from tests.data.exports import edge_impulse, readings, save, zipped
from tests.importers.graphs import chain
from tests.importers.tflite.files import Graph
from tests.model.test_modelfile import write_with_checksum
from tests.robustness.damage import is_one_line
from tests.robustness.kinds import KINDS

NETWORK = "[inputs]\nx = [-2.5, 40]\n[[layers]]\nweights = [[0.25]]\nbias = [-3]\n"
LOG = "time,a,y\n" + "".join(f"2026-03-14 08:0{n}:00,{n * n % 7},{n % 3}\n" for n in range(1, 9))
DEEP = "[" * 2000


def assert_one_line(call, *arguments, match, **options):
    with pytest.raises(McutrainError, match=match) as raised:
        call(*arguments, **options)
    assert is_one_line(str(raised.value))


def test_a_board_file_of_endless_brackets_is_refused(trained, tmp_path):
    (path := tmp_path / "board.toml").write_text(f'title = "A"\nformats = ["c", {DEEP}')
    assert_one_line(mcutrain.build, trained("classes"), board=path, match="not a valid board")


@pytest.mark.parametrize(
    "text", [NETWORK.replace("bias", '"a\\nb"'), f"[inputs]\na = [0, {DEEP}"], ids=["key", "deep"]
)
def test_a_damaged_hand_set_network_is_refused(text, tmp_path):
    (path := tmp_path / "network.toml").write_text(text)
    assert_one_line(mcutrain.train, path, model="handset", match="does not describe a network")


def test_a_hand_set_weight_may_be_vanishingly_small(tmp_path):
    text = NETWORK.replace("0.25", "1e-320") + 'activation = "linear"\n'
    (path := tmp_path / "network.toml").write_text(text)
    assert mcutrain.train(path, model="handset").predict([[7]]) == pytest.approx(-3, abs=0.01)


@pytest.mark.parametrize(
    "time",
    ["2" + "9" * 5000 + "-03-14 08:06:00", "2026-03-14 4294967295:08:00"],
    ids=["year", "hour"],
)
def test_a_date_with_a_huge_part_is_refused_by_its_line(time, tmp_path):
    (path := tmp_path / "log.csv").write_text(LOG.replace("2026-03-14 08:06:00", time))
    assert_one_line(mcutrain.fill, path, match="line 7")


def test_a_control_code_in_a_cell_is_shown_by_its_number(tmp_path):
    path = save(tmp_path / "log.csv", LOG.replace(",4,", ",\x9b4,", 1))
    assert_one_line(mcutrain.load_dataset, path, match=r'line 3, column "a": "\\u009b4"')


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (f"[[inputs]]\n{'x' * 5000} = 1", "not a valid --config file"),
        (f"model = 'som'\ngrid = [{10**400}]", "--grid must be a whole number"),
        (f"learning_rate = {10**400}", "--learning-rate must be a number"),
    ],
    ids=["long key", "huge size", "huge number"],
)
def test_a_damaged_config_is_refused(text, complaint, tmp_path):
    config = save(tmp_path / "options.toml", text)
    assert_one_line(mcutrain.train, "xor", config=config, match=complaint)


def test_half_a_character_in_an_edge_impulse_recording_is_refused(tmp_path):
    recording = edge_impulse("ab", readings(0, 12, 2), "\ud800")
    path = save(tmp_path / "a.json", json.dumps(recording))
    assert_one_line(mcutrain.load_dataset, path, match="is a damaged Edge Impulse recording")


def wav(samples):
    soundfile.write(content := io.BytesIO(), samples, 8000, "FLOAT", format="wav")
    return content.getvalue()


@pytest.mark.parametrize(
    "content",
    [b"\xff\xff\x10\0" + wav(np.ones(900))[4:], wav(np.full((900, 2), [np.inf, -np.inf]))],
    ids=["like MP3", "infinite"],
)
def test_a_damaged_wav_is_refused_and_no_library_prints(content, tmp_path, capfd):
    assert_one_line(open_sounds, Request(save(tmp_path / "a.wav", content)), match="is damaged")
    assert capfd.readouterr() == ("", "")


def test_a_short_sound_is_not_given_the_memory_of_the_longest(tmp_path):
    path = save(tmp_path / "a.wav", wav(np.zeros(900)))
    open_sounds(Request(path))
    assert peak_bytes(lambda: open_sounds(Request(path))) < 2**24


@pytest.mark.parametrize(("layers", "complaint"), [(1, "beyond 1e15"), (2, "overflows a float")])
def test_a_network_with_a_weight_near_the_largest_float_is_refused(layers, complaint, tmp_path):
    steps = [("MatMul", [[1e38, -1e38], [1.0, 2.0]]), ("Relu",)] * layers
    path = chain(tmp_path / "net.onnx", ["n", 2], *steps)
    rows = np.linspace(0.5, 1, 24).reshape(12, 2)
    assert_one_line(mcutrain.import_onnx, path, rows, task="classify", match=complaint)


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_an_idx_file_is_not_given_the_memory_that_its_header_claims(tmp_path):
    path = save(tmp_path / "images-idx3-ubyte", struct.pack(">4I", 0x0E03, 400_000, 32, 32))
    refuse = partial(assert_one_line, mcutrain.load_dataset, path, match="cut short")
    assert peak_bytes(refuse) < 2**24


def test_a_png_is_not_given_the_memory_that_a_chunk_claims(tmp_path):
    png = png_bytes(np.zeros((5, 6, 1)))
    at = png.index(b"IDAT")
    path = save(tmp_path / "a.png", png[: at - 4] + struct.pack(">I", 2**31 - 1) + png[at:])
    assert peak_bytes(lambda: read_picture(path)) < 2**24


def test_a_picture_of_millions_of_rows_is_refused_before_it_is_decoded(tmp_path):
    save(tmp_path / "a/1.pgm", b"P5 6 8000000 255 ")
    save(tmp_path / "b/1.pgm", b"P5 1 1 255 x")
    assert_one_line(mcutrain.load_dataset, tmp_path, match="over 65,535 a side")


def test_a_workbook_on_which_its_library_panics_is_refused(tmp_path, monkeypatch):
    def panic(_):
        raise type("PanicException", (BaseException,), {})("index out of range")

    monkeypatch.setattr("python_calamine.CalamineWorkbook", SimpleNamespace(from_filelike=panic))
    assert_one_line(mcutrain.load_dataset, save(tmp_path / "a.xls", b"x"), match="Save it again")


def test_a_signalling_nan_is_a_missing_reading(tmp_path):
    rows = readings(0, 12, 2).astype(np.float32)
    rows.view(np.uint32)[3, 0] = 0x7F80_0001
    np.save(tmp_path / "a.npy", rows)
    with warnings.catch_warnings(action="error"):
        assert np.isnan(mcutrain.load_dataset(tmp_path / "a.npy").readings).sum() == 1


def test_what_tells_no_size_is_held_to_the_limit_too(tmp_path, monkeypatch, cli):
    for module in ("tables.reading", "archives"):
        monkeypatch.setattr(f"mcutrain.data.{module}.MAX_FILE_BYTES", 5_000)
    np.savez_compressed(tmp_path / "a.npz", x=np.zeros((1000, 10)))
    for endless in (tmp_path / "a.npz", "/dev/zero"):
        assert_one_line(mcutrain.load_dataset, endless, match="over 5,000 bytes")
    assert "over 5,000 bytes" in cli("fill", "-", input=LOG * 99).stderr


@pytest.mark.parametrize("load", [mcutrain.load_dataset, load_series])
def test_numbers_near_the_largest_float_are_refused_with_no_warning_from_numpy(load, tmp_path):
    rows = "".join(f"{n % 7 + 0.5},{n * n % 5},{'ab'[n // 20]}\n" for n in range(40))
    path = save(tmp_path / "log.csv", f"u,v,y\n1e308,1,a\n-1.7e308,2,a\n{rows}")
    with warnings.catch_warnings(action="error"):
        assert_one_line(load, path, match='line 2, column "u": the number is too large')
        assert len(mcutrain.load_dataset(path, missing="1e308,-1.7e308")) == 42


def test_a_zips_member_is_not_given_the_memory_that_its_header_claims(tmp_path):
    content = bytearray(zipped({"log.csv": LOG}))
    struct.pack_into("<I", content, content.index(b"PK\1\2") + 20, 2**31 - 1)
    path = save(tmp_path / "a.zip", bytes(content))

    def load():
        with suppress(McutrainError):  # as it is where Python checks for overlapping members
            mcutrain.load_dataset(path)

    assert peak_bytes(load) < 2**25


def test_a_tflite_tensor_whose_size_overflows_is_refused(tmp_path):
    graph = Graph()
    source, weights = graph.input((1, 2)), graph.tensor((1, 1, 1, 2), 1.0, data=[[[[1, 2]]]])
    result = graph.add(
        "FULLY_CONNECTED", [source, weights, -1], graph.like(source), "FullyConnected"
    )
    shape, huge = struct.pack("<5i", 4, 1, 1, 1, 2), struct.pack("<5i", 4, *[2**30] * 4)
    content = graph.content(result)
    assert shape in content
    path = save(tmp_path / "net.tflite", content.replace(shape, huge))
    assert_one_line(mcutrain.import_tflite, path, match="is damaged")


def test_two_hexadecimal_readings_that_ran_together_are_no_reading():
    assert [field.is_number for field in fields_of("0x1F, 0x1F2E3D4C5B")] == [True, False]


def test_a_negative_number_that_ends_in_its_point_is_written_as_a_number():
    assert csv_text([["-2.", "-2.e3", "-2.+A1"]]) == "-2.,-2.e3,'-2.+A1\n"


def test_a_link_back_into_a_folder_repeats_no_rows(tmp_path):
    save(tmp_path / "log.csv", LOG)
    (tmp_path / "again").symlink_to(tmp_path)
    assert len(mcutrain.load_dataset(tmp_path)) == 8


def test_a_spreadsheets_error_among_numbers_is_a_missing_reading(tmp_path):
    path = save(tmp_path / "log.csv", LOG.replace(",4,", ",#DIV/0!,", 1))
    assert np.isnan(mcutrain.load_dataset(path).readings).sum() == 1


class Boasting:
    """A device that answers `identify` with an impossible number of outputs."""

    def __init__(self, outputs):
        self._outputs = outputs

    def feed(self, data):
        requests = filter(None, map(frames.decode, data.split(frames.DELIMITER)))
        identity = [1, 57005, 48879, 2, self._outputs, 1, 256, 1024, 64]
        return b"".join(frames.encode([0, tag, *identity]) for _, tag, *_ in requests)

    def reboot(self):
        pass


@pytest.mark.parametrize("outputs", [-(2**31), 2**31 - 1])
def test_a_device_that_describes_an_impossible_model_is_refused(outputs):
    assert_one_line(Link, Wire(Boasting(outputs)), match="impossible model")


def forged(model, place, value, path):
    document = container = json.loads(model.read_text())
    for key in place[:-1]:
        container = container[key]
    container[place[-1]] = value
    write_with_checksum(path, document)
    return path


@pytest.mark.parametrize(
    ("kind", "place", "value"),
    [
        ("forecast", ["horizon"], True),
        ("forecast", ["horizon"], 3),
        ("cnn", ["image"], [6, 6]),
        ("classes", ["extras", 0, "scale"], 10**400),
        ("classes", ["extras", 1, "scale"], 2),
        ("classes", ["schema", "sample_period"], 10**400),
    ],
    ids=["true horizon", "long horizon", "flat image", "huge scale", "scaled class", "period"],
)
def test_a_model_whose_parts_disagree_is_refused(kind, place, value, trained, tmp_path):
    path = forged(trained(kind), place, value, tmp_path / "forged.json")
    assert_one_line(mcutrain.load, path, match="is damaged")


@pytest.mark.parametrize(
    ("kind", "place", "value"),
    [
        ("classes", ["classes", 1], "\ud800"),
        ("rbf forecast", ["horizon"], 0),
        ("denoiser", ["gives_image"], False),
        ("som", ["training", "rows"], 63),
        ("pnn", ["scores"], {"accuracy": 1.0, "baseline": 0.5, "confusion": [[1]]}),
    ],
    ids=["lone surrogate", "no horizon", "no image", "other rows", "lone confusion"],
)
def test_an_odd_model_that_opens_ends_no_command_in_a_traceback(
    kind, place, value, trained, cli, tmp_path
):
    path, data = forged(trained(kind), place, value, tmp_path / "forged.json"), KINDS[kind].data
    assert cli("info", path).exit_code == 0
    for words in (
        ["simulate", path, data],
        ["evaluate", path, data],
        ["emit", path, "-o", tmp_path],
    ):
        assert "\n" not in cli(*words).stderr.strip().partition("Error: ")[2]
