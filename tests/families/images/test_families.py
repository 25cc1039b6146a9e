"""The image families, from pictures to a device. The pictures are bars drawn here."""

import json

import numpy as np
import pytest
from PIL import Image

import mcutrain
from mcutrain.errors import McutrainError
from mcutrain.program import simulator

NAMES = np.array(["lying", "standing"])


def bars(count=120, shape=(13, 15), seed=0):
    rng, images = np.random.default_rng(seed), np.zeros((count, *shape), np.uint8)
    for index, image in enumerate(images):
        view = image.swapaxes(0, 1) if index % 2 else image
        view[rng.integers(2, 9) :][:2, 2:-2] = 200
    return images + rng.integers(0, 40, images.shape, np.uint8), NAMES[np.arange(count) % 2]


def save_all(folder, images, names):
    for index, (pixels, name) in enumerate(zip(images, names, strict=True)):
        (folder / name).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / name / f"{index}.png")
    return folder


def test_a_folder_of_pictures_is_trained_on_simulated_scored_and_verified(cli, tmp_path):
    folder, model = save_all(tmp_path / "bars", *bars()), tmp_path / "bars.json"
    options = ("--model", "cnn", "--filters", "4,8", "--bits", "8,4,2", "--size", "12x10")
    trained = cli("train", folder, "-o", model, *options, "--steps", 200, "--json")
    assert json.loads(trained.stdout)["accuracy"] >= 0.95
    assert [layer["weight_bits"] for layer in mcutrain.info(model)["layers"]] == [8, 4, 2]
    fresh = save_all(tmp_path / "fresh", *bars(6, seed=1))
    assert json.loads(cli("evaluate", model, fresh, "--json").stdout)["accuracy"] == 1
    picture = fresh / "standing" / "1.png"
    assert cli("simulate", model, picture).stdout.split() == [
        "file,prediction",
        f"{picture},standing",
    ]
    checked = mcutrain.verify(model, board="pico", emulate=True, data=fresh, samples=10)
    assert checked
    assert checked.samples == 10


@pytest.mark.parametrize(("block", "bits"), [("residual", 8), ("separable", 8), ("separable", 4)])
def test_blocks_learn_and_verify_in_c_and_micropython(block, bits):
    options = {"filters": (4, 6), "block": block, "bits": bits, "steps": 120, "batch_size": 32}
    model = mcutrain.train(*bars(), model="cnn", **options)
    assert model.scores["accuracy"] >= 0.95
    steps = model.program.steps
    if block == "residual":
        assert sum(getattr(step, "kind", "") == "add" for step in steps) == 2
    else:
        assert [getattr(layer, "groups", 1) for layer in model.program.layers] == [1, 4, 1, 1]
    for format in ("c", "micropython-plain"):
        verdict = mcutrain.verify(model, board="pico", format=format, emulate=True, samples=3)
        assert verdict, verdict


@pytest.mark.parametrize("family", ["cnn", "tiled"])
@pytest.mark.parametrize(
    "spell", [lambda x: 255 - x, lambda x: x / 255 - 0.5], ids=["light", "float"]
)
def test_any_range_of_pixels_is_learnt_with_the_background_near_zero(family, spell):
    images, names = bars(shape=(13, 15, 3))
    model = mcutrain.train(spell(images), names, model=family, steps=150, batch_size=32)
    assert model.scores["accuracy"] >= 0.95
    scaled = simulator.trace([model.program.scaled], model.encode(spell(images)))[0]
    assert scaled.min() >= 0
    assert np.median(scaled) < 40


def test_a_quantity_is_learnt_from_where_the_ink_is():
    images = bars(400)[0][::2]
    heights = (images[:, :, 5] >= 200).argmax(axis=1) + 0.5
    scores = mcutrain.train(images, heights, model="cnn", filters=4, steps=300).scores
    assert scores["rmse"] < 0.2 * scores["baseline"]


@pytest.mark.parametrize("shape", [(1, 9), (2, 2), (7, 5), (23, 40)])
def test_the_default_layers_suit_any_image(shape):
    images = np.random.default_rng(0).integers(0, 2, (30, *shape))
    model = mcutrain.train(images, np.arange(30) % 3, model="cnn", steps=2)
    assert set(model.predict(images)) <= {0, 1, 2}


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"model": "cnn", "bits": (4, 2)}, "each of the 4 layers"),
        ({"model": "cnn", "pool": (2, 2)}, "--pool takes one value"),
        ({"model": "cnn", "filters": (512, 512)}, "the limits are"),
        ({"model": "tiled", "size": 4, "tiles": 5}, "too small for --tiles 5"),
    ],
)
def test_an_impossible_shape_is_refused(options, complaint):
    with pytest.raises(McutrainError, match=complaint):
        mcutrain.train(*bars(), **options)


def test_a_table_is_not_taken_for_images():
    with pytest.raises(McutrainError, match="does not hold images"):
        mcutrain.train("xor", model="cnn")


def test_a_denoiser_learns_from_pairs_of_files_and_never_overwrites_them(cli, tmp_path):
    clean = np.where(bars(60)[0] >= 200, np.uint8(30), np.uint8(230))
    noisy = np.where(np.random.default_rng(0).random(clean.shape) < 0.1, np.uint8(0), clean)
    folder, model = tmp_path / "pairs", tmp_path / "cleaner.json"
    save_all(folder, clean, ["clean"] * 60)
    save_all(folder, noisy, ["noisy"] * 60)
    cli("train", folder, "-o", model, "--model", "denoiser", "--steps", 250)
    scores = mcutrain.evaluate(model, folder)
    assert scores["rmse"] < 0.4 * scores["noisy_rmse"]

    cli("denoise", model, folder / "noisy", "-o", tmp_path / "out")
    cleaned = np.asarray(Image.open(tmp_path / "out" / "7.png"))
    assert np.array_equal(cleaned.ravel(), mcutrain.load(model).predict(noisy[7])[0])
    refused = cli("denoise", model, folder / "noisy", "-o", folder / "noisy")
    assert (refused.exit_code, "also an input" in refused.stderr) == (1, True)
    assert np.array_equal(Image.open(folder / "noisy" / "7.png"), noisy[7])
    (folder / "clean" / "7.png").unlink()
    with pytest.raises(McutrainError, match='"7" must be in both'):
        mcutrain.evaluate(model, folder)
