"""Images as a `Dataset`, for training and for a model that exists."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.data.images.pictures import WHITE, Pixels, resized
from mcutrain.data.images.sources import Images, parts_of, read_images
from mcutrain.data.tables.cells import respelled
from mcutrain.data.tables.table import MAX_COLUMNS, check_size
from mcutrain.data.tables.targets import MAX_CLASSES
from mcutrain.errors import McutrainError, UsageError, counted, listed, quoted
from mcutrain.model.columns import Feature, Readings, numbered

Size = int | str | Sequence[int]
"""A side, "WIDTHxHEIGHT" or "WIDTHxHEIGHTxCHANNELS", or those numbers in a tuple."""

USUAL_SIDE = 32
_PIXEL_BITS = 16  # that a pixel keeps if it is not a whole number
_LEAST_WHITE = 33  # a range that ends below this is not one of bytes


def parse_size(size: Size) -> tuple[int, ...]:
    """(height, width), and the channels if they are given."""
    text = "x".join(map(str, size)) if isinstance(size, tuple | list) else str(size)
    found = re.fullmatch(r"([1-9]\d{0,4})(?:[x,]([1-9]\d{0,4})(?:[x,]([13]))?)?", text.lower())
    if not found:
        raise UsageError(f"--size must be like 16, 24x16 or 24x16x1 (grey), not {quoted(size)}.")
    width, height, channels = found.groups()
    return int(height or width), int(width), *([int(channels)] if channels else [])


def load_images(name: str, size: Size | None = None) -> Dataset:
    """The images at a path, with the test images that it sets aside.

    Without a `size` they take the commonest one, shrunk to at most `USUAL_SIDE` pixels a side.
    """
    wanted = () if size is None else parse_size(size)
    training, test = parts_of(Path(name))
    images = read_images(training, max(wanted, default=USUAL_SIDE))
    shape = _shape(images.stacks, wanted)
    check_size(name, sum(map(len, images.stacks)), math.prod(shape))
    readings = _readings(images.stacks, shape)
    pixel = Feature("", high=WHITE)
    if images.stacks[0].dtype == np.uint8:
        np.rint(readings, out=readings)
    else:
        pixel = Feature.of_numbers("", readings)
    classes = sorted(set(images.labels or ()), key=lambda label: (isinstance(label, str), label))
    if len(classes) > MAX_CLASSES:
        raise McutrainError(f"{name} has {len(classes):,} classes, over the {MAX_CLASSES:,} limit.")
    features = tuple(replace(pixel, name=number) for number in numbered(math.prod(shape)))
    notes = (_description(images, shape, bool(wanted)), *images.notes)
    dataset = Dataset(
        name, features, readings, "classify", ("label",), tuple(classes), image=shape, notes=notes
    )
    dataset = _labelled(replace(dataset, files=images.files), images)
    return replace(dataset, test=images_for(dataset, str(test))) if test else dataset


def images_for(like: Dataset, name: str, labelled: bool = True) -> Dataset:
    """The images at a path, or its test images, in the size, range and classes of `like`."""
    if not like.image:
        raise McutrainError(f"{name} holds images, and the model was trained on a table.")
    training, test = parts_of(Path(name))
    images = read_images(test or training, max(like.image[:2]))
    check_size(name, sum(map(len, images.stacks)), len(like.features))
    readings = _readings(images.stacks, like.image)
    if images.stacks[0].dtype == np.uint8 and (images.files or readings.max() >= _LEAST_WHITE):
        readings = from_bytes(like.features, readings)
    dataset = replace(
        like, name=name, readings=readings, answers=None, files=images.files, notes=images.notes
    )
    return _labelled(dataset, images) if labelled and like.classes else dataset


def black_and_white(features: Sequence[Feature]) -> tuple[float, float]:
    """The readings that stand for a picture's 0 and `WHITE`."""
    low, high = _ends(features)
    return (0, WHITE) if low >= 0 and _LEAST_WHITE <= high <= WHITE else (low, high)


def from_bytes(features: Sequence[Feature], pixels: Pixels) -> Readings:
    """A picture's pixels as readings of the features."""
    black, white = black_and_white(features)
    readings: Readings = pixels * np.float32((white - black) / WHITE) + np.float32(black)
    return readings if any(each.exponent for each in features) else np.rint(readings)


def with_size(dataset: Dataset, size: Size) -> Dataset:
    """Images resized, or a table whose columns are the pixels of images of that size."""
    wanted = parse_size(size)
    test = dataset.test and with_size(dataset.test, size)
    if not dataset.image:
        shape = (*wanted, max(len(dataset.features) // math.prod(wanted), 1))[:3]
        if math.prod(shape) != len(dataset.features) or shape[2] not in (1, 3):
            raise McutrainError(
                f"{dataset.name} has {len(dataset.features):,} input columns, "
                f"which are not the pixels of --size {size}."
            )
        return replace(dataset, image=shape, test=test)
    shape = (*wanted, dataset.image[2])[:3]
    check_size(dataset.name, len(dataset), math.prod(shape))
    return replace(_with_shape(dataset, shape), test=test)


def resized_like(dataset: Dataset, like: Dataset) -> Dataset:
    """The rows at the size of `like`, if both are images whose pixels have the same range."""
    if not (dataset.image and like.image):
        return dataset
    alike = black_and_white(dataset.features) == black_and_white(like.features)
    return _with_shape(dataset, like.image) if alike else dataset


def _with_shape(dataset: Dataset, shape: tuple[int, ...]) -> Dataset:
    if shape == dataset.image:
        return dataset
    pixel = with_even_pixels(dataset).features[0]
    readings = _readings([dataset.readings.reshape(-1, *dataset.image)], shape)
    return replace(
        dataset,
        features=tuple(replace(pixel, name=number) for number in numbered(math.prod(shape))),
        readings=readings if pixel.exponent else np.rint(readings),
        image=shape,
    )


def resized_array(images: Pixels, shape: tuple[int, ...]) -> Pixels:
    """An array of images as rows for `shape`. One that has as many values already is kept."""
    if math.prod(images.shape[1:]) == math.prod(shape) or images.dtype.kind not in "fiub":
        return images
    if images.shape == shape:
        return images[None]
    return _readings([images.reshape(*images.shape[:3], -1)], shape)


def with_even_pixels(dataset: Dataset) -> Dataset:
    """The images with one range and one exponent for all pixels."""
    low, high = _ends(dataset.features)
    if any(each.categories for each in dataset.features):
        raise McutrainError(f"{dataset.name} has a column of text, which cannot be a pixel.")
    whole = not any(each.exponent for each in dataset.features)
    exponent = 0 if whole else _PIXEL_BITS - math.frexp(max(-low, high))[1]
    features = tuple(Feature(each.name, exponent, low, high) for each in dataset.features)
    return replace(dataset, features=features)


def _ends(features: Sequence[Feature]) -> tuple[float, float]:
    return min(each.low for each in features), max(each.high for each in features)


def _shape(stacks: list[Pixels], wanted: tuple[int, ...]) -> tuple[int, ...]:
    channels = max(stack.shape[3] for stack in stacks)
    if wanted:
        shape = (*wanted, channels)[:3]
    else:
        sides = Counter(stack.shape[1:3] for stack in stacks).most_common(1)[0][0]
        shrink = min(USUAL_SIDE / max(sides), 1)
        shape = (*(max(round(side * shrink), 1) for side in sides), channels)
    if math.prod(shape) > MAX_COLUMNS:
        raise UsageError(f"an image may have {MAX_COLUMNS:,} values. Choose a smaller --size.")
    return shape


def _readings(stacks: list[Pixels], shape: tuple[int, ...]) -> Readings:
    rows = [resized(stack, shape).reshape(len(stack), -1) for stack in stacks]
    return rows[0] if len(rows) == 1 else np.concatenate(rows)


def _description(images: Images, shape: tuple[int, ...], asked: bool) -> str:
    count, kind = sum(map(len, images.stacks)), "grey" if shape[2] == 1 else "colour"
    text = f"{counted(count, 'image')} of {shape[1]} x {shape[0]} {kind} pixels"
    if all(stack.shape[1:3] == shape[:2] for stack in images.stacks):
        return f"{text}."
    return f"{text}, after resizing." + ("" if asked else " --size chooses another size.")


def _labelled(dataset: Dataset, images: Images) -> Dataset:
    """With answers, if the images have labels. Labels that are not among its classes join them."""
    if images.labels is None:
        return dataset
    distinct = dict.fromkeys(images.labels)
    met = dict(zip(distinct, respelled(distinct, dataset.classes), strict=True))
    classes = tuple(dict.fromkeys([*dataset.classes, *met.values()]))
    notes = dataset.notes
    if new := classes[len(dataset.classes) :]:
        if len(new) == len(met):
            raise McutrainError(
                f"{dataset.name}: {listed(new)} are not the model's classes, "
                f"{listed(dataset.classes)}."
            )
        notes = (*notes, f"Classes that the model never met, counted as errors: {listed(new)}.")
    codes = {label: classes.index(spelled) for label, spelled in met.items()}
    answers = np.array([codes[label] for label in images.labels], np.intp)
    return replace(dataset, classes=classes, answers=answers, notes=notes)
