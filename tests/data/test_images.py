"""Folders of pictures and IDX files, as people really save them."""

import gzip
import struct
import sys

import numpy as np
import pytest
from PIL import Image

from mcutrain.data.images import pictures
from mcutrain.data.matching import match
from mcutrain.data.sources import load_dataset
from mcutrain.errors import McutrainError

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 10, 12), np.uint8)
LABELS = np.array([3, 7, 3, 7, 3, 7], np.uint8)


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def class_folders(folder, names=("cat", "dog")):
    for index, pixels in enumerate(PIXELS):
        save(folder / names[index // 3] / f"{4 * index}.png", pixels)
    return folder


def idx_bytes(array, code=8):
    return struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape) + array.tobytes()


def idx_pair(folder, stem="train", suffix="", rows=slice(None)):
    for name, array in (("labels-idx1", LABELS[rows]), ("images-idx3", PIXELS[rows])):
        path = folder / f"{stem}-{name}-ubyte{suffix}"
        path.write_bytes(gzip.compress(idx_bytes(array)) if suffix else idx_bytes(array))
    return path


def test_each_folder_is_a_class_and_clutter_is_passed_over(tmp_path):
    class_folders(tmp_path)
    for clutter in ("cat/._0.png", "__MACOSX/cat/0.png", "dog/Thumbs.db", "labels.csv"):
        (tmp_path / clutter).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / clutter).write_text("no picture")
    save(tmp_path / "preview.png", PIXELS[0])
    save(tmp_path / "dog" / "a.gif", PIXELS[0])
    dataset = load_dataset(tmp_path)
    assert (dataset.classes, dataset.image) == (("cat", "dog"), (10, 12, 1))
    assert dataset.answers.tolist() == [0, 0, 0, 1, 1, 1]
    assert np.array_equal(dataset.readings, PIXELS.reshape(6, -1))
    assert all(name in " ".join(dataset.notes) for name in ("preview.png", "a.gif"))


def test_plots_beside_tables_do_not_make_a_folder_one_of_images(tmp_path):
    for name in ("up", "down"):
        (tmp_path / f"{name}.csv").write_text("x,y\n1,2\n3,5\n")
    for index, pixels in enumerate(PIXELS):
        save(tmp_path / f"plot{index}.png", pixels)
    assert not load_dataset(tmp_path).image


def test_folders_named_train_and_test_are_a_split_but_train_alone_is_a_class(tmp_path):
    class_folders(tmp_path / "set" / "Train", ("10", "9"))
    save(tmp_path / "set" / "Test" / "10" / "a.JPG", PIXELS[0], format="JPEG")
    dataset = load_dataset(tmp_path / "set")
    assert (dataset.classes, len(dataset), dataset.test.answers.tolist()) == ((9, 10), 6, [1])
    vehicles = class_folders(tmp_path / "vehicles", ("bus", "train"))
    assert load_dataset(vehicles).classes == ("bus", "train")


def turned():
    picture, exif = Image.fromarray(np.rot90(PIXELS[0])), Image.Exif()
    exif[0x0112] = 6
    return picture, {"exif": exif}


SPELLINGS = {
    "RGB": lambda: (Image.fromarray(PIXELS[0]).convert("RGB"), {}),
    "opaque RGBA": lambda: (Image.fromarray(PIXELS[0]).convert("RGBA"), {}),
    "palette": lambda: (Image.fromarray(PIXELS[0]).convert("P"), {}),
    "16 bits": lambda: (PIXELS[0].astype(np.uint16) * 257, {}),
    "black ink on nothing": lambda: (np.dstack([0 * PIXELS[0], 255 - PIXELS[0]]), {}),
    "white ink on nothing": lambda: (np.dstack([PIXELS[0] | 255, PIXELS[0]]), {}),
    "turned by its camera": turned,
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_picture_has_the_same_pixels_however_it_was_saved(tmp_path, spelling):
    picture, options = SPELLINGS[spelling]()
    pixels = pictures.read_picture(save(tmp_path / "a.png", picture, **options))
    assert np.array_equal(pixels, PIXELS[0][..., None])


@pytest.mark.parametrize("size", [(5, 4), (12, 3), (30, 17)])
def test_resizing_agrees_with_pillow(size):
    expected = Image.fromarray(np.float32(PIXELS[0])).resize(size, Image.Resampling.BILINEAR)
    found = pictures.resized(PIXELS[:1, :, :, None], (*size[::-1], 1))
    assert found[0, :, :, 0] == pytest.approx(np.asarray(expected), abs=0.01)


def test_photographs_shrink_and_keep_their_colour_unless_a_size_says_otherwise(tmp_path):
    for name, size in (("red/a", (640, 480)), ("red/b", (50, 90)), ("blue/a", (640, 480))):
        save(tmp_path / f"{name}.jpeg", Image.new("RGB", size, name.split("/")[0]))
    dataset = load_dataset(tmp_path)
    assert dataset.image == (24, 32, 3)
    assert dataset.readings[1, :3] == pytest.approx([255, 0, 0], abs=2)
    grey = load_dataset(tmp_path, size="6x4x1")
    assert grey.image == (4, 6, 1)
    assert grey.readings[:, 0] == pytest.approx([29, 76, 76], abs=2)


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_idx_images_find_their_labels_and_a_folder_its_test_images(tmp_path, suffix):
    dataset = load_dataset(idx_pair(tmp_path, suffix=suffix))
    assert (dataset.classes, dataset.answers.tolist()) == ((3, 7), [0, 1, 0, 1, 0, 1])
    assert np.array_equal(dataset.readings, PIXELS.reshape(6, -1))
    idx_pair(tmp_path, "t10k", suffix, slice(1, 2))
    assert load_dataset(tmp_path, size=5).test.answers.tolist() == [1]
    assert len(match(dataset, tmp_path)) == 1


def test_pictures_are_brought_to_the_size_and_range_that_a_model_learnt(tmp_path):
    like = load_dataset(np.rint(PIXELS / 255 * 16), answers=LABELS)
    rows = match(like, save(tmp_path / "white.png", Image.new("RGB", (40, 40), "white")))
    assert rows.readings.tolist() == [[16] * 120]


def test_a_size_says_that_the_columns_of_a_table_are_pixels():
    table = PIXELS.reshape(6, -1)
    assert load_dataset(table, answers=LABELS, size="12x10").image == (10, 12, 1)
    with pytest.raises(McutrainError, match="120 input columns"):
        load_dataset(table, answers=LABELS, size=9)
    with pytest.raises(McutrainError, match="--size must be like"):
        load_dataset(table, answers=LABELS, size="0x3")


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("train-images-idx3-ubyte", idx_bytes(PIXELS)[:-1], "cut short"),
        ("train-images-idx3-ubyte", idx_bytes(PIXELS)[:9], "cut short"),
        ("train-images-idx3-ubyte", b"<html>", "not an IDX file"),
        ("train-images-idx3-ubyte", struct.pack(">HBB3I", 0, 8, 3, *[2**31] * 3), "from 1 to"),
        ("train-labels-idx1-ubyte", idx_bytes(LABELS[:5]), "a label for each of 6"),
    ],
)
def test_a_bad_idx_file_is_named(tmp_path, name, content, complaint):
    idx_pair(tmp_path)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(McutrainError, match=f"{name}.*{complaint}"):
        load_dataset(tmp_path)


def test_bad_pictures_are_named(tmp_path, monkeypatch):
    path = class_folders(tmp_path) / "dog" / "12.png"
    with pytest.raises(McutrainError, match="no classes"):
        load_dataset(tmp_path / "cat")
    path.write_bytes(path.read_bytes()[:80])
    with pytest.raises(McutrainError, match=r"12\.png: it is damaged"):
        load_dataset(tmp_path)
    monkeypatch.setattr(pictures, "MAX_PIXELS", 100)
    with pytest.raises(McutrainError, match="over 100 pixels"):
        load_dataset(tmp_path)


def test_only_pictures_need_pillow(tmp_path, monkeypatch):
    folder = class_folders(tmp_path / "pictures")
    monkeypatch.setitem(sys.modules, "PIL", None)
    assert load_dataset(idx_pair(tmp_path), size=4).image == (4, 4, 1)
    with pytest.raises(McutrainError, match=r"pip install.*\[images\]"):
        load_dataset(folder)
