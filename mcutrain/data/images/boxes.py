"""Finding the boxes of a printed form in a picture, and the ink in each."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from mcutrain.data.images.framing import INK
from mcutrain.data.images.pictures import WHITE, Pixels, read_picture, resized
from mcutrain.errors import McutrainError

_LONGEST_SIDE = 1600
_STEEPEST_DEGREES = 8
_LIGHTING_BLOCKS = 4  # along the shorter side
_LEAST_CONTRAST = 0.1
_RULE = 0.8  # of the longest line's ink
_WALL = 0.92  # of a box's side
_SMALLEST_BOX = 8  # pixels
_LOWEST_ROW = 0.6  # of the tallest; the loops of printed letters are lower
_NARROWEST_BOX = 0.3  # of its height
_UNEVEN = 1.6  # the widest box of a row over the narrowest
_SMALLEST_MARK = 0.15  # of its box's height


def read_boxes(path: Path) -> list[list[Pixels | None]]:
    """For each row of boxes, from the left, each box's ink: cropped, from 0 to 1, or None.

    Boxes are closed rectangles, which may share their sides or stand apart.
    """
    ink = _levelled(_ink(read_picture(path, _LONGEST_SIDE // 2)))
    # Lines are thickened, so that a slight slant does not break them.
    lines = ink > INK
    lines[1:] |= lines[:-1].copy()
    lines[:, 1:] |= lines[:, :-1].copy()
    rows = sorted(_rows(ink, lines), key=lambda row: row[0])
    if not rows:
        raise McutrainError(
            f"found no boxes in {path}. Crop it to the row, with a closed frame around each box."
        )
    tallest = max(height for _, height, _ in rows)
    kept = [boxes for _, height, boxes in rows if height >= _LOWEST_ROW * tallest]
    for number, boxes in enumerate(kept, 1):
        widths = [box.shape[1] for box in boxes]
        if max(widths) > _UNEVEN * min(widths):
            raise McutrainError(
                f"{path}, row {number}: the boxes differ in width, so a side may be broken or "
                "crossed by ink."
            )
    return [[_mark(box) for box in boxes] for boxes in kept]


def _rows(ink: Pixels, lines: Pixels) -> Iterator[tuple[int, int, list[Pixels]]]:
    """Each row's top, height and boxes. Long rules are tried first, then set aside."""
    lengths = lines.sum(axis=1)
    while lengths.max() >= _SMALLEST_BOX:
        rules = _runs(lengths >= _RULE * lengths.max())
        for top, bottom in pairwise(rules):
            if lengths[top.stop : bottom.start].all() and (boxes := _row(ink, lines, top, bottom)):
                yield top.stop, bottom.start - top.stop, boxes
                lengths[top.stop : bottom.start] = 0
        for rule in rules:
            lengths[rule] = 0


def _ink(picture: Pixels) -> Pixels:
    """Each pixel's contrast with the paper around it, from 0 to 1. Ink may be dark or light."""
    from PIL import Image

    grey = np.asarray(picture.mean(axis=2, dtype=np.float32) / WHITE)
    if (shrink := _LONGEST_SIDE / max(grey.shape)) < 1:
        sides = np.ceil(np.array(grey.shape) * shrink).astype(int)
        grey = resized(grey[None, :, :, None], (*sides, 1))[0, :, :, 0]
    block = max(min(grey.shape) // _LIGHTING_BLOCKS, 1)
    down, across = (side // block for side in grey.shape)
    blocks = grey[: down * block, : across * block].reshape(down, block, across, block)
    if 2 * np.median(grey) < np.quantile(grey, (0.002, 0.998)).sum():
        grey, blocks = 1 - grey, 1 - blocks
    coarse = np.quantile(blocks, 0.9, axis=(1, 3)).astype(np.float32)
    paper = np.asarray(Image.fromarray(coarse).resize(grey.shape[::-1], Image.Resampling.BILINEAR))
    contrast = 1 - grey / np.maximum(paper, _LEAST_CONTRAST)
    contrast -= np.median(contrast)
    ink: Pixels = (contrast / max(np.quantile(contrast, 0.998), _LEAST_CONTRAST)).clip(0, 1)
    return ink


def _levelled(ink: Pixels) -> Pixels:
    """Turned so that the ink gathers in the fewest lines, as it does when the rules are level."""
    from PIL import Image

    down, across = np.nonzero(ink > INK)
    if not len(down):
        return ink
    rise = round(ink.shape[1] * np.tan(np.radians(_STEEPEST_DEGREES)))

    def gathering(pixels: int) -> int:
        heights = np.rint(down - across * (pixels / ink.shape[1])).astype(np.intp)
        return int(np.square(np.bincount(heights + rise)).sum())

    best = max(sorted(range(-rise, rise + 1), key=abs), key=gathering)
    degrees = np.degrees(np.arctan(best / ink.shape[1]))
    picture = Image.fromarray(ink.astype(np.float32))
    return np.asarray(picture.rotate(degrees, Image.Resampling.BILINEAR, expand=True))


def _runs(flags: Pixels) -> list[slice]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return [slice(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]


def _row(ink: Pixels, lines: Pixels, top: slice, bottom: slice) -> list[Pixels]:
    band, height = slice(top.stop, bottom.start), bottom.start - top.stop
    if height < _SMALLEST_BOX:
        return []
    roofed = lines[top].max(axis=0) & lines[bottom].max(axis=0)
    walls = _runs(lines[band].mean(axis=0) >= _WALL)
    spans = (slice(left.stop, right.start) for left, right in pairwise(walls))
    return [
        ink[band, span]
        for span in spans
        if span.stop - span.start >= _NARROWEST_BOX * height and roofed[span].mean() >= _WALL
    ]


def _mark(box: Pixels) -> Pixels | None:
    """The ink in a box, without the blur of the frame or specks that lie apart from it."""
    margin = len(box) // 25 + 1
    box = box[margin:-margin, margin:-margin]
    if not (box > INK).any():
        return None
    mark = box[_stretch(box, 1), _stretch(box, 0)]
    if max(mark.shape) < _SMALLEST_MARK * len(box):
        return None
    return np.where(mark > INK / 2, mark / mark.max(), 0)


def _stretch(box: Pixels, axis: int) -> slice:
    """From the first to the last run of lines that holds a fair share of the ink."""
    amounts = (box > INK).sum(axis=axis)
    runs = _runs(amounts > 0)
    most = max(amounts[run].sum() for run in runs)
    kept = [run for run in runs if 10 * amounts[run].sum() >= most]
    return slice(kept[0].start, kept[-1].stop)
