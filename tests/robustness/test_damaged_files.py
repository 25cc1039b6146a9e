"""Every reader of a data file, on damaged input. MCUTRAIN_TRIALS sets how many each one gets."""

import io
import json
import zipfile

import cbor2
import numpy as np
import pytest

import mcutrain
from tests.data import exports
from tests.data.exports import lines, readings, save
from tests.data.test_formats import DOCUMENTS, phyphox, sensor_logger
from tests.data.test_long_logs import LAYOUTS, STATES, as_history, long_log
from tests.robustness.damage import assert_survives, damage_document, damaged_bytes

VALUES = readings(0, 12, 2)
RECORDING = exports.edge_impulse("ab", VALUES, 16)
JSON = [RECORDING, exports.thingspeak("ab", VALUES), *(it for it, _ in DOCUMENTS.values())]


def npz(save_arrays=np.savez, **arrays):
    content = io.BytesIO()
    save_arrays(content, **arrays)
    return content.getvalue()


LABELS = np.arange(12) % 2
ORIGINALS = {
    "loggers.csv": [
        exports.hobo(VALUES),
        exports.toa5("ab", VALUES),
        lines(([3, "AB"[n % 2], *row] for n, row in enumerate(VALUES)), ending=";\n"),
        lines([f"20310506_07{n:02}00", f"0{n % 10}.00.00", *row] for n, row in enumerate(VALUES)),
        lines((["lux", "pwm"], *([f"{n * 170:,}".replace(",", "."), n] for n in range(12))), ";"),
        "".join(f"Damp: {a}%  Bed heat: {b}Up: 0:0:7\n" for a, b in VALUES),
    ],
    "long.csv": [exports.home_assistant(STATES), *(long_log(it, VALUES) for it in LAYOUTS)],
    "kiln.arff": [exports.arff("ab", VALUES, ["x, y", "z"] * 6) + "{0 3, 2 z}\n"],
    "log.json": [*map(json.dumps, JSON), as_history(STATES), lines([['{"a": {"x": 1}}']] * 9)],
    "wave.cbor": [cbor2.dumps(RECORDING)],
    "set.npz": [
        npz(x=VALUES, y=LABELS),
        npz(np.savez_compressed, x_train=VALUES, y_train=LABELS, x_test=VALUES, y_test=LABELS),
        npz(a=VALUES[:, 0], b=VALUES[:, 1], label=LABELS.astype(str)),
    ],
}


def load(path, draw):
    if path.suffix in (".csv", ".json") and draw.random() < 0.1:
        mcutrain.fill(path)
    else:
        mcutrain.load_dataset(path)


def with_damaged_member(content, draw):
    """Damage to a zip's bytes seldom gets past its checksums."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = draw.choices(list(members), list(map(len, members.values())))[0]
    return exports.zipped(members | {name: damaged_bytes(members[name], draw)})


@pytest.mark.parametrize("name", ORIGINALS)
def test_damaged_bytes(tmp_path, name):
    originals = [it if isinstance(it, bytes) else it.encode() for it in ORIGINALS[name]]

    def trial(draw):
        zipped = name.endswith(".npz") and draw.random() < 0.6
        damage = with_damaged_member if zipped else damaged_bytes
        load(save(tmp_path / name, damage(draw.choice(originals), draw)), draw)

    assert_survives(trial)


def test_damaged_documents(tmp_path):
    def trial(draw):
        document = json.loads(json.dumps(draw.choice([RECORDING, *JSON])))
        damage_document(document, draw)
        load(save(tmp_path / "log.json", json.dumps(document)), draw)

    assert_survives(trial)


def test_damaged_exports(tmp_path):
    samples = {f"training/a.{n}.json": ("xy"[n % 2], "training") for n in range(4)}
    recordings = dict.fromkeys(samples, json.dumps(RECORDING))
    stretches = [{"startIndex": 0, "endIndex": 5, "label": "x"}]
    several = {"files": [{"path": "training/a.0.json", "label": {"labels": stretches}}]}
    originals = [
        exports.zipped(recordings | {"info.labels": exports.labels_file(samples)}),
        exports.zipped(recordings | {"info.labels": json.dumps(several)}),
        *(exports.zipped(app(readings(1, 12, 6))) for app in (phyphox, sensor_logger)),
    ]

    def trial(draw):
        damage = draw.choice([damaged_bytes, with_damaged_member, with_damaged_member])
        load(save(tmp_path / "export.zip", damage(draw.choice(originals), draw)), draw)

    assert_survives(trial)


def test_damaged_workbooks(tmp_path):
    pytest.importorskip("openpyxl")
    rows = ([exports.START, *row, "ab"[n % 2]] for n, row in enumerate(VALUES.tolist()))
    original = exports.workbook([["Pump 3"], ["at", "u", "v", "mode", None, "mean", 3], *rows])

    def trial(draw):
        damage = draw.choice([damaged_bytes, with_damaged_member, with_damaged_member])
        load(save(tmp_path / "book.xlsx", damage(original, draw)), draw)

    assert_survives(trial)
