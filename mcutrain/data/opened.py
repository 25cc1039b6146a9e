"""What `open_source` gives: a source's content, before any column has a role."""

from dataclasses import dataclass
from typing import Any

from mcutrain.data.dataset import Dataset
from mcutrain.data.tables.table import Column, Table
from mcutrain.model.model import Label
from mcutrain.model.schema import Labels, Recording


@dataclass(frozen=True, eq=False)
class Request:
    """The `data` that a user named, its `answers` if they come apart, and what is known of it.

    With `series`, the items of a 3-D array are recordings and not images. `keep_text` asks for
    `Column.cells`. `image` and `classes` are those of the model that the data is read for, and
    `named_classes` are those that the user says to look for in the names of files. Sound is
    resampled to `rate`, and if `labelled` is cut at the labels of any track beside it.
    `classes_from` is what named the model's classes.
    """

    data: Any
    answers: Any = None
    series: bool = False
    keep_text: bool = False
    image: tuple[int, ...] = ()
    classes: tuple[Label, ...] = ()
    named_classes: tuple[str, ...] = ()
    rate: int | None = None
    labelled: bool = True
    classes_from: Labels = "none"


@dataclass(frozen=True, eq=False)
class Tabular:
    """Rows and columns. A series is one too: its recordings are the table's blocks.

    `answers` are the `y` of an `X`, or a `folder`'s labels, from where `labels` says. Those from
    names are no columns of the table, so they can never be inputs. `window` is the length of a
    source that is a series unless the user says otherwise. `arrays` is set for data that a program
    made, whose rows each have a `shape`. `test` is what the source sets aside. `doubt` lists
    the sets of classes that its names could mean, if there are several.
    """

    table: Table
    answers: tuple[Column, ...] = ()
    labels: Labels = "none"
    recording: Recording = "none"
    window: int | None = None
    arrays: bool = False
    folder: bool = False
    shape: tuple[int, ...] = ()
    test: "Tabular | None" = None
    doubt: str | None = None

    @property
    def image(self) -> tuple[int, ...]:
        """The (height, width, channels) of an array whose rows are images."""
        return (*self.shape, 1)[:3] if len(self.shape) in (2, 3) else ()

    @property
    def is_labelled_by_names(self) -> bool:
        """Whether the answers are only what the files or folders happen to be called."""
        return self.labels in ("file names", "folder names")


@dataclass(frozen=True)
class Pictures:
    """Image files. They are decoded later, once the size to reduce them to is known."""

    path: str


Opened = Tabular | Pictures | Dataset
