"""Picture files, read, resized and written by Pillow. Pixels are (height, width, channels)."""

import io
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.errors import McutrainError, needs_extra
from mcutrain.files import read_file

if TYPE_CHECKING:
    from PIL.Image import Image

Pixels = NDArray[Any]

WHITE = 255
MAX_PIXELS = 64_000_000
MAX_SIDE = 65_535  # as in JPEG. Memory goes by the rows too, and resizing by the longer side.
SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm")
_FORMATS = ("PNG", "JPEG", "BMP", "PPM")
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601, as in Pillow
_DRAFT_MARGIN = 2  # times the side that is needed


def is_picture(path: Path) -> bool:
    """Whether a file is named as a picture."""
    return path.suffix.lower() in SUFFIXES


def read_picture(path: Path, side: int | None = None) -> Pixels:
    """Bytes, the right way up, with three channels only if there is colour.

    What is transparent becomes white, or black behind light ink. Given the longest `side` that is
    needed, a much larger picture is reduced as it is read.
    """
    with needs_extra("images"):
        from PIL import Image, ImageOps

    too_large = McutrainError(
        f"{path} has over {MAX_PIXELS:,} pixels, or over {MAX_SIDE:,} a side, the limit. Shrink it."
    )
    # From a file, Pillow would set aside as many bytes as a damaged length asks for.
    content = io.BytesIO(read_file(path))
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(content, "r", _FORMATS) as file:
            if file.width * file.height > MAX_PIXELS or max(file.size) > MAX_SIDE:
                raise too_large
            if side:
                file.draft(None, (side * _DRAFT_MARGIN,) * 2)
            ImageOps.exif_transpose(file, in_place=True)
            picture = _opaque(file)
    except McutrainError:
        raise
    except Image.DecompressionBombError as error:
        raise too_large from error
    except (OSError, ValueError, SyntaxError) as error:
        raise McutrainError(
            f"cannot read {path}: it is damaged, or is not a PNG or JPEG file. "
            "Save it again, or remove it."
        ) from error
    if side and (factor := min(picture.size) // (side * _DRAFT_MARGIN)) > 1:
        picture = picture.reduce(factor)
    pixels = np.atleast_3d(np.asarray(picture))
    return pixels if (pixels != pixels[..., :1]).any() else pixels[..., :1]


def _opaque(picture: "Image") -> "Image":
    from PIL import Image

    if picture.mode.startswith("I"):  # 16 bits, which Pillow would clip
        return Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    if not picture.has_transparency_data:
        return picture.convert("L" if picture.mode in ("1", "L") else "RGB")
    picture = picture if picture.mode == "RGBA" else picture.convert("RGBA")
    ink = np.reshape(picture.histogram(picture.getchannel("A")), (4, WHITE + 1))
    light = not ink[:3, : WHITE // 2 + 1].any()
    paper = Image.new("RGB", picture.size, "black" if light else "white")
    paper.paste(picture, mask=picture)
    return paper


def resized(images: Pixels, shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Images of one size, (count, height, width, channels), stretched to `shape`.

    A new pixel is a mean of old ones, weighted by a triangle that widens as the image shrinks.
    Colour becomes grey or the reverse, as needed.
    """
    if images.shape[3] not in (1, shape[2]) and (images.shape[3], shape[2]) != (3, 1):
        raise McutrainError(f"images of {images.shape[3]} channels cannot be given {shape[2]}.")
    pixels = images.astype(np.float32)
    if images.shape[3] > shape[2]:
        pixels = pixels @ _LUMA[:, None]
    if images.shape[1:3] != shape[:2]:
        down, across = (_triangles(images.shape[axis + 1], shape[axis]) for axis in (0, 1))
        pixels = np.moveaxis(down @ np.moveaxis(pixels, 3, 1) @ across.T, 1, 3)
    return pixels if pixels.shape[3] == shape[2] else pixels.repeat(shape[2], axis=3)


def _triangles(old: int, new: int) -> NDArray[np.float32]:
    """Pillow's bilinear filter as a matrix, which resizes thousands of images in one product."""
    distances = np.arange(old) + 0.5 - (np.arange(new)[:, None] + 0.5) * old / new
    weights = np.maximum(1 - np.abs(distances) / max(old / new, 1), 0)
    shares: NDArray[np.float32] = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    return shares


def png_bytes(pixels: Pixels) -> bytes:
    """A PNG file of pixels from 0 to `WHITE`."""
    with needs_extra("images"):
        from PIL import Image

    grid = np.rint(pixels).clip(0, WHITE).astype(np.uint8)
    file = io.BytesIO()
    Image.fromarray(grid[..., 0] if grid.shape[2] == 1 else grid).save(file, "PNG")
    return file.getvalue()
