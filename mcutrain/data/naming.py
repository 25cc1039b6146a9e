"""The classes that the names of files and folders give."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import PurePath, PurePosixPath

from mcutrain.data.tables.cells import label_key
from mcutrain.data.tables.clocks import words_in
from mcutrain.data.tables.targets import FEW_WHOLE_NUMBERS
from mcutrain.errors import listed
from mcutrain.model.model import Label
from mcutrain.model.schema import Labels

# What tells one take from another: counts, dates and hashes, before or after the class.
_ID = r"(?:\d{4}-?\d\d-?\d\dt\d+z?|\d+|\(\d+\)|(?<=[ _.-])(?=[a-f]*\d)[0-9a-f]{4,}|(?<=[ _-])copy)"
_LAST_ID = re.compile(rf"([ _-](take|trial|rec|sample|rep))?[ _.:-]*{_ID}$", re.IGNORECASE)
_DECIMAL = re.compile(r"[^.]*\d\.\d{1,2}[a-z]{0,5}([ _-].*)?", re.IGNORECASE)
_FIRST_IDS = re.compile(r"^\d[\d _.:-]*[ _.-]")
_SERIAL_WORDS = re.compile(
    r"(data)?log(ger)?|data|take|rec(ord(ing)?)?|sample|trial|session|day|part|file|export|capture"
    r"|subj(ect)?|person|participant|user"
    r"|acc(el(erometer|eration)?)?|gyro(scope)?|imu|measurement|reading|output",
    re.IGNORECASE,
)
# What a capture script puts around every class in its files' names, as in `imu_data_left`.
_FILE_WORD = r"(?:data|dataset|imu|log|recording|capture)"
_FILE_WORDS = re.compile(rf"((?:{_FILE_WORD}[ _-])*)(.+?)((?:[ _-]{_FILE_WORD})*)", re.IGNORECASE)
_DATE_OR_PADDED = re.compile(r"\d{3,}\D\d\d|\b0\d\d|\d{6}")
_NUMBERED_WORD = re.compile(r"(.*[^\W\d_])[ _.-]?\d{1,2}")
# Second words that make another class of the first, as no person's name or place does.
MANNERS = re.compile(
    r"left|right|up|down|in|out|on|off|c?cw|(counter|anti)?clockwise|(for|back)(wards?)?|front"
    r"|fast|slow|high|low|open|closed?|long|short|single|double|[xyz]"
)
_TRAINING_NAMES = {"train", "training"}
_TEST_NAMES = ({"test", "testing", "t10k"}, {"val", "valid", "validation"})


@dataclass(frozen=True)
class Naming:
    """A label for each file. `numbered` labels differ only by a number, as mere takes do too.

    `doubt` says how the names could mean other classes just as well.
    """

    labels: list[str]
    source: Labels
    numbered: bool = False
    doubt: str | None = None


def name_classes(
    paths: Sequence[PurePosixPath],
    root: str,
    known: Sequence[Label] = (),
    known_from: Labels = "none",
) -> Naming | None:
    """The labels of the files at `paths` below a folder called `root`, or None if they have none.

    A folder is asked first, and then the file's name without its id. Where a model's classes are
    `known`, the part of the paths that spells them is taken. `known_from` is what named those.
    """
    candidates = _candidates(paths)
    if known:
        keys = {label_key(str(label)) for label in known}
        stems = [path.stem for path in paths]
        others = [Naming(list(map(cut, stems)), "file names") for cut in _CUTS]
        others += [Naming(list(map(_without_last_ids, it.labels)), it.source) for it in candidates]
        everything = [*candidates, *others, Naming([root] * len(paths), "folder names")]
        everything = [it for it in everything if not _is_tag(it, stems, candidates, known_from)]
        met = [sum(_key(label) in keys for label in each.labels) for each in everything]
        if max(met):
            return everything[met.index(max(met))]
        if None not in (spelled := spelled_classes(paths, known)):
            by_word = Naming(list(filter(None, spelled)), "file names")
            if not _is_tag(by_word, stems, candidates, known_from):
                return by_word
    naming = next((each for each in candidates if _are_classes(each)), None)
    if naming is None:
        return None
    if naming is not candidates[-1]:
        return _with_numbers_settled(naming)
    if numbered := _with_class_numbers([path.stem for path in paths], naming.labels):
        return _with_numbers_settled(numbered)
    folders = [each.labels for each in candidates[:-1] if len(set(each.labels)) > 1]
    if folders and all(map(str.isdecimal, naming.labels)):
        return _doubted(naming, f"or the folders {_distinct(folders[0])}")
    if _is_compound(naming.labels):
        return _doubted(naming, "or one word of each, if another is a person or a place")
    return _without_file_words(naming)


def _is_tag(naming: Naming, stems: list[str], candidates: list[Naming], known_from: Labels) -> bool:
    """Whether all names have one word inside them that only happens to spell a class, as `NO` does
    in `stop/21_NO_06.wav`. Folders then name the classes, if they named the model's."""
    words = set(map(_key, naming.labels))
    if known_from != "folder names" or naming.source != "file names" or len(words) > 1:
        return False
    start = _spaced(naming.labels[0])
    is_inside = not any(_spaced(stem).startswith(start) for stem in stems)
    return is_inside and any(map(_are_classes, candidates[:-1]))


def _without_file_words(naming: Naming) -> Naming:
    """`left` and `idle` for `imu_data_left` and `imu_data_idle`, if all names share those words."""
    parts = list(filter(None, map(_FILE_WORDS.fullmatch, naming.labels)))
    is_shared = len(parts) == len(naming.labels) and len({it.group(1, 3) for it in parts}) == 1
    if not is_shared or not all(it[2][0].isalpha() for it in parts):
        return naming
    return replace(naming, labels=[it[2] for it in parts])


def spelled_classes(paths: Sequence[PurePosixPath], classes: Sequence[Label]) -> list[str | None]:
    """For each path, the longest of the classes that stands among its words, if there is one."""
    spellings = {str(label): _spaced(str(label)) for label in classes}
    longest_first = sorted(spellings, key=lambda label: -spellings[label].count(" "))
    texts = (_spaced(str(path.with_suffix(""))) for path in paths)
    return [next((it for it in longest_first if spellings[it] in text), None) for text in texts]


def _spaced(name: str) -> str:
    """The words and numbers of a name, with a space on both sides of each."""
    parts = re.split(r"(\d+)", name)
    words = ([str(int(part))] if part.isdecimal() else words_in(part) for part in parts)
    return f" {' '.join(chain.from_iterable(words))} "


def merges_numbers(paths: Sequence[PurePosixPath], naming: Naming) -> bool:
    """Whether single digits were taken to count takes, though `speed1` may be a class too."""
    ids = {path.stem.removeprefix(it) for path, it in zip(paths, naming.labels, strict=True)}
    return len(ids - {""}) > 1 and all(re.fullmatch(r"([ _-]?\d)?", each) for each in ids)


def _with_class_numbers(stems: list[str], labels: list[str]) -> Naming | None:
    """The labels with their first numbers, where takes have a second: `gesture_2_07.csv`."""
    finer = list(map(_without_last_id, stems))
    for label, longer in zip(labels, finer, strict=True):
        numbered = _NUMBERED_WORD.fullmatch(longer)
        if longer != label and not (numbered and numbered[1] == label):
            return None
    has_takes = len(set(labels)) < len(set(finer)) <= len(finer) / 2
    return Naming(finer, "file names") if has_takes else None


def _with_numbers_settled(naming: Naming) -> Naming:
    """`gesture_1` and `gesture_2` are two classes, alone or beside `idle`. If every name has a
    number, as with `walk_1`, `walk_2` and `sit_1`, that may as well count trials or people."""
    names = set(naming.labels)
    words = set(map(_without_last_ids, names))
    numbered = {_without_last_ids(name) for name in names - words}
    if 1 < len(words) < len(names) and numbered == words:
        return _doubted(naming, f"or {_distinct(words)}, if the numbers count trials")
    return naming


def _doubted(naming: Naming, otherwise: str) -> Naming:
    return replace(naming, doubt=f"{_distinct(naming.labels)}, {otherwise}")


def _distinct(labels: Iterable[str]) -> str:
    return listed(sorted(set(labels)))


def crossing(paths: Sequence[PurePosixPath], naming: Naming) -> Naming | None:
    """The other labels, where the same file names recur in each folder: `anna/wave_01.csv` has the
    form of `wave/anna_01.csv`, so the names alone cannot say which is the class."""
    names = _candidates(paths)[-1]
    if naming.source != "folder names" or names.numbered or not _are_classes(names):
        return None
    pairs = set(zip(naming.labels, names.labels, strict=True))
    return names if len(pairs) >= 2 * len(set(names.labels)) else None


def _is_compound(labels: Sequence[str]) -> bool:
    """Whether each class has two words that it shares with different others, as `ada_walk` has."""
    words = [set(words_in(label)) for label in set(labels)]
    uses = Counter(word for each in words for word in each)
    sharers = {
        word: frozenset(at for at, each in enumerate(words) if word in each)
        for word, count in uses.items()
        if 1 < count < len(words) and not MANNERS.fullmatch(word)
    }
    return all(len({sharers[word] for word in each & sharers.keys()}) > 1 for each in words)


def _key(label: str) -> str:
    return str(int(label)) if label.isdecimal() else label_key(label)


def _candidates(paths: Sequence[PurePosixPath]) -> list[Naming]:
    """Each level of folders from the top, and then the names. A loose file stands for itself."""
    names = _without_ids([path.stem for path in paths])
    found = []
    for level in range(max(len(path.parts) for path in paths) - 1):
        pairs = zip(paths, names, strict=True)
        labels = [path.parts[level] if level < len(path.parts) - 1 else it for path, it in pairs]
        found.append(Naming(labels, "folder names", _differ_by_number(labels)))
    return [*found, Naming(names, "file names", _differ_by_number(names))]


def _before_dot(stem: str) -> str:
    return stem.partition(".")[0]


def _without_last_ids(stem: str) -> str:
    while (shorter := _LAST_ID.sub("", stem)) != stem:
        stem = shorter
    return stem


def _without_last_id(stem: str) -> str:
    return _LAST_ID.sub("", stem)


def _without_outer_ids(stem: str) -> str:
    return _without_last_ids(_FIRST_IDS.sub("", stem))


_CUTS = (_before_dot, _without_last_ids, _without_outer_ids, _without_last_id, str)


def _without_ids(stems: list[str]) -> list[str]:
    """The names with the ids of their takes cut off, by the cut that leaves the fewest classes."""
    cuts = [labels for cut in _CUTS if _parts_takes(stems, labels := list(map(cut, stems)))]
    if 2 * sum(bool(_DECIMAL.fullmatch(stem)) for stem in stems) >= len(stems):
        # 0.5kg is no take of the class 0, though 0.1, 0.2, 1.1 and 1.2 may be takes.
        labels = list(map(_without_last_id, stems))
        cuts = [labels] if labels in cuts and min(Counter(labels).values()) > 1 else []
    return min(cuts, key=lambda labels: len(set(labels)), default=stems)


def _parts_takes(stems: list[str], labels: list[str]) -> bool:
    """Whether what was cut off told takes apart. In `speed1`, `speed2` and `off` it did not."""
    if not all(labels) or len(set(labels)) < 2:
        return False
    cut = Counter(label for stem, label in zip(stems, labels, strict=True) if stem != label)
    if len(set(labels)) == len(set(stems)):
        # With one file a class, only an id that is set off is one: `co2` and `no2` have none.
        ids = (stem.replace(label, "", 1) for stem, label in zip(stems, labels, strict=True))
        is_worded = any(map(str.isalpha, "".join(labels)))
        return is_worded and all(re.search(r"[ _.-]", each) for each in ids)
    return len(cut) > 1 or any(it in stems or cut[it] > FEW_WHOLE_NUMBERS / 2 for it in cut)


def _differ_by_number(labels: Sequence[str]) -> bool:
    return len(set(map(_without_outer_ids, labels))) == 1


def _are_classes(naming: Naming) -> bool:
    """Not one name for all, and not serial numbers: `log_03`, `0017`, dates, or very many."""
    distinct = set(naming.labels)
    if len(distinct) < 2 or not naming.numbered:
        return len(distinct) > 1
    name = naming.labels[0]
    if _SERIAL_WORDS.fullmatch(_without_outer_ids(name)):
        return False
    if naming.source == "folder names" and len(distinct) < len(naming.labels):
        return not re.search(r"\d{4}\D?\d\d\D?\d\d", name)
    return len(distinct) <= FEW_WHOLE_NUMBERS and not any(map(_DATE_OR_PADDED.search, distinct))


def natural_order(path: PurePath) -> list[str]:
    """A key that puts take2 before take10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", str(path))]


def named_parts(names: Sequence[str]) -> tuple[str, str] | None:
    """Of these folders or files, the one to train on and the one to test on, if names say so."""

    def named(words: set[str]) -> list[str]:
        return [name for name in names if words & set(re.split(r"[-_. ]", name.lower()))]

    training, tests = named(_TRAINING_NAMES), [*named(_TEST_NAMES[0]), *named(_TEST_NAMES[1])]
    # On its own, "train" may be a class.
    return (training[0], tests[0]) if len(training) == 1 and tests else None


def parts_by_name(paths: list[PurePosixPath]) -> tuple[list[PurePosixPath], list[PurePosixPath]]:
    """The files to train on, and those that a folder sets aside by naming them "test"."""
    level = 0
    while len({path.parts[: level + 1] for path in paths}) == 1 and len(paths) > 1:
        level += 1
    parts = named_parts(list(dict.fromkeys(path.parts[level] for path in paths)))
    if parts is None:
        return paths, []
    training, test = ([path for path in paths if path.parts[level] == part] for part in parts)
    return training, test
