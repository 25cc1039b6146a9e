"""`open_source`: the one place that knows which kinds of data there are.

To add a kind, add a `Reader` that gives one of the types in `Opened`.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mcutrain.data import archives, folders
from mcutrain.data.builtin import BUILT_IN, is_built_in
from mcutrain.data.bundles import is_bundle
from mcutrain.data.dataset import Dataset
from mcutrain.data.images.datasets import resized_array
from mcutrain.data.images.drawings import read_drawings
from mcutrain.data.images.sources import holds_images
from mcutrain.data.opened import Opened, Pictures, Request, Tabular
from mcutrain.data.series.builtin import built_in_series, is_built_in_series
from mcutrain.data.series.series import USUAL_WINDOW
from mcutrain.data.sound.clips import Clips
from mcutrain.data.sound.sources import clips_of_arrays, holds_sounds, read_sounds
from mcutrain.data.tables.arrays import answer_columns, has_names, table_of
from mcutrain.data.tables.reading import is_workbook, read_table, read_text, table_in
from mcutrain.errors import McutrainError, UsageError, counted


@dataclass(frozen=True)
class Reader:
    """`read` takes the paths that `accepts`. Only one that `finds_windows` tells of a series."""

    accepts: Callable[[str], bool]
    read: Callable[[str, Request], Opened]
    finds_windows: bool = False


def _read_built_in(name: str, request: Request) -> Dataset:
    return BUILT_IN[name]()


def _read_built_in_series(name: str, request: Request) -> Tabular:
    return Tabular(built_in_series(name), window=USUAL_WINDOW)


def _read_pictures(name: str, request: Request) -> Pictures:
    return Pictures(name)


def _read_archive(name: str, request: Request) -> Tabular:
    inputs, answers, test = archives.read_archive(name)
    found = _read_arrays(name, replace(request, data=inputs, answers=answers))
    if test is None:
        return found
    return replace(found, test=_read_arrays(name, replace(request, data=test[0], answers=test[1])))


def _read_file(name: str, request: Request) -> Tabular:
    if not request.image or is_workbook(name):
        return Tabular(read_table(name, keep_text=request.keep_text))
    text = read_text(name)
    drawings = read_drawings(name, text, request.image)
    if drawings is None:
        return Tabular(table_in(name, text))
    return _read_arrays(name, replace(request, data=drawings))


def _read_arrays(name: str, request: Request) -> Tabular:
    rows, answers = request.data, request.answers
    dimensions = 2 if has_names(rows) else getattr(rows, "ndim", 0)
    if request.series and dimensions == 3:
        return _read_recordings(name, rows, answers)
    if request.image and dimensions in (3, 4):
        rows = resized_array(rows, request.image)
    table = table_of(rows, name)
    shape = () if has_names(rows) else np.shape(rows)[1:]
    return Tabular(
        table,
        answers=() if answers is None else answer_columns(answers, len(table)),
        arrays=True,
        shape=shape,
    )


def _read_recordings(name: str, recordings: Any, answers: Any) -> Tabular:
    """An array of shape (recordings, readings, columns), with one answer for each recording."""
    count, length, width = recordings.shape
    table = table_of(recordings.reshape(count * length, width), name)
    if answers is not None and len(answers) != count:
        raise McutrainError(
            f"the data has {counted(count, 'recording')} but {counted(len(answers), 'answer')}."
        )
    return Tabular(
        replace(table, blocks=np.arange(count).repeat(length)),
        () if answers is None else answer_columns(np.repeat(answers, length, 0), len(table)),
        recording="array",
        window=length,
        arrays=True,
    )


READERS = (
    Reader(is_built_in, _read_built_in),
    Reader(is_built_in_series, _read_built_in_series, finds_windows=True),
    Reader(holds_sounds, read_sounds),
    Reader(holds_images, _read_pictures),
    Reader(archives.is_archive, _read_archive),
    Reader(is_bundle, folders.read_folder, finds_windows=True),
    Reader(lambda name: True, _read_file),
)
"""The first that accepts a path reads it."""


def open_source(request: Request) -> Opened:
    """The content of a file, a folder, a zip, a built-in set, an array or a data frame."""
    if isinstance(request.data, Opened):
        return request.data
    reader = _reader_for(request.data)
    if reader is None:
        return _read_arrays("the data", request)
    if request.answers is not None:
        raise UsageError("a file holds its own answers. Name their column with `target`.")
    return reader.read(os.fspath(request.data), request)


def open_sounds(request: Request) -> Clips:
    """The source, for a use that needs sound. Arrays are rows of samples."""
    if not isinstance(request.data, str | os.PathLike | Opened):
        return clips_of_arrays(request.data, request.answers, request.rate)
    opened = open_source(request)
    if not isinstance(opened, Clips):
        name = request.data if isinstance(request.data, str | os.PathLike) else "the data"
        raise McutrainError(
            f"{name} is no sound. Name a WAV, FLAC or Ogg file, or a folder of them."
        )
    return opened


def refuse_sounds(opened: Opened) -> None:
    """For a use that needs rows or images."""
    if isinstance(opened, Clips):
        raise McutrainError(f"{opened.name} is sound, which only --model sound learns and hears.")


def is_sound(data: Any) -> bool:
    """Whether a source is read as clips."""
    reader = _reader_for(data)
    return isinstance(data, Clips) or (reader is not None and reader.read is read_sounds)


def as_table(opened: Opened) -> Tabular:
    """The source, for a use that needs rows in time order."""
    refuse_sounds(opened)
    if not isinstance(opened, Tabular):
        name = opened.path if isinstance(opened, Pictures) else opened.name
        raise McutrainError(f"{name} is no series of readings. Name a log, or its recordings.")
    return opened


def may_be_series(data: Any) -> bool:
    """Whether only opening a source can tell if it is a series or a table."""
    reader = _reader_for(data)
    return reader is not None and reader.finds_windows


def _reader_for(data: Any) -> Reader | None:
    if not isinstance(data, str | os.PathLike):
        return None
    return next(reader for reader in READERS if reader.accepts(os.fspath(data)))
