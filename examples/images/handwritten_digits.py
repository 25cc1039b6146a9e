"""A 256-128-16-10 network reads digits of 16 x 16 pixels, and then a form's boxes one by one.

python -m examples.images.handwritten_digits
"""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import mcutrain
from examples.images.handwriting import digits


def train(rows, steps=1500):
    """With no filters the image family is a plain perceptron, which learns from moved copies."""
    options = {"model": "cnn", "filters": (), "hidden": (128, 16), "steps": steps}
    return mcutrain.train(rows.train, test=rows.test, **options)


def draw_form(images, gap=0):
    """Digits that are light on black, as dark ink in a row of boxes. None leaves a box empty."""
    width, height, margin = 64, 76, 24
    form = Image.new("L", (len(images) * (width + gap) + 2 * margin, height + 2 * margin), 235)
    rng = np.random.default_rng(0)
    for index, pixels in enumerate(images):
        left = margin + index * (width + gap)
        box = (left, margin, left + width, margin + height)
        ImageDraw.Draw(form).rectangle(box, outline=60, width=2)
        if pixels is not None:
            side = int(rng.integers(36, 50))
            ink = Image.fromarray(pixels.astype(np.uint8)).resize((side, side))
            form.paste(
                20, (left + int(rng.integers(6, 10)), margin + int(rng.integers(8, 20))), ink
            )
    return form


def one_of_each(rows, number):
    """The first test image of each digit of `number`."""
    images = rows.test.readings.reshape(-1, 16, 16)
    return [images[rows.test.answers == int(digit)][0] for digit in number]


def main():
    rows = digits(16)
    model = train(rows)
    print(f"Accuracy on {len(rows.test)} unseen digits: {model.scores['accuracy']:.1%}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "form.png")
        draw_form(one_of_each(rows, "3141592670")).save(path)
        print(f"A form with 3141592670 reads as {mcutrain.read(model, path).text}")


if __name__ == "__main__":
    main()
