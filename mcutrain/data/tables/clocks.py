"""Finding the columns that only say which row this is: clocks, counters and identifiers.

Values and names decide together. Even steps make a clock under any name. A name that a reading may
have too, such as `t` or `NO`, counts only where the values agree.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.tables.table import Column, Table, folded

_DAY_S = 86_400
_UNITS_S = {
    **dict.fromkeys(("ns", "nanos", "nanoseconds"), 1e-9),
    **dict.fromkeys(("us", "μs", "usec", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3_600.0),
    **dict.fromkeys(("day", "days"), float(_DAY_S)),
}
_STAMP_WORDS = {"timestamp", "stamp", "date", "datetime", "unix", "unixtime", "millis", "micros"}
_CLOCK_WORDS = {
    *(*_STAMP_WORDS, "t", "ts", "time", "elapsed", "epoch", "uptime", "clock", "ticks"),
    # "Time" in the languages of other people's logs.
    *("tempo", "tiempo", "temps", "zeit", "tijd", "tid", "czas", "čas", "aika", "waktu", "zaman"),
    *("время", "时间", "時間"),
}
_LONE_UNITS = {"ms", "us", "ns", "sec", "secs", "seconds", "milliseconds", "minutes", "hours"}
_FILLERS = {"utc", "local", "in", "since", "start", "boot", "current"}
_IDENTIFIER_WORDS = {"id", "idx", "serial", "uuid"}
_NUMBERING_WORDS = {"#", "no", "nr", "num", "number", "index", "row", "sample", "record", "entry"}
_SESSION_WORDS = {"take", "trial", "session", "recording", "subject", "person", "participant"}
_SERIAL_WORDS = {"#", "no", "nr", "num", "number", "index", "idx", "serial"}
_DEVICE_WORDS = {"sensor", "device", "unit", "node", "station", "site", "board", "probe"}
_TAKE_WORDS = {"gesture", "action", "rep", "repetition", "capture"}

_HEAD_ROWS = 2_000  # enough to see that a column goes both ways
_FEWEST_STEPS = 9  # fewer may be even by chance
_MOST_SETBACKS = 0.1  # of the steps that move: restarts, and rows out of order
_EVEN_SHARE = 0.8  # of the steps, which leaves room for lost rows and pauses
# A stride in rows (12 is a whole number of bursts of 2, 3, 4 or 6), the slack within which only
# 60% of a sorted sample's strides are, and how many must be within it to rule out chance.
_STRIDES = ((1, 0.85, 48), (12, 0.25, 100))
_FEWEST_REPLAYS = 5  # so many make an axis, even if they end at different values
_SHORTEST_SPELL = 8  # rows
_MOST_SPELLS = 3  # of each class; with more, the last fifth is mostly a spell of its own
_STRAIGHT = 0.9  # a correlation with the row number, which a stamp keeps despite its jitter
_FULL_RUN = 0.8  # of the longest, which most runs of an axis reach even if rows are lost
_FEWEST_CHANCE_REPEATS = 20  # of which no real reading has under a tenth
_FEWEST_SESSIONS = 5
_SHORTEST_TAKE = 8  # rows, on average: a sorted table of settings has fewer of each
_SHORTEST_SESSION = 50  # rows, on average: a setting that changes more often is an input


@dataclass(frozen=True)
class Course:
    """How a column that runs one way does so. `step` is the usual one, from a row to the next.

    Most steps of an `even` column are within half of it, and those of an `exact` one equal it. A
    `replayed` one goes through the same values again, as the axis of a grid does.
    """

    step: float
    even: bool
    exact: bool
    replayed: bool


def course_of(table: Table, column: Column) -> Course | None:
    """None for a column that goes both ways, or hardly moves. Each recording may start anew."""
    values = column.values
    if column.kind not in ("number", "time") or _goes_both_ways(np.diff(values[:_HEAD_ROWS])):
        return None
    known = np.flatnonzero(~np.isnan(values))
    if len(known) < max(3, len(values) / 2):
        return None
    steps = np.diff(values[known]) / np.diff(known)
    if table.blocks is not None:
        inside = np.diff(table.blocks[known]) == 0
        steps = steps[inside] if inside.mean() > 0.5 else steps
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if rises + falls <= len(steps) / 20 or min(rises, falls) >= _MOST_SETBACKS * (rises + falls):
        return None
    step = float(np.median(steps))
    errors = np.abs(steps - step) if step and len(steps) >= _FEWEST_STEPS else np.full(1, np.inf)
    # A logger whose rate was changed repeats one step, and then another.
    repeats = np.isclose(steps[1:], steps[:-1], rtol=1e-6, atol=0) & (steps[1:] != 0)
    evenness = max(np.mean(errors <= abs(step) / 2), np.mean(repeats) if len(errors) > 1 else 0)
    return Course(
        step,
        even=bool(evenness >= _EVEN_SHARE),
        exact=bool(np.mean(errors <= abs(step) / 100) >= _EVEN_SHARE),
        replayed=bool(min(rises, falls)) and _is_replayed(values[known] * np.sign(rises - falls)),
    )


def _is_replayed(rising: NDArray[np.float64]) -> bool:
    """A clock that is reset now and then repeats its values too, but stops anywhere."""
    ends = rising[np.diff(rising, append=-np.inf) < 0]
    is_regular = len(ends) >= _FEWEST_REPLAYS or np.mean(ends == ends.max()) > 0.5
    return bool(is_regular and 2 * len(np.unique(rising)) <= len(rising))


def _goes_both_ways(steps: NDArray[np.float64]) -> bool:
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(min(rises, falls) > max((rises + falls) / 3, _FEWEST_STEPS))


def is_stamp(column: Column) -> bool:
    """Whether a column holds times whatever their order: dates, or numbers named as timestamps."""
    if column.kind != "number":
        return column.kind == "time"
    return _names_clock(column.name) and bool(_STAMP_WORDS.intersection(words_in(column.name)))


def is_named_clock(table: Table, column: Column) -> bool:
    """Whether a column is a stamp, or runs one way and has the name or the size of a clock."""
    if is_stamp(column):
        return True
    named = _names_clock(column.name) or _epoch_unit_s(column.values[0]) is not None
    return column.kind == "number" and named and course_of(table, column) is not None


def _names_clock(name: str) -> bool:
    words = set(words_in(name))
    # A capital T is a temperature.
    telling = words & (_CLOCK_WORDS | _LONE_UNITS) and name.strip() != "T"
    return bool(telling) and words <= _CLOCK_WORDS | _FILLERS | _UNITS_S.keys()


def is_clock(table: Table, column: Column) -> bool:
    """Whether a column is a named clock, or moves like one under any name.

    A reading may well fall steadily, as a battery's does, so only exact steps count downwards.
    """
    if is_named_clock(table, column):
        return True
    course = course_of(table, column)
    if course is None or (course.replayed and not _counts_from_each_reset(table, column)):
        return False
    return course.exact or (course.even and course.step > 0)


def _counts_from_each_reset(table: Table, column: Column) -> bool:
    """Whether a first column counts rows in runs of all lengths, unlike the days of a month."""
    if column is not table.columns[0] or not counts_rows(table, column):
        return False
    ends = column.values[np.diff(column.values, append=-np.inf) < 0]
    return bool(len(ends) and np.median(ends) < _FULL_RUN * ends.max())


def keeps_pace(table: Table, column: Column, labels: Column) -> bool:
    """Whether a column rises fairly evenly, or evenly over several rows, while the label stays.

    So does a clock whose loop time varies, or that is coarser than the sampling, is read in
    bursts, or changes its rate with the class. A table sorted by a reading is less regular.
    """
    course = course_of(table, column)
    if course is None or course.replayed or column.kind != "number":
        return False
    spells = _spells(column, labels)
    for rows, slack, fewest in _STRIDES:
        strides = [spell[rows:] - spell[:-rows] for spell in spells if len(spell) > 2 * rows]
        even = 0
        for stride in strides:
            usual = np.median(stride)
            even += int(np.count_nonzero(np.abs(stride - usual) < slack * usual))
        if even > max(_EVEN_SHARE * sum(map(len, strides)), fewest):
            return True
    return False


def runs_through_classes(column: Column, labels: Column) -> bool:
    """Whether a column runs one way in each of a few spells of the classes, and mostly on from one
    spell to the next. A table that is sorted within each class starts anew instead."""
    if column.kind == "text":
        # Names that never come back, such as those of takes, are as good as a count.
        count = np.cumsum(np.diff(column.values, prepend=np.nan) != 0)
        if not _FEWEST_SESSIONS <= len(column.labels) == count[-1]:
            return False
        column = replace(column, kind="number", values=count.astype(np.float64))
    if column.kind != "number" or _is_scattered(column.values[:_HEAD_ROWS]):
        return False
    spells = _spells(column, labels)
    if len(spells) > _MOST_SPELLS * len(np.unique(labels.values)):
        return False
    spells = [spell for spell in spells if len(spell) >= _SHORTEST_SPELL]
    directions = [_direction(spell) for spell in spells if np.ptp(spell)]
    if len(directions) < 2 or set(directions) not in ({1}, {-1}):
        return False
    sign = directions[0]
    ranges = [
        (sign * it[:_SHORTEST_SPELL].mean(), sign * it[-_SHORTEST_SPELL:].mean()) for it in spells
    ]
    apart = [one[1] <= other[0] or other[1] <= one[0] for one, other in pairwise(ranges)]
    return 2 * sum(apart) > len(apart)


def _is_scattered(values: NDArray[np.float64]) -> bool:
    """Whether most steps are a fair part of the whole range. This spares a closer look."""
    known = values[~np.isnan(values)]
    return len(known) > 1 and bool(np.median(np.abs(np.diff(known))) > np.ptp(known) / 10)


def _direction(values: NDArray[np.float64]) -> int:
    """1 for values that rise, -1 for those that fall, and 0 for those that go both ways."""
    steps = np.diff(values)
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if min(rises, falls) < _MOST_SETBACKS * (rises + falls):
        return 1 if rises > falls else -1
    correlation = np.corrcoef(values, np.arange(len(values)))[0, 1]
    return int(np.sign(correlation)) if abs(correlation) > _STRAIGHT else 0


def _spells(column: Column, labels: Column) -> list[NDArray[np.float64]]:
    """The column's values in each stretch of rows with one label."""
    known = ~np.isnan(column.values + labels.values)
    return np.split(column.values[known], np.flatnonzero(np.diff(labels.values[known])) + 1)


def counts_rows(table: Table, column: Column) -> bool:
    """Whether a column of whole numbers goes up or down by one a row."""
    course = course_of(table, column)
    return bool(course and course.exact and abs(course.step) == 1 and is_whole(column))


def is_identifier(table: Table, column: Column) -> bool:
    """Whether a column is named as one, and its whole numbers seldom repeat.

    An id that does repeat, such as a sensor's, may well tell something about the row. `No` and
    `index` may be readings, so they must also be in order, or use each number once.
    """
    words = words_in(column.name)
    surely = bool(words) and not _IDENTIFIER_WORDS.isdisjoint((words[0], words[-1]))
    # pandas and R write their row numbers first, under no name.
    surely = surely or (words == ["unnamed"] and column is table.columns[0])
    if surely and column.kind == "text":
        return len(column.labels) == len(column.values) > 2
    if not (surely or (words and set(words) <= _NUMBERING_WORDS)) or not is_whole(column):
        return False
    values = column.values[~np.isnan(column.values)]
    distinct = len(np.unique(values))
    if surely and distinct > (0.5 if len(words) == 1 else 0.9) * len(values):
        return True
    course = course_of(table, column)
    if course and course.step:
        return True
    is_dense = float(np.ptp(values)) < 1.25 * distinct
    return distinct == len(values) and (is_dense or words not in (["no"], ["sample"]))


def never_repeats(table: Table, column: Column) -> bool:
    """Whether whole numbers in no order lie so close that readings would often be equal by
    chance, and yet hardly any is. Only numbers that are handed out, one for each row, do that."""
    head = column.values[:_HEAD_ROWS]
    if column.kind != "number" or (head % 1 > 0).any() or 2 * len(np.unique(head)) < len(head):
        return False
    values = column.values[~np.isnan(column.values)]
    levels = np.unique(values)
    if len(levels) < 2 or (levels % 1).any() or course_of(table, column):
        return False
    # Random numbers whose median gap is g are 1.44 g apart, and one in 2.9 g equals another.
    expected = len(levels) / (3 * np.median(np.diff(levels)))
    return bool(expected >= _FEWEST_CHANCE_REPEATS and len(values) - len(levels) < expected / 10)


def numbers_sessions(column: Column) -> bool:
    """Whether a column is named as an id, and gives each stretch of rows a value of its own."""
    if not _is_named_as_session(column):
        return False
    stretches = np.count_nonzero(np.diff(column.values)) + 1
    enough = _FEWEST_SESSIONS <= stretches <= len(column.values) / 2
    return bool(enough and stretches == len(np.unique(column.values)))


def take_starts(table: Table, column: Column, labels: Column) -> NDArray[np.intp] | None:
    """The first row of each take, if a column is named as an id and numbers the takes of each
    class. The numbers may start again in each class and in each file."""
    if column is labels or not _is_named_as_session(column):
        return None
    files = np.zeros(len(table))
    if table.files is not None:
        files[1:] = np.cumsum(table.files[1:] != table.files[:-1])
    keys = np.nan_to_num(np.column_stack([column.values, labels.values, files]), nan=-1)
    starts = np.flatnonzero(np.append(True, np.diff(keys, axis=0).any(axis=1)))
    takes = keys[starts]
    ids, classes = (len(np.unique(each)) for each in takes.T[:2])
    # With one id for each class, the column is only another name for the classes.
    enough = ids >= _FEWEST_SESSIONS and 2 * classes <= len(takes) <= len(table) / _SHORTEST_TAKE
    return starts if enough and len(np.unique(takes, axis=0)) == len(takes) else None


def restarts_takes(column: Column) -> bool:
    """Whether equal values in different places are different takes, as a person's would not be."""
    words = set(words_in(column.name))
    is_of_takes = words & {*_TAKE_WORDS, "take", "trial", "recording", "sample"} or words == {"id"}
    return bool(is_of_takes) and not numbers_sessions(column)


def _is_named_as_session(column: Column) -> bool:
    words = words_in(column.name)
    named = set(words) & _SESSION_WORDS or (words and words[-1] == "id") or words == ["sample"]
    # `sensor_index` is an id, but `uv_index` is a reading.
    if len(words) == 2 and words[0] in _DEVICE_WORDS | _TAKE_WORDS and words[1] in _SERIAL_WORDS:
        named = True
    return bool(named) and (column.kind == "text" or is_whole(column))


def numbers_people(table: Table, column: Column) -> bool:
    """Whether a log with no header opens each line with its subject, as in `33,Jogging,...`."""
    if table.named or len(table.columns) < 4 or column is not table.columns[0]:
        return False
    if not is_whole(column) or table.columns[1].kind != "text":
        return False
    stretches = np.count_nonzero(np.diff(column.values)) + 1
    return bool(1 < stretches <= len(table) / _SHORTEST_SESSION)


def is_whole(column: Column) -> bool:
    """Whether a column holds whole numbers only."""
    return column.kind == "number" and not (column.values % 1 > 0).any()


def seconds_per_unit(column: Column) -> float | None:
    """How long one unit of a clock is, by its name or its size. A counter's is not known."""
    if column.kind == "time":
        return 1.0
    values = column.values[~np.isnan(column.values)]
    if not len(values):
        return None
    if unit_s := _epoch_unit_s(values[0]):
        return unit_s
    words = words_in(column.name)
    if named := [_UNITS_S[word] for word in words if word in _UNITS_S]:
        return named[-1]
    if _CLOCK_WORDS.isdisjoint(words) or len(values) < 2:
        return None
    step = np.median(np.abs(np.diff(values)))
    if 0 < step < 1:
        return 1.0
    # Edge Impulse and most sketches stamp their rows with millis().
    return 1e-3 if step > 1 and "timestamp" in "".join(words) else None


def _epoch_unit_s(value: float) -> float | None:
    """The unit in which a number is a time since 1970, from 2001 to 2049."""
    return next((unit for unit in (1.0, 1e-3, 1e-6, 1e-9) if 1e9 < value * unit < 2.5e9), None)


def words_in(name: str) -> list[str]:
    """The words of a column's name, in lower case: "PassengerId" has two, and "humid" one."""
    return re.findall(r"[^\W\d_]+|#", folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def time_of(table: Table, clocks: Sequence[Column]) -> Column | None:
    """The rows' times from the best of `clocks`, with a time of day added to its date.

    Dates come first, then the clocks whose unit is known, then a calendar, and counters last.
    """
    clocks = [column for column in clocks if not np.isnan(column.values).all()]
    stamps = [column for column in clocks if column.kind == "time"]
    if len(stamps) > 1:
        time, date = sorted(stamps[:2], key=lambda column: np.nanmax(np.abs(column.values)))
        if np.nanmax(time.values) <= _DAY_S and not np.nansum(date.values % _DAY_S):
            return replace(date, values=date.values + time.values)
    timed = [*stamps, *filter(seconds_per_unit, clocks)]
    # A stamp of whole seconds may stand beside the fine clock of a fast log.
    moving = [each for each in timed if _moves(each.values[:_HEAD_ROWS])]
    named = [each for each in clocks if _names_clock(each.name)]
    return next(filter(None, [*moving, *timed, *named, _calendar(table), *clocks]), None)


def _moves(times: NDArray[np.float64]) -> bool:
    return bool(2 * np.count_nonzero(np.diff(times)) > len(times))


def _calendar(table: Table) -> Column | None:
    """The time that columns named year, month, day and so on spell together."""
    named = {folded(each.name): each.values for each in table.columns if each.kind == "number"}
    if "year" not in named or "month" not in named:
        return None
    months = (named["year"] - 1970) * 12 + named["month"] - 1
    if not (np.abs(months) < 12 * 10_000).all():
        return None
    seconds = months.astype(np.int64).astype("datetime64[M]").astype("datetime64[s]").astype(float)
    seconds += (named.get("day", 1) - 1) * _DAY_S
    for unit, unit_s in {"hour": 3_600, "minute": 60, "second": 1}.items():
        seconds += named.get(unit, 0) * unit_s
    return Column("time", "time", seconds)
