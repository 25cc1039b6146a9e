"""The image examples, on the handwritten digits that scikit-learn ships, and reading forms."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

import mcutrain
from examples.images import denoising, handwritten_digits, modular_network
from examples.images.handwriting import digits
from examples.images.handwritten_digits import draw_form, one_of_each
from mcutrain.errors import McutrainError

NUMBER = "3141592670"


@pytest.fixture(scope="module")
def rows():
    return digits(16)


@pytest.fixture(scope="module")
def reader(rows):
    return handwritten_digits.train(rows)


def test_a_256_128_16_10_network_reads_96_percent_of_unseen_digits(reader):
    shapes = [layer.weights.shape for layer in reader.program.layers]
    assert shapes == [(128, 256), (16, 128), (10, 16)]
    assert reader.scores["accuracy"] >= 0.96


def photographed(form):
    """Askew, enlarged, dimmer toward one side, and grainy."""
    form = form.rotate(3, Image.Resampling.BICUBIC, expand=True, fillcolor=235)
    pixels = np.asarray(form.resize((3 * form.width, 3 * form.height)))
    grain = np.random.default_rng(0).normal(0, 4, pixels.shape)
    return Image.fromarray(
        np.uint8(pixels * np.linspace(0.55, 1, pixels.shape[1]) + grain.clip(-9, 9) + 9)
    )


@pytest.mark.parametrize("gap", [0, 30])
@pytest.mark.parametrize("spoil", [lambda form: form, ImageOps.invert, photographed])
def test_a_row_of_boxed_digits_is_read_in_order(reader, rows, tmp_path, gap, spoil):
    spoil(draw_form(one_of_each(rows, NUMBER), gap)).save(tmp_path / "form.jpg")
    assert mcutrain.read(reader, tmp_path / "form.jpg").text == NUMBER


def test_rows_of_any_length_are_found_on_a_page_with_their_empty_boxes(reader, rows, tmp_path, cli):
    four, two = one_of_each(rows, "42")
    page = Image.new("L", (500, 360), 235)
    page.paste(draw_form([four, None, two]), (0, 90))
    page.paste(draw_form([None, two, four, four, two]), (30, 220))
    ImageDraw.Draw(page).text((24, 30), "Order DO 800 of BOB", fill=20, font_size=28)
    ImageDraw.Draw(page).line((10, 75, 490, 75), fill=20, width=2)
    page.save(tmp_path / "form.png")
    result = cli("read", reader.save(tmp_path / "reader.json"), tmp_path / "form.png")
    assert result.stdout == "4_2\n_2442\n"


def test_two_boxes_are_not_read_as_one_when_the_side_between_is_broken(reader, rows, tmp_path):
    form = draw_form(one_of_each(rows, "1234"))
    form.paste(235, (85, 40, 92, 80))
    form.save(tmp_path / "form.png")
    with pytest.raises(McutrainError, match="row 1: the boxes differ in width"):
        mcutrain.read(reader, tmp_path / "form.png")


@pytest.mark.parametrize("spread", [0, 255])
def test_a_picture_without_boxes_is_refused(reader, tmp_path, spread):
    pixels = np.random.default_rng(0).integers(0, spread + 1, (60, 200), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "none.png")
    with pytest.raises(McutrainError, match="found no boxes"):
        mcutrain.read(reader, tmp_path / "none.png")


def test_nine_tiles_come_close_to_the_flat_network_with_far_fewer_weights():
    flat, modular = modular_network.flat_and_modular(steps=800)
    assert [layer.source.size for layer in modular.program.layers][:9] == [100] * 9
    assert modular.scores["accuracy"] >= max(flat.scores["accuracy"] - 0.02, 0.95)
    assert 5 * modular.program.weight_count < flat.program.weight_count


def test_cleaned_images_have_under_half_the_error_of_noisy_ones():
    model = denoising.train(steps=300)
    bounds = model.program.output.bounds
    assert (model.image, bounds.low.min(), bounds.high.max()) == ((20, 20, 1), 0, 15)
    assert model.scores["rmse"] < 0.5 * model.scores["noisy_rmse"]
