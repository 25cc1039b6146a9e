"""Every reader of a data file, on damaged input. MCUTRAIN_TRIALS sets how many each one gets."""

import gzip
import io
import json
import shutil
import struct
import zlib
from pathlib import Path

import cbor2
import numpy as np
import pytest
import soundfile
from PIL import Image

import mcutrain
from mcutrain.data.images.drawings import read_drawings
from mcutrain.data.matching import match
from mcutrain.data.opened import Request
from mcutrain.data.readers import open_sounds
from mcutrain.data.series.sources import load_series
from tests.data import exports
from tests.data.exports import lines, readings, save
from tests.data.test_formats import DOCUMENTS, phyphox, sensor_logger
from tests.data.test_images import idx_bytes
from tests.data.test_long_logs import LAYOUTS, STATES, as_history, long_log
from tests.robustness.damage import (
    assert_survives,
    damage_document,
    damaged_binary,
    damaged_bytes,
    with_damaged_member,
)

VALUES = readings(0, 12, 2)
LABELS = np.arange(12) % 2
ROWS = [[*row, "ab"[n % 2]] for n, row in enumerate(VALUES.tolist())]
RECORDING = exports.edge_impulse("ab", VALUES, 16)
JSON = [RECORDING, exports.thingspeak("ab", VALUES), *(it for it, _ in DOCUMENTS.values())]

TEXTS = {
    "tables.csv": [
        exports.hobo(VALUES),
        exports.toa5("ab", VALUES),
        lines(([3, "AB"[n % 2], *row] for n, row in enumerate(VALUES)), ending=";\n"),
        lines([f"20310506_07{n:02}00", f"0{n % 10}.00.00", *row] for n, row in enumerate(VALUES)),
        lines((["lux", "pwm"], *([f"{n * 170:,}".replace(",", "."), n] for n in range(12))), ";"),
        lines([["time", "a", "b", "y"], *([exports.stamp(n), *it] for n, it in enumerate(ROWS))]),
        'Log\r\n\r\n"Datum";"t";"p"\r\n'
        + "".join(f"1{n}.03.2026;{n},5;1.01{n},25\r\n" for n in range(9)),
        lines([["millis", "v"], *([n * 100, f"{n * n % 7}e-3"] for n in range(9))], "\t"),
        lines(([n % 3, n * 7 % 5, -n / 4] for n in range(9)), " "),
    ],
    "serial.txt": [
        "".join(f"Damp: {a}%  Bed heat: {b}Up: 0:0:7\n" for a, b in VALUES),
        "Ready\r\n" + "".join(f"12:01:02.345 -> aX:{a},aY:{b},label:{c}\r\n" for a, b, c in ROWS),
        "".join(f">temp:{a}\n>hum:{b}\n" for a, b in VALUES),
        "".join(f"Temp = {a} *C  Hum = {b}%\n" for a, b in VALUES),
        "".join(f"[12:01:02.345] ({a}, {b})\n" for a, b in VALUES),
    ],
    "long.csv": [exports.home_assistant(STATES), *(long_log(it, VALUES) for it in LAYOUTS)],
    "kiln.arff": [exports.arff("ab", VALUES, ["x, y", "z"] * 6) + "{0 3, 2 z}\n"],
    "log.jsonl": [
        lines([json.dumps({"t": n, "acc": {"x": a, "y": b}})] for n, (a, b) in enumerate(VALUES)),
        lines([json.dumps({"u": a, "v": b, "state": c})] for a, b, c in ROWS),
        lines([json.dumps({"at": exports.stamp(a), "v": [a, b]})] for a, b in VALUES),
    ],
}


def read(path, draw):
    """As rows to learn from, as a series, as rows for a model, or to fill its gaps."""
    chance = draw.random()
    if chance < 0.2:
        load_series(path)
    elif chance < 0.25 and path.suffix in (".csv", ".json"):
        mcutrain.fill(path)
    else:
        dataset = mcutrain.load_dataset(path)
        if chance < 0.35:
            match(dataset, path)


def assert_read_survives(path, originals, damage):
    assert_survives(lambda draw: read(save(path, damage(draw.choice(originals), draw)), draw))


@pytest.mark.parametrize("name", TEXTS)
def test_text(tmp_path, name):
    assert_read_survives(tmp_path / name, [it.encode() for it in TEXTS[name]], damaged_bytes)


def test_text_that_is_read_in_bulk(tmp_path, monkeypatch):
    """The fast way through a large file, on small ones."""
    monkeypatch.setattr("mcutrain.data.tables.delimited._BULK_CHARACTERS", 0)
    monkeypatch.setattr("mcutrain.data.tables.delimited._BULK_HEAD_LINES", 8)
    table = lines([["u", "v", "mode"], *ROWS, *ROWS])
    texts = [table, table.replace(",", ";").replace(".", ","), table.replace(",", " ")]
    assert_read_survives(tmp_path / "large.csv", [it.encode() for it in texts], damaged_bytes)


def test_json(tmp_path):
    def damage(text, draw):
        if draw.random() < 0.3:
            return damaged_bytes(text.encode(), draw)
        damage_document(document := json.loads(text), draw)
        return json.dumps(document)

    texts = [*map(json.dumps, [RECORDING, *JSON]), as_history(STATES)]
    assert_read_survives(tmp_path / "log.json", texts, damage)


def test_cbor(tmp_path):
    assert_read_survives(tmp_path / "wave.cbor", [cbor2.dumps(RECORDING)], damaged_binary)


def saved(write, *arguments, **options):
    write(content := io.BytesIO(), *arguments, **options)
    return content.getvalue()


def test_npz(tmp_path):
    split = {"x_train": VALUES, "y_train": LABELS, "x_test": VALUES, "y_test": LABELS}
    originals = [
        saved(np.savez, x=VALUES, y=LABELS),
        saved(np.savez, x=np.arange(72, dtype="u1").reshape(12, 3, 2), y=LABELS.astype("S1")),
        saved(np.savez_compressed, **split),
        saved(np.savez, a=VALUES[:, 0], b=VALUES[:, 1], label=LABELS.astype(str)),
        saved(np.savez, at=np.arange(12).astype("M8[s]"), a=VALUES[:, 0], b=VALUES[:, 1]),
    ]
    assert_read_survives(tmp_path / "set.npz", originals, with_damaged_member)


def test_npy(tmp_path):
    arrays = [VALUES, VALUES.astype(">f4"), np.asfortranarray(VALUES.astype("i2")), VALUES[:, 0]]
    assert_read_survives(tmp_path / "set.npy", [saved(np.save, it) for it in arrays], damaged_bytes)


def test_xlsx(tmp_path):
    rows = ([exports.START, *row] for row in ROWS)
    book = exports.workbook([["Pump 3"], ["at", "u", "v", "mode", None, "mean", 3], *rows])
    assert_read_survives(tmp_path / "book.xlsx", [book], with_damaged_member)


def test_ods(tmp_path):
    book = exports.open_document([["u", "v", "mode"], *ROWS])
    assert_read_survives(tmp_path / "book.ods", [book], with_damaged_member)


def test_xls(tmp_path):
    book = Path(__file__).with_name("pump.xls").read_bytes()  # 12 made-up rows, saved by xlwt
    assert_read_survives(tmp_path / "book.xls", [book], damaged_binary)


def test_zipped_exports(tmp_path):
    samples = {f"training/a.{n}.json": ("xy"[n % 2], "training") for n in range(3)}
    recordings = dict.fromkeys(samples, json.dumps(RECORDING))
    stretches = [{"startIndex": 0, "endIndex": 5, "label": "x"}]
    several = {"files": [{"path": "training/a.0.json", "label": {"labels": stretches}}]}
    originals = [
        exports.zipped(recordings | {"info.labels": exports.labels_file(samples)}),
        exports.zipped(recordings | {"info.labels": json.dumps(several)}),
        *(exports.zipped(app(readings(1, 12, 6))) for app in (phyphox, sensor_logger)),
    ]
    assert_read_survives(tmp_path / "export.zip", originals, with_damaged_member)


def test_folders_of_recordings(tmp_path):
    """Files are damaged, and so are their names."""
    text = lines([["ms", "u", "v"], *([10 * n, *it] for n, it in enumerate(VALUES[:8]))]).encode()
    layouts = [
        ["walk/1.csv", "walk/2.csv", "sit/1.csv"],
        ["walk_01.csv", "walk_02.csv", "sit_01.csv"],
        ["train/0.csv", "train/1.csv", "test/0.csv"],
    ]

    def trial(draw):
        shutil.rmtree(folder := tmp_path / "takes", ignore_errors=True)
        files = dict.fromkeys(draw.choice(layouts), text)
        name = draw.choice(list(files))
        if draw.random() < 0.3:
            parent, stem = Path(name).parent, damaged_bytes(Path(name).stem.encode(), draw)
            stem = stem[:60].translate(None, b"/\0").decode(errors="surrogateescape")
            files[f"{parent}/{stem}.csv"] = files.pop(name)
        else:
            files[name] = damaged_bytes(text, draw)
        for name, content in files.items():
            save(folder / name, content)
        read(folder, draw)

    assert_survives(trial)


def with_right_checksums(png):
    """A PNG file whose chunks pass their checks, as far as they can still be found."""
    content, at = bytearray(png), 8
    while at + 8 <= len(png) and (end := at + 8 + int.from_bytes(png[at : at + 4])) < len(png) - 3:
        struct.pack_into(">I", content, end, zlib.crc32(png[at + 4 : end]))
        at = end + 4
    return bytes(content)


def test_pictures(tmp_path):
    picture = Image.fromarray(np.arange(120, dtype="u1").reshape(5, 6, 4))
    (turned := Image.Exif())[0x0112] = 6
    originals = [
        *(saved(picture.convert(mode).save, "PNG") for mode in ("RGBA", "P", "1")),
        saved(picture.convert("L").convert("I;16").save, "PNG", exif=turned),
        saved(picture.convert("RGB").save, "JPEG", exif=turned, optimize=True),
        saved(picture.convert("L").save, "JPEG", progressive=True),
        *(saved(picture.convert(mode).save, it) for mode in ("RGB", "1") for it in ("BMP", "PPM")),
    ]
    save(tmp_path / "one/a.png", originals[0])

    def trial(draw):
        content = damaged_binary(draw.choice(originals), draw)
        is_mended = content.startswith(b"\x89PNG") and draw.random() < 0.8
        save(tmp_path / "two/b.png", with_right_checksums(content) if is_mended else content)
        mcutrain.load_dataset(tmp_path)

    assert_survives(trial)


def test_idx(tmp_path):
    pixels = np.arange(36).reshape(4, 3, 3)
    images = [idx_bytes(pixels.astype(kind), code) for kind, code in (("u1", 8), (">f4", 13))]
    labels = idx_bytes(np.uint8([0, 1, 0, 1]))

    def trial(draw):
        contents = [draw.choice(images), labels, gzip.compress(labels, mtime=0)]
        spoilt = draw.choice([0, 0, 1, 2])
        contents[spoilt] = damaged_binary(contents[spoilt], draw)
        packed = gzip.compress(contents[1], mtime=0) if spoilt == 1 else contents[2]
        save(tmp_path / "labels-idx1-ubyte.gz", packed)
        mcutrain.load_dataset(save(tmp_path / "images-idx3-ubyte", contents[0]))

    assert_survives(trial)


def test_drawings():
    texts = [b"#.#\n.#.\n\n###\n#  \n", b"# . #\r\n. # .\r\n", b"1 0 1 0 1 0\n"]

    def trial(draw):
        text = damaged_bytes(draw.choice(texts), draw).decode(errors="replace")
        pixels = read_drawings("drawing", text, (2, 3, 1))
        assert pixels is None or (pixels.shape[1] == 6 and len(pixels))

    assert_survives(trial)


_BITS_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def with_right_page_checksums(ogg):
    """Ogg's CRC is zlib's with its bits in the other order, and with no inversion."""
    start, *pages = ogg.split(b"OggS")
    for page in pages:
        blanked = b"OggS" + page[:18] + bytes(4) + page[22:]
        crc = zlib.crc32(blanked.translate(_BITS_REVERSED), 0xFFFF_FFFF) ^ 0xFFFF_FFFF
        start += blanked[:22] + crc.to_bytes(4).translate(_BITS_REVERSED) + blanked[26:]
    return start


@pytest.mark.parametrize(
    ("kind", "codings"),
    [
        ("wav", ["PCM_16", "PCM_24", "PCM_U8", "FLOAT", "ULAW", "IMA_ADPCM"]),
        ("flac", ["PCM_16", "PCM_24"]),
        ("ogg", ["VORBIS", "OPUS"]),
    ],
    ids=["wav", "flac", "ogg"],
)
def test_sounds(tmp_path, kind, codings):
    tone = np.sin(np.arange(400) / 3) / 2
    originals = [
        saved(soundfile.write, samples, 8000, coding, format=kind)
        for coding in codings
        for samples in (tone, tone.reshape(-1, 2))
    ]
    assert kind != "ogg" or with_right_page_checksums(originals[0]) == originals[0]

    def trial(draw):
        content = damaged_binary(draw.choice(originals), draw)
        content = with_right_page_checksums(content) if draw.random() < 0.8 else content
        path = save(tmp_path / f"word.{kind}", content)
        open_sounds(Request(path, rate=draw.choice([None, 8000, 8000, 16_000])))

    assert_survives(trial)
