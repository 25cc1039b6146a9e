"""How the ink sits in a set of images, so that new ink can be presented in the same way."""

from dataclasses import replace

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.data.images.datasets import black_and_white
from mcutrain.data.images.pictures import WHITE, Pixels, resized
from mcutrain.model.model import Model
from mcutrain.model.records import Framing

INK = 0.25
"""The share of full contrast from which a pixel counts as ink."""

_SAMPLES = 500
_WORKING_SIDE = 64  # ink is placed at least this finely, and then shrunk


def framing_of(dataset: Dataset) -> Framing:
    """The usual framing of the images."""
    black, white = black_and_white(dataset.features)
    some = np.nan_to_num(dataset.readings[:: len(dataset) // _SAMPLES + 1], nan=black)
    grey = (some.reshape(-1, *dataset.image).mean(axis=3) - black) / ((white - black) or 1)
    light = bool(grey.mean() > 0.5 and np.median(grey[:, :, [0, -1]]) > 0.5)
    ink = 1 - grey if light else grey
    marked = ink > ink.min() + INK * np.ptp(ink)
    fills = [_extent(marked.any(axis=axis)) for axis in (1, 2)]
    return Framing(light=light, fill=round(float(np.median(np.maximum(*fills))), 3))


def framed(ink: Pixels, framing: Framing, shape: tuple[int, ...]) -> Pixels:
    """A picture of `shape` around tightly cropped `ink`, which runs from 0 to 1.

    The ink keeps its proportions, and its centre of mass is as near the middle as it can be.
    """
    zoom = -(-_WORKING_SIDE // max(shape[:2]))
    room, sides = np.array(shape[:2]) * zoom, np.array(ink.shape)
    sides = np.rint(sides * framing.fill * (room / sides).min()).astype(int).clip(1, room)
    ink = resized(ink[None, :, :, None], (*sides, 1))[0, :, :, 0]
    centre = (np.indices(ink.shape) + 0.5).reshape(2, -1) @ ink.ravel() / ink.sum()
    before = np.rint(room / 2 - centre).astype(int).clip(0, room - sides)
    placed = np.pad(ink, np.column_stack([before, room - sides - before]))
    picture = resized(placed[None, :, :, None], shape)[0]
    picture /= picture.max()
    return np.asarray(WHITE * (1 - picture if framing.light else picture))


def noting_reversed_ink(images: Dataset, model: Model) -> Dataset:
    """Grey images, with a note if they look like negatives of those that the model learnt from."""
    framing = model.training.framing
    if images.image[2] > 1 or framing is None or framing.light == framing_of(images).light:
        return images
    given, learnt = ("dark", "light") if framing.light else ("light", "dark")
    note = f"The background is {given} here, and was {learnt} in training. Should it be inverted?"
    return replace(images, notes=(*images.notes, note))


def _extent(marked: Pixels) -> Pixels:
    """For each row, the share of it from its first mark to its last."""
    margins = marked.argmax(axis=1) + marked[:, ::-1].argmax(axis=1)
    return np.asarray(1 - margins / marked.shape[1])
