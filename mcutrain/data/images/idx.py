"""IDX files, the format of MNIST: two zero bytes, a type, a rank, big-endian sizes, the numbers."""

import gzip
import math
import re
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.tables.table import MAX_CELLS
from mcutrain.errors import McutrainError, counted
from mcutrain.files import read_at_most

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_NAME = re.compile(r"[-._]idx\d?([-._][a-z]+)?(\.gz)?$", re.IGNORECASE)


def is_idx(path: Path) -> bool:
    """Whether a file is named as an IDX file, such as `train-images-idx3-ubyte.gz`."""
    return bool(_NAME.search(path.name)) and path.is_file()


def read_idx(path: Path) -> NDArray[Any]:
    """The array in a file, which may be gzipped."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            magic = file.read(4)
            if len(magic) < 4 or any(magic[:2]) or magic[2] not in _TYPES or not magic[3]:
                raise McutrainError(f"{path} is not an IDX file, or is damaged. Fetch it again.")
            shape = np.frombuffer(file.read(4 * magic[3]), ">u4", magic[3]).tolist()
            if not 0 < math.prod(shape) <= MAX_CELLS:
                raise McutrainError(
                    f"{path} must hold from 1 to {MAX_CELLS:,} numbers. Save fewer images in it, "
                    "or if it is damaged, fetch it again."
                )
            kind = np.dtype(_TYPES[magic[2]])
            content = read_at_most(file, math.prod(shape) * kind.itemsize)
            return np.frombuffer(content, kind).reshape(shape)
    except McutrainError:
        raise
    except (ValueError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise McutrainError(f"{path} is damaged or cut short. Fetch it again.") from error
    except OSError as error:
        raise McutrainError(f"cannot read {path}: {error.strerror}.") from error


def read_labelled(path: Path) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """A file's images, and the labels in the file that has "labels" for its "images"."""
    images = read_idx(path)
    if images.ndim not in (3, 4):
        raise McutrainError(f"{path} does not hold images. Name the file of images.")
    if not np.isfinite(images).all():
        raise McutrainError(f"{path} has pixels that are not finite numbers. Replace them.")
    stem = _stem(path).replace("images", "labels")
    found = sorted(each for each in path.parent.iterdir() if _stem(each) == stem and is_idx(each))
    if not found or stem == _stem(path):
        return images, None
    labels = read_idx(found[0])
    if labels.shape != images.shape[:1] or labels.dtype.kind == "f":
        raise McutrainError(
            f"{found[0]} does not hold a label for each of {counted(len(images), 'image')}. "
            f"Put the labels that belong to {path.name} in its place."
        )
    return images, labels


def image_files(folder: Path) -> list[Path]:
    """The files of images in a folder. Of a file and its gzipped copy, only the first counts."""
    paths = sorted(filter(is_idx, folder.glob("[!.]*")), reverse=True)
    return sorted({_stem(path): path for path in paths if "images" in _stem(path)}.values())


def _stem(path: Path) -> str:
    return _NAME.sub("", path.name).lower()
