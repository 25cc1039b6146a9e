"""What the text in a column's cells means: numbers, times or labels."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.tables import timestamps
from mcutrain.data.tables.table import Column, Kind, folded
from mcutrain.errors import quoted
from mcutrain.model.model import Label

MISSING_WORDS = frozenset({"", "na", "nan", "?", "n/a", "#n/a", "null"})
"""The cells that stand for a missing value, in any letter case."""

LABELS_TOO = frozenset({"null", "Null", "NULL", "Na"})
"""Among labels, these are one more if they are about as common as a class is."""
_LABEL_SHARES = (0.03, 0.9)  # of the rows: rarer ones are gaps, and commoner ones an empty column

NO_READING = frozenset(
    {"none", "nil", "unavailable", "unknown", "undefined", "-nan", "-", "--"}
    | {"#div/0!", "#value!", "#num!", "#ref!"}  # which a workbook's reader leaves empty too
)
"""These are missing among numbers, but may well be labels."""

_NUMBER = re.compile(r"[-+]?(\d+(?:\.\d*)?|\.\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.IGNORECASE)
_HEXADECIMAL = re.compile(r"0x[0-9a-f]{1,8}", re.IGNORECASE)
_WITH_UNIT = re.compile(r"[$€£]?[-+]?\d[\d.,]* ?[^\d\s]{0,4}|\w+ ?[:=] ?[-+]?\d+\.\d+")
_MEASUREMENT = re.compile(
    r"([-+]?\d[\d.,]{0,30}+) ?([%°]\D{0,20}|[^\d\s.,:+)-](?:\D{0,5}|\D{1,4}[23]))"
)
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{groups} ']\d{{3}})+([{mark}]\d*)?")
    for mark, groups in (".,", ",.")
}
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")  # as in a log copied from a terminal
_SAMPLED_CELLS = 200
_DECISIVE_VOTES = 30  # no stray cells give a mark such a lead
_MOST_NUMBERS_AMONG_LABELS = 12
_MOST_SETTINGS = 5  # such as 1.8V, 3.3V and 5V, which are labels


def is_missing(cell: str) -> bool:
    """Whether a cell stands for a missing value."""
    return cell.strip().lower() in MISSING_WORDS


def is_no_reading(cell: str) -> bool:
    """Whether a cell among numbers stands for a missing one."""
    return is_missing(cell) or cell.strip().lower() in NO_READING


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a time, however it is spelled."""
    text = cell.strip()
    if _NUMBER.fullmatch(text):
        return True
    return any(_number(text, mark) is not None for mark in ".,") or timestamps.is_time(text)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that most cells need, or None if, like 1,234, they read either way."""
    votes: Counter[str] = Counter()
    for cell in cells:
        # A mark counts where it cannot be a thousands separator.
        for mark, other in (".,", ",."):
            if mark in cell and _number(cell, mark) is not None:
                if not _GROUPED[other].fullmatch(cell.strip()):
                    votes[mark] += 1
            elif cell.count(other) > 1 and _GROUPED[mark].fullmatch(cell.strip()):
                votes[mark] += 1
        if abs(votes["."] - votes[","]) >= _DECISIVE_VOTES:
            break
    return votes.most_common(1)[0][0] if votes.total() else None


def to_column(name: str, cells: NDArray[np.generic], table_mark: str | None) -> Column:
    """A column of the kind that most of its cells have. Any other cell is its `fault`."""
    texts: list[str] = cells.tolist()
    sample = texts[:: len(texts) // _SAMPLED_CELLS + 1]
    mark = table_mark
    if table_mark != "." or any("," in cell for cell in sample):
        mark = decimal_mark(sample) or table_mark
    column = None
    # float() would also take 1_000, which in a file is a label.
    if mark != "," and "_" not in "".join(sample):
        column = _plain_numbers(name, texts)
    column = column or _any_cells(name, texts, mark)
    if column.kind == "number" and not column.fault:
        seconds = timestamps.numbers_as_seconds(name, column.values)
        column = column if seconds is None else Column(name, "time", seconds)
    return replace(column, cells=cells)


def _plain_numbers(name: str, texts: Sequence[str]) -> Column | None:
    try:
        values = np.fromiter(map(float, texts), np.float64, len(texts))
    except ValueError:
        return None
    usual = np.isfinite(values).any() and not np.isinf(values).any()
    return Column(name, "number", values) if usual else None


def _any_cells(name: str, texts: Sequence[str], mark: str | None) -> Column:
    counts = Counter(texts)
    wordy = [cell for cell in counts if not cell[:1].isdigit()]
    missing = {cell: counts.pop(cell) for cell in wordy if is_missing(cell)}
    if not counts:
        return Column(name, "empty", np.full(len(texts), np.nan))
    sample = list(counts)[:: len(counts) // _SAMPLED_CELLS + 1]
    times = sum(counts[cell] for cell in sample if timestamps.is_time(cell.strip()))
    if 2 * times > sum(counts[cell] for cell in sample):
        seconds = timestamps.to_seconds([cell.strip() for cell in counts])
        return _column(name, "time", texts, dict(zip(counts, seconds, strict=True)), _not_a_time)
    numbers = {cell: _number(cell, mark) for cell in counts}
    if _are_measurements(sample):
        numbers |= _without_unit(counts, mark)
    if _are_readings(counts, numbers, sample):
        numbers |= {cell: np.nan for cell in counts if cell.strip().lower() in NO_READING}
        return _column(name, "number", texts, numbers, _not_a_number)
    words = {cell: count for cell, count in missing.items() if cell.strip() in LABELS_TOO}
    if _LABEL_SHARES[0] <= sum(words.values()) / len(texts) <= _LABEL_SHARES[1]:
        counts.update(words)
    return _labels(name, texts, counts)


def _number(cell: str, mark: str | None) -> float | None:
    """With no known `mark`, a point is the decimal mark and a comma is not read."""
    text = cell.strip()
    if not text.isascii():
        text = normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    if mark != "," and _NUMBER.fullmatch(text):
        return float(text)
    if _HEXADECIMAL.fullmatch(text):
        return float(int(text, 16))
    if _GROUPED[mark or "."].fullmatch(text):
        text = re.sub({".": "[, ']", ",": "[. ']", None: "[ ']"}[mark], "", text)
    if mark == ",":
        text = text.replace(",", ".")
    return float(text) if _NUMBER.fullmatch(text) else None


def _are_measurements(sample: Sequence[str]) -> bool:
    """Whether different cells are numbers with a unit, and too many or too fine to be labels."""
    matches = [match for cell in sample if (match := _MEASUREMENT.fullmatch(cell.strip()))]
    fine = any("." in match[1] or "," in match[1] for match in matches)
    # A sketch prints "22 sec" or "22%", where a person names a class "10cm".
    printed = all(" " in match[0] or not match[2][0].isalpha() for match in matches)
    alike = len({match[2] for match in matches}) == 1
    is_plain = fine or (printed and alike)
    return len(matches) > (_MOST_SETTINGS if is_plain else _MOST_NUMBERS_AMONG_LABELS)


def _without_unit(counts: Counter[str], mark: str | None) -> dict[str, float | None]:
    """The number in each cell that has the commonest unit. Any other unit would need converting."""
    parts = {cell: match for cell in counts if (match := _MEASUREMENT.fullmatch(cell.strip()))}
    units = Counter(match[2] for match in parts.values())
    unit = max(units, key=units.__getitem__, default="")
    numbers = {cell: match[1] for cell, match in parts.items() if match[2] == unit}
    mark = decimal_mark(numbers.values()) or mark
    return {cell: _number(number, mark) for cell, number in numbers.items()}


def as_measurements(column: Column, mark: str) -> Column:
    """Text such as `21.5 C` as numbers, for a column that is known to hold readings."""
    measured = column.labels and all(map(_MEASUREMENT.fullmatch, column.labels))
    if column.cells is None or not measured:
        return column
    texts: list[str] = column.cells.tolist()
    counts = Counter(cell for cell in texts if not is_missing(cell))
    numbers = dict.fromkeys(counts) | _without_unit(counts, mark)
    return _column(column.name, "number", texts, numbers, _not_a_number)


def _are_readings(
    counts: Counter[str], numbers: dict[str, float | None], sample: Sequence[str]
) -> bool:
    """Whether these are numbers, perhaps with bad cells, or labels like 2, 4 and "more"."""
    words = [
        count for cell, count in counts.items() if numbers[cell] is None and not is_value(cell)
    ]
    values = {value for value in numbers.values() if value is not None}
    if not words:
        return True
    with_units = sum(bool(_WITH_UNIT.fullmatch(cell.strip())) for cell in sample)
    if len(counts) > _MOST_NUMBERS_AMONG_LABELS and with_units > 0.9 * len(sample):
        return True
    share = sum(words) / counts.total()
    if len(values) < len(words) and share > 0.5:
        return False
    few_whole = len(values) <= _MOST_NUMBERS_AMONG_LABELS and all(v % 1 == 0 for v in values)
    return not (few_whole and share >= 0.2 and min(words) >= 3)


def _column(
    name: str,
    kind: Kind,
    texts: Sequence[str],
    meanings: dict[str, float | None],
    complain: Callable[[str, str], str],
) -> Column:
    bad = [cell for cell, value in meanings.items() if value is None or math.isinf(value)]
    fault = None
    if bad:
        word = bad[0].strip()
        recurs = word.isalpha() and meanings[bad[0]] is None and texts.count(bad[0]) > 1
        advice = "Correct the cell, or empty it."
        if recurs:
            advice = f"If it marks a missing reading, train with --missing {word}."
        fault = texts.index(bad[0]), complain(word, advice)
    meanings.update(dict.fromkeys(bad))
    return Column(name, kind, np.array(list(map(meanings.get, texts)), np.float64), fault=fault)


def _not_a_time(cell: str, advice: str) -> str:
    return f"{quoted(cell)} is not a date or a time. {advice}"


def _not_a_number(cell: str, advice: str) -> str:
    if _number(cell, None) is not None:
        return f"{quoted(cell)} is infinite. Leave the cell empty if the reading is missing."
    if _number(cell, ".") is not None:
        return (
            f"{quoted(cell)} may have a decimal comma or a thousands separator. "
            "Save the file with decimal points and no thousands separators."
        )
    return f"{quoted(cell)} is not a number. {advice}"


def label_key(label: str) -> str:
    """What two spellings of one label share. Short ones keep their case: "a" is not "A"."""
    return folded(label).removesuffix(".") if len(label) > 2 else label


def _labels(name: str, texts: Sequence[str], counts: Counter[str]) -> Column:
    commonest: dict[str, str] = {}
    label_for = {}
    for cell, _ in counts.most_common():
        label = normalize("NFC", _COLOUR_CODE.sub("", cell).strip())
        label_for[cell] = commonest.setdefault(label_key(label), label)
    labels = tuple(sorted(commonest.values()))
    code_of = {label: code for code, label in enumerate(labels)}
    codes = {cell: code_of[label] for cell, label in label_for.items()}
    return Column(name, "text", np.array(list(map(codes.get, texts)), np.float64), labels)


def respelled(labels: Iterable[Label], known: Sequence[Label]) -> list[Label]:
    """Each label as it is spelled among `known`, or as it is if none of them is the same."""
    spellings = {label_key(str(each)): each for each in known} | {str(each): each for each in known}
    return [spellings.get(str(each), spellings.get(label_key(str(each)), each)) for each in labels]
