"""How a model's data was read: the one result of reading, by which later files are read too."""

import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from mcutrain.program.operations.value import require

Role = Literal["input", "target", "clock", "group", "unused"]
Kind = Literal["number", "text", "time", "empty"]
Labels = Literal["none", "column", "file names", "folder names"]
"""Where a classifier's labels come from."""
Recording = Literal["none", "file", "block", "take", "array", "sound"]
"""What one recording is: nothing, a file, the rows between blank lines, an array's item, or a
clip of sound."""
Code = float | str
"""A cell that stands for a missing reading: a number, in sensor units, or a word."""


@dataclass(frozen=True)
class Field:
    """One column of the source. `reason` says why a column is neither an input nor a target.

    A forecast's targets are its inputs too.
    """

    name: str
    role: Role
    kind: Kind = "number"
    missing: tuple[Code, ...] = ()
    reason: str = ""

    def __post_init__(self) -> None:
        require(isinstance(self.name, str) and isinstance(self.reason, str), "names must be text.")
        require(self.role in get_args(Role), f"{self.role!r} is not a column's role.")
        require(self.kind in get_args(Kind), f"{self.kind!r} is not a column's type.")
        usable = all(isinstance(code, str) or math.isfinite(code) for code in self.missing)
        require(usable, "a code for a missing value must be finite.")


@dataclass(frozen=True)
class Schema:
    """`fields` has every column of the source, in its order. Data that is no table has none.

    Without a header the columns are not `named`, and go by number from 1. `sample_period` is the
    seconds between the readings of a series, if its source tells. Where the unit of its clock is
    not known, `clock_step` has the period in that unit.
    """

    fields: tuple[Field, ...] = ()
    named: bool = True
    labels: Labels = "none"
    recording: Recording = "none"
    sample_period: float | None = None
    clock_step: float | None = None

    def __post_init__(self) -> None:
        require(self.labels in get_args(Labels), f"{self.labels!r} is no source of labels.")
        require(self.recording in get_args(Recording), f"{self.recording!r} is no recording.")
        for period in (self.sample_period, self.clock_step):
            is_valid = period is None or 0 < period < sys.float_info.max
            require(is_valid, "the sample period must be positive.")

    @classmethod
    def from_json(cls, members: Mapping[str, Any]) -> "Schema":
        """The schema that `dataclasses.asdict` gave these members for."""
        fields = (Field(**each | {"missing": tuple(each["missing"])}) for each in members["fields"])
        return cls(**{**members, "fields": tuple(fields)})

    @property
    def sound_rate(self) -> int | None:
        """The samples a second, if the data is sound."""
        if self.recording != "sound" or self.sample_period is None:
            return None
        return round(1 / self.sample_period)

    def names(self, role: Role) -> tuple[str, ...]:
        """The columns that have a role."""
        return tuple(field.name for field in self.fields if field.role == role)
