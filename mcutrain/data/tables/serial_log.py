"""What a sketch prints, as copied from a serial monitor: `12:01:02.345 -> aX:0.5,aY:1.5`."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, takewhile
from typing import NamedTuple

from mcutrain.data.tables.cells import is_value
from mcutrain.data.tables.gathering import Row, left_out_note
from mcutrain.data.tables.table import Note
from mcutrain.errors import McutrainError, listed

_SAMPLED_CHARACTERS = 20_000
_LONGEST_LOOSE_LINE = 1_000
_CLOCK = r"\d\d?:\d\d:\d\d(?:[.:]\d+)?"
# As the Arduino IDE and PlatformIO stamp a line, and as minicom and Tera Term do.
_STAMP = re.compile(rf"^(?:{_CLOCK} -?> ?|\[(?:[\d-]{{10}} )?{_CLOCK}\] ?)", re.MULTILINE)
_BRACKETED = re.compile(r"^[(\[{](.*)[)\]}],? ?\r?$", re.MULTILINE)  # a tuple, a list or JSON
_TERMINATOR = re.compile(r";(?=[ \t,]*\r?$)", re.MULTILINE)
_NUMBER = r"(?:0x[\da-f]{{1,8}}+|[-+]?(?:\d++(?:{mark}\d*+)?|\.\d++)(?:e[-+]?\d++)?|nan)"
_FIELD = r"""
    (?: >?["']? (?P<name>(?:[^\W\d]\w*+:[ ]++)??[^\W\d][^:=,;\t"']{{0,39}}?)
        ["']? (?!(?<=[ ]\d\d):\d\d(?![.\d])) \s*+[:=]\s*+ \[? )?
    (?: (?P<number>{number}) (?P<unit>[ ]?[^\s\d,;:=.|+\]-][^\s,;:=]{{0,7}}+(?!\s*+[:=]))?
      | ["'](?P<quoted>[^"']*+)["'] | (?P<word>{clock}|[^\s,;:="']++) )
    \]? (?: \s*+[,;|]\s*+ | \s++ | $ )
"""
_FIELD_WITH_POINT, _FIELD_WITH_COMMA = (
    re.compile(_FIELD.format(number=_NUMBER.format(mark=mark), clock=_CLOCK), re.I | re.X)
    for mark in (r"\.", "[.,]")
)
# Where a sketch forgot its separators, each number has the words before it for a name.
_LOOSE_FIELD = re.compile(
    r"(?P<name>.*?)(?<![^\W_])(?P<value>-?\d++(?:\.\d++|(?::\d++)++)?+)"
    r"(?P<unit> ?[^\w\s:=][a-z]?(?![a-z])|[a-z]{1,3}(?=\s\s|$))?",
    re.IGNORECASE,
)
_NAMED_NUMBER = re.compile(r"[^\W\d] ?[:=] *-?\d")


class LoggedValue(NamedTuple):
    """One value on a line. Its `name` and `unit` may be empty."""

    name: str
    value: str
    unit: str
    is_number: bool


_Form = tuple[tuple[str, str], ...]
"""The names and units on a line, which a sketch prints alike each time."""


def fields_of(line: str) -> list[LoggedValue]:
    """The values on a line, as in `1, 2`, `(1, 2)` or `Temp: 21.5 C  x=2`; or else none."""
    text = _BRACKETED.sub(r"\1", line.strip()).strip()
    pattern = _FIELD_WITH_COMMA if ";" in text.rstrip(";") else _FIELD_WITH_POINT
    fields, start = [], 0
    while start < len(text):
        if not (match := pattern.match(text, start)):
            return []
        name, number, unit, quoted, word = match.groups("")
        fields.append(LoggedValue(name, number or quoted or word, unit.strip(), bool(number)))
        start = match.end()
    return fields


def undressed(text: str) -> str:
    """`text` without the stamps, brackets and closing semicolons that most of its lines have.

    A stamp tells when the computer received a burst of lines, so it is no clock of the readings.
    """
    if not _has_any(text, ":;([{"):
        return text
    for dress, bare in ((_STAMP, ""), (_BRACKETED, r"\1")):
        lines = _sample(text)
        if 2 * sum(bool(dress.match(line)) for line in lines) > len(lines):
            text = dress.sub(bare, text)
    lines = _sample(text)
    terminated = 2 * sum(map(_is_terminated, lines)) > len(lines)
    return _TERMINATOR.sub("", text) if terminated else text


def _is_terminated(line: str) -> bool:
    """Whether a line's one semicolon ends it, as in WISDM's files. `21,5;` is a single cell."""
    cells, semicolon, rest = line.partition(";")
    return bool(semicolon) and not rest.strip(" \t,") and not is_value(cells)


def has_named_readings(text: str) -> bool:
    """Whether lines name their own values, in place of a header that names the columns."""
    return _has_any(text, ":=") and bool(_forms_of_a_row(text))


def _has_any(text: str, marks: str) -> bool:
    """A quick look at the start of a file, which spares most tables a closer one."""
    return any(text.find(mark, 0, _SAMPLED_CHARACTERS) >= 0 for mark in marks)


def _sample(text: str) -> list[str]:
    return [line for line in text[:_SAMPLED_CHARACTERS].splitlines() if line.strip()]


def _named_fields(line: str) -> list[LoggedValue]:
    fields = (fields_of(line) or _loose_fields(line)) if ":" in line or "=" in line else []
    return fields if any(field.name and field.is_number for field in fields) else []


def _loose_fields(line: str) -> list[LoggedValue]:
    """The values on a line such as `Damp: 88%  Bed damp: 100Tank: 18`."""
    delimited = any(mark in line for mark in ",;\t")
    if delimited or len(line) > _LONGEST_LOOSE_LINE or len(_NAMED_NUMBER.findall(line)) < 2:
        return []
    fields, start = [], 0
    while match := _LOOSE_FIELD.match(line[start:]):
        name, value, unit = match.groups("")
        fields.append(LoggedValue(name.strip(" :=|"), value, unit.strip(), ":" not in value))
        start += match.end()
    return fields


def _form(fields: Sequence[LoggedValue]) -> _Form:
    return tuple((field.name, field.unit) for field in fields)


def _forms_of_a_row(text: str) -> list[_Form]:
    """The lines that recur. Several make one row where each sensor prints its own."""
    lines = _sample(text)
    counts = Counter(map(_form, filter(None, map(_named_fields, lines))))
    most = max(counts.values(), default=0)
    forms = [form for form, count in counts.items() if 2 * count > most]
    # Of lines that only loosely name their values, one that is as common as a row is an event.
    if len(forms) > 1 and not all(map(fields_of, filter(_named_fields, lines))):
        forms = [max(forms, key=len)]
    if not forms or (most == 1 and len(lines) > 1) or _is_table(lines, forms[0]):
        return []
    with_digits = sum(any(map(str.isdigit, line)) for line in lines)
    return forms if 2 * counts.total() > with_digits else []


def _is_table(lines: Sequence[str], form: _Form) -> bool:
    """Whether the lines have a header after all, and only a few cells look like `node:7`."""
    if 2 * sum(bool(name) for name, _ in form) > len(form):
        return False
    above = list(takewhile(lambda line: not _named_fields(line), lines))
    row = lines[len(above)]
    if any(0 < line.count(mark) <= row.count(mark) for line in above for mark in ",;\t|"):
        return True
    return any(len(line.split()) == len(row.split()) == len(form) for line in above)


def _column_names(forms: Sequence[_Form]) -> list[str]:
    """A value with no name goes by its place, and a name that is taken gets a number."""
    names, uses = [], Counter[str]()
    for place, (given, _) in enumerate(chain(*forms), 1):
        name = given or f"unnamed {place}"
        uses[name] += 1
        names.append(name if uses[name] == 1 else f"{name} {uses[name]}")
    return names


class NamedReadings:
    """Gathers lines of `name:value` into a header and rows. Messages among them are left out."""

    def __init__(self, source: str, text: str) -> None:
        self._source, self._forms = source, _forms_of_a_row(text)
        self._left_out: list[int] = []
        self._unlike: list[int] = []

    @property
    def notes(self) -> list[Note]:
        """What was left out, once the rows have been read."""
        return left_out_note(sorted(self._left_out + self._unlike))

    def rows(self, lines: Iterable[str]) -> Iterator[Row]:
        """The header, as line 0, and then a row for each round of the lines that recur."""
        names = _column_names(self._forms)
        yield 0, names
        cells: list[str] = []
        gathered: list[int] = []
        used = 0
        for number, line in enumerate(lines, 1):
            fields = _named_fields(line)
            if not fields:
                if line.strip():
                    self._left_out.append(number)
                elif len(self._forms) == 1:
                    yield number, []
                continue
            form = _form(fields)
            if form == self._forms[0]:
                self._unlike += gathered
                cells, gathered = [], []
            if form != self._forms[len(gathered)]:
                self._unlike.append(number)
                continue
            cells += [field.value for field in fields]
            gathered.append(number)
            if len(gathered) == len(self._forms):
                yield gathered[0], cells
                cells, gathered, used = [], [], used + len(gathered)
        self._unlike += gathered
        if len(self._unlike) > used // 10 + len(self._forms):
            raise McutrainError(
                f"{self._source}, line {min(self._unlike)}: from here on, "
                f"{len(self._unlike):,} lines do not fit the readings {listed(names)}. "
                "Print the same names and units each time, and a label as label:TEXT."
            )
