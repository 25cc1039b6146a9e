"""What the names of sound files say: the class, and who spoke."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from mcutrain.data.naming import MANNERS, Naming, name_classes, spelled_classes
from mcutrain.data.tables.cells import label_key
from mcutrain.errors import McutrainError, listed
from mcutrain.model.model import Label
from mcutrain.model.schema import Labels

_SEPARATOR = re.compile(r"[_. -]+")
_DATE = re.compile(r"(?<!\d)(19|20)\d\d[_. -]?[01]\d[_. -]?[0-3]\d")
_TAKE = re.compile(
    r"(?P<first>[^_. -]+)[_. -](?P<second>[^_. -]+)[_. -]\d+( ?\(\d+\)|[ -]+copy)?", re.IGNORECASE
)


def classes_of(
    paths: Sequence[PurePosixPath],
    root: str,
    known: Sequence[Label],
    named: Sequence[str],
    known_from: Labels = "none",
) -> Naming | None:
    """As for other recordings, but `3_anna_12.wav` is a take of the class 3."""
    if named:
        spelled = spelled_classes(paths, named)
        if None in spelled:
            raise McutrainError(f"{paths[spelled.index(None)]} names none of {listed(named)}.")
        return Naming(list(filter(None, spelled)), "file names")
    usual = name_classes(paths, root, known, known_from)
    labels = list(usual.labels) if usual else [path.stem for path in paths]
    is_by_folder = usual is not None and usual.source == "folder names"
    takes = {
        at: found
        for at, path in enumerate(paths)
        if (found := _TAKE.fullmatch(path.stem))
        and not (is_by_folder and labels[at] in path.parts[:-1])
    }
    # A few files beside them, such as a recording of the background, are named as usual.
    if 2 * len(takes) <= len(paths) or not _start_with_classes(list(takes.values()), known):
        return usual
    for at, found in takes.items():
        labels[at] = found["first"]
    return Naming(labels, "file names")


def _start_with_classes(takes: list[re.Match[str]], known: Sequence[Label]) -> bool:
    firsts, seconds = ([found[part] for found in takes] for part in ("first", "second"))
    if known:
        keys = {label_key(str(label)) for label in known}
        wholes = (
            label_key(f"{first}_{second}") for first, second in zip(firsts, seconds, strict=True)
        )
        return keys.isdisjoint(wholes) and not keys.isdisjoint(map(label_key, firsts))
    # `light_on_1` and `fan_off_1` have the same form, and there both words make the class.
    is_no_name = all(it.isdecimal() or MANNERS.fullmatch(it.casefold()) for it in seconds)
    return not is_no_name and _recur(seconds, firsts)


def speakers_of(paths: Sequence[PurePosixPath], labels: Sequence[str]) -> list[str]:
    """The first folder or word of the paths that recurs across classes. A number counts only if
    one more follows for the take, as in `yes/21_06.wav`."""
    parts = [[*path.parts[:-1], *_SEPARATOR.split(path.stem)] for path in paths]
    numbers: list[list[str]] = []
    for place in range(min(map(len, parts))):
        names = [each[place].casefold() for each in parts]
        if len(set(names)) > 1 and _recur(names, labels):
            if not all(map(str.isdecimal, names)):
                return names
            if names not in numbers:  # a folder's number may be repeated in its files' names
                numbers.append(names)
    if len(numbers) != 2 or any(_DATE.search(str(path)) for path in paths):
        return []
    speakers, takes = numbers
    has_takes = _recur(takes, speakers) and _recur(speakers, takes)
    return speakers if has_takes else []


def word_of(path: str, number: int) -> str:
    """A word of a file's name, counted from 1."""
    words = _SEPARATOR.split(PurePosixPath(path).stem)
    if not 1 <= number <= len(words):
        raise McutrainError(f"--group {number} asks for a word that the name {path} does not have.")
    return words[number - 1]


def _recur(names: Sequence[str], labels: Sequence[str]) -> bool:
    """Whether most files have a name that goes with more than one label."""
    kinds = Counter(name for name, _ in set(zip(names, labels, strict=True)))
    return 2 * sum(kinds[name] > 1 for name in names) > len(names)
