"""Clips of sound: a data set whose rows differ in length."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.dataset import Dataset, Rows
from mcutrain.data.series.series import Series
from mcutrain.data.sound.tracks import Span
from mcutrain.errors import McutrainError
from mcutrain.model.columns import Feature
from mcutrain.model.model import Label
from mcutrain.model.schema import Labels, Schema

Samples = NDArray[np.int16]
FULL_SCALE = 2**15
SAMPLE = Feature("sample", 0, -FULL_SCALE, FULL_SCALE - 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Clips(Dataset):
    """Each row is one of `samples`, at the schema's rate. `readings` holds only a checksum of each,
    by which a split keeps copies together. `speakers` are what the files' names say of that.

    If the clips were cut from recordings by their labels, `tracks` has each of those whole, with
    the spans of its clips. Both are in the order of the rows.
    """

    samples: tuple[Samples, ...]
    speakers: tuple[str, ...] = ()
    tracks: tuple[tuple[Samples, list[Span]], ...] = ()

    @classmethod
    def of(
        cls,
        name: str,
        samples: Sequence[Samples],
        rate: int,
        labels: Sequence[Label] | None = None,
        source: Labels = "column",
    ) -> "Clips":
        """Clips with a label each, or with none."""
        classes = sorted(set(labels or ()), key=lambda label: (isinstance(label, str), label))
        codes = {label: code for code, label in enumerate(classes)}
        return cls(
            name=name,
            features=(SAMPLE,),
            readings=np.array([[zlib.crc32(each.tobytes())] for each in samples], np.float64),
            task="classify" if labels else "regress",
            targets=("label",),
            classes=tuple(classes),
            answers=np.array([codes[label] for label in labels], np.intp) if labels else None,
            schema=Schema(
                labels=source if labels else "none", recording="sound", sample_period=1 / rate
            ),
            samples=tuple(samples),
        )

    @property
    def rate(self) -> int:
        """Samples a second."""
        assert self.schema.sound_rate
        return self.schema.sound_rate

    def take(self, rows: Rows | NDArray[np.bool_] | slice) -> "Clips":
        """Some of the clips."""
        taken, places = super().take(rows), np.arange(len(self))[rows]
        assert isinstance(taken, Clips)
        return replace(
            taken,
            samples=tuple(self.samples[at] for at in places),
            speakers=tuple(self.speakers[at] for at in places) if self.speakers else (),
            tracks=(),
        )

    def in_pieces(self, lengths: Sequence[int]) -> "Clips":
        """Each clip cut into equal pieces of at least its entry in `lengths`, in time order."""
        counts = [max(len(it) // least, 1) for it, least in zip(self.samples, lengths, strict=True)]
        pieces = [
            it for pair in zip(self.samples, counts, strict=True) for it in np.array_split(*pair)
        ]
        cut, origins = Clips.of(self.name, pieces, self.rate), np.arange(len(self)).repeat(counts)
        return replace(self.take(origins), readings=cut.readings, samples=cut.samples)

    def as_series(self) -> Series:
        """A row for each sample, and a recording for each clip."""
        readings = np.concatenate(self.samples).astype(np.float32)[:, None]
        rows = np.arange(len(readings))
        return Series(
            name=self.name,
            features=self.features,
            readings=readings,
            task=self.task,
            recordings=np.arange(len(self)).repeat(list(map(len, self.samples))),
            rows=rows,
            numbers=rows + 1,
            source_rows=len(rows),
            schema=self.schema,
            notes=self.notes,
        )


def as_samples(values: Any) -> Samples:
    """Floats from -1 to 1, or whole numbers, as 16 bits. Louder floats are scaled down to fit."""
    values = np.asarray(values)
    is_numeric = values.dtype.kind in "iuf" and np.isfinite(values).all()
    if values.ndim != 1 or not len(values) or not is_numeric:
        raise McutrainError("a clip must be one row of samples, with none missing.")
    if values.dtype.kind == "f":
        values = np.rint(values * (FULL_SCALE / max(float(np.abs(values).max()), 1)))
    elif values.min() < SAMPLE.low or values.max() > SAMPLE.high:
        raise McutrainError("whole samples must have 16 bits. Give others as floats from -1 to 1.")
    samples: Samples = values.clip(SAMPLE.low, SAMPLE.high).astype(np.int16)
    return samples
