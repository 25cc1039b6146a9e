"""Using an image model on pictures: reading a form's boxes, and cleaning images."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mcutrain.data.images.boxes import read_boxes
from mcutrain.data.images.datasets import black_and_white, from_bytes
from mcutrain.data.images.framing import framed
from mcutrain.data.images.pictures import WHITE, png_bytes
from mcutrain.data.images.sources import holds_images
from mcutrain.data.matching import match
from mcutrain.errors import McutrainError, UsageError
from mcutrain.files import PathLike, refuse_overwriting, write_files
from mcutrain.model.model import Label
from mcutrain.model.modelfile import ModelLike, load
from mcutrain.model.records import (
    Framing,
)

EMPTY, UNSURE = "_", "?"


@dataclass(frozen=True)
class Form:
    """A label for each box, row by row and from the left: `EMPTY`, or `UNSURE` if rejected."""

    rows: tuple[tuple[Label, ...], ...]

    @property
    def text(self) -> str:
        """A line for each row. Labels of more than one character are parted by spaces."""
        words = [[str(label) for label in row] for row in self.rows]
        gap = " " if any(len(word) > 1 for row in words for word in row) else ""
        return "\n".join(gap.join(row) for row in words)


def read(model: ModelLike, picture: PathLike) -> Form:
    """Find the boxes in a picture, and classify what is written in each with the integer model."""
    model = load(model)
    if model.task != "classify" or not model.image:
        raise McutrainError("reading boxes needs a model that classifies images.")
    framing = model.training.framing or Framing()

    def label(ink: np.ndarray | None) -> Label:
        if ink is None:
            return EMPTY
        pixels = from_bytes(model.features, framed(ink, framing, model.image))
        answer: Label | None = model.predict(pixels.reshape(1, -1)).tolist()[0]
        return UNSURE if answer is None else answer

    return Form(tuple(tuple(map(label, row)) for row in read_boxes(Path(picture))))


def denoise(model: ModelLike, data: PathLike, output: PathLike) -> list[Path]:
    """Write what a denoiser makes of a picture as a PNG file, or of many into a folder.

    Pictures are resized to the model's size first.
    """
    loaded, source, target = load(model), Path(data), Path(output)
    if not loaded.gives_image:
        raise McutrainError("this model is not a denoiser. Train one with --model denoiser.")
    if not holds_images(str(source)):
        raise McutrainError(f"{source} is not a picture, a folder of pictures or an IDX file.")
    images = match(loaded, source, labelled=False)
    if images.files == (str(source),):
        if target.suffix.lower() != ".png":
            raise UsageError(f"the cleaned picture is a PNG file, so {target} must end in .png.")
        paths = [target]
    else:
        names = [Path(file).relative_to(source) for file in images.files]
        names = names or [Path(str(number)) for number in range(1, len(images) + 1)]
        paths = [target / name.with_suffix(".png") for name in names]
    _refuse_losses(paths, images.files, model)
    black, white = black_and_white(loaded.features)
    cleaned = (loaded.predict(images.readings) - black) * (WHITE / (white - black))
    pictures = map(png_bytes, cleaned.reshape(-1, *loaded.image))
    write_files(dict(zip(paths, pictures, strict=True)))
    return paths


def _refuse_losses(paths: list[Path], files: tuple[str, ...], model: ModelLike) -> None:
    if len(set(paths)) < len(paths):
        raise McutrainError("two pictures differ only in their suffix. Rename one of them.")
    inputs = {Path(file).resolve() for file in files}
    for path in paths:
        refuse_overwriting(path, model, *inputs & {path.resolve()}, *files[:1])
