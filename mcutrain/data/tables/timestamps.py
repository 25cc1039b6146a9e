"""Dates and times of day, as seconds since 1970. A time with no zone is taken as UTC."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d{4}[-/][01]\d|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d)"
    rf"|([a-z]{{3,9}},? )?(\d\d?\.?[- /]?{_MONTH}[- /]?|{_MONTH}( +\d\d?,?)?[- ])\d{{2,4}}"
    rf"|\d{{4}}[- /]{_MONTH}[- /]\d\d?"
)
_COMPACT_DATE = r"(19|20)\d\d[01]\d[0-3]\d"
# A sketch that prints an RTC's fields one by one leaves out their zeros: 7:5:0.
_CLOCK = (
    r"(?P<hour>\d{1,7})[:.-]?(?P<minute>\d\d|(?<=:)\d)"
    r"([:.-]?(?P<second>\d\d|(?<=:)\d)([.,:](?P<fraction>\d+))?)?"
)
_COMPACT_CLOCK = re.compile(r"(?<=[t_ -])([0-2]\d)([0-5]\d)([0-5]\d)?(?![\d:])", re.IGNORECASE)
_ZONE = (
    r" ?(?P<half>[ap]\.? ?m\.?)? ?(?P<zone>z|utc|gmt|[a-z]{1,4}t)? ?"
    r"((?P<sign>[-+])(?P<zone_hours>\d\d?):?(?P<zone_minutes>\d\d)?)?"
)
_PARTED = r"(?=\d+[:.]\d|\d\d?-\d\d-\d\d)"
_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"(?P<date>{_DATE})($|[t_, /@-]+{_PARTED}{_CLOCK}{_ZONE})",
        # A time of day with no date needs a colon, or 18.21 would be one, and so would 1:2.
        rf"(?=\d+:(\d\d|\d:)|\d\d?\.\d\d\.\d\d[.,]\d+$){_CLOCK}{_ZONE}([ ,_-]+(?P<date>{_DATE}))?",
        rf"(?P<date>{_COMPACT_DATE})[t_ -]{_PARTED}{_CLOCK}{_ZONE}",
        # As C's ctime() and the date command print it.
        rf"(?P<date>([a-z]{{3}} )?{_MONTH} +\d\d?) {_PARTED}{_CLOCK}{_ZONE} ?(?P<year>\d{{4}})?",
    )
]
_WHOLE_DATE = re.compile(_DATE, re.IGNORECASE)
_STOPWATCH = re.compile(r"(\d{1,7}):(\d\d[.,]\d+)")  # minutes and seconds
_DOTTED_CLOCK = re.compile(r"([01]?\d|2[0-3])\.([0-5]\d)\.([0-5]\d)")
_SUMMER_ZONE = re.compile(r"[cew]est|bst|[a-z]{1,2}dt", re.IGNORECASE)
_DIGITS_FORMS = {8: 10**6, 10: 10**4, 12: 10**2, 14: 1}  # and what pads each to whole seconds
_FEWEST_DIGIT_DATES = 4  # fewer numbers may all be dates by chance
_SAME_PACE = 1.5  # months differ in length, so two readings of even dates never quite tie
_DAY_S = 86_400
_SERIAL_DAYS = (30_000, 60_000)  # from 1982 to 2064
_SERIAL_EPOCH_DAYS = 25_569
_DATE_NAME = re.compile("time|date", re.IGNORECASE)
EPOCH = datetime(1970, 1, 1)


def is_time(text: str) -> bool:
    """Whether text has the form of a date, a time of day, or both."""
    if text.removeprefix("-").replace(".", "", 1).isdecimal():  # most cells are plain numbers
        return False
    return _parts(text) is not None or _STOPWATCH.fullmatch(text) is not None


def _parts(text: str) -> dict[str, str | None] | None:
    if len(text) > 8 and text[:4].isdigit() and ":" not in text[:16]:
        text = _COMPACT_CLOCK.sub(_with_colons, text, count=1)
    return next((match.groupdict() for form in _FORMS if (match := form.fullmatch(text))), None)


def _with_colons(clock: re.Match[str]) -> str:
    return ":".join(filter(None, clock.groups()))


def to_seconds(texts: Sequence[str]) -> Sequence[float | None]:
    """None marks what is no time. One order of day, month and year holds for all the texts."""
    try:
        return [_timestamp(datetime.fromisoformat(text)) for text in texts]
    except ValueError:
        pass
    dates, clocks = _dates_and_clocks(texts)
    place_of = {date: place for place, date in enumerate(dict.fromkeys(dates))}
    places = np.fromiter(map(place_of.__getitem__, dates), np.intp, len(dates))
    readings = [
        np.array([_midnight(date, day_first, year_first) for date in place_of])[places] + clocks
        for day_first, year_first in ((True, False), (False, False), (False, True))
    ]
    seconds = _steadiest(readings)
    if _faults(seconds):
        # 06.00.00 has the form of a date, and is a time of day only because no month is 00.
        seconds = min(seconds, np.array(list(map(_dotted_clock, texts))), key=_faults)
    return [None if value != value else value for value in seconds.tolist()]


def _dates_and_clocks(texts: Sequence[str]) -> tuple[list[str | None], NDArray[np.float64]]:
    """Dates and times of day recur far more than whole stamps do, so each is parsed once."""
    is_date, time_of_day = lru_cache(_WHOLE_DATE.fullmatch), lru_cache(_DAY_S)(_time_of_day)
    dates, clocks = [], []
    for text in texts:
        first, _, rest = text.partition(" ")
        date, clock = (first, time_of_day(rest)) if is_date(first) else _date_and_clock(text)
        dates.append(date)
        clocks.append(clock)
    return dates, np.array(clocks)


def _time_of_day(text: str) -> float:
    return _date_and_clock(f"1970-01-01 {text}".rstrip())[1]


def _faults(seconds: NDArray[np.float64]) -> int:
    return int(np.count_nonzero(np.isnan(seconds)))


def _setbacks(seconds: NDArray[np.float64]) -> int:
    steps = np.diff(seconds[~np.isnan(seconds)])
    return int(min(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)))


def _steadiest(readings: list[NDArray[np.float64]]) -> NDArray[np.float64]:
    """The reading that turns back least, then takes the fewest of its own usual steps, and then
    is the shortest."""
    for flaws in (_faults, _setbacks):
        fewest = min(map(flaws, readings))
        readings = [each for each in readings if flaws(each) == fewest]
    steps = [np.abs(np.diff(each[~np.isnan(each)])) for each in readings]
    ticks = [each.sum() / np.median(each[each > 0]) if each.any() else 0.0 for each in steps]
    steady = [at for at, count in enumerate(ticks) if count <= _SAME_PACE * min(ticks)]
    return readings[min(steady, key=lambda at: steps[at].sum())]


def _timestamp(moment: datetime) -> float:
    return moment.timestamp() if moment.tzinfo else (moment - EPOCH).total_seconds()


def _dotted_clock(text: str) -> float:
    parts = _DOTTED_CLOCK.fullmatch(text)
    return 3_600 * int(parts[1]) + 60 * int(parts[2]) + int(parts[3]) if parts else np.nan


def _date_and_clock(text: str) -> tuple[str | None, float]:
    if stopwatch := _STOPWATCH.fullmatch(text):
        return None, 60 * int(stopwatch[1]) + float(stopwatch[2].replace(",", "."))
    parts = _parts(text)
    if parts is None:
        return None, np.nan
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"][0] in "pP" else 0)
    zone_minutes = 60 * int(parts["zone_hours"] or 0) + int(parts["zone_minutes"] or 0)
    minutes = 60 * hour + int(parts["minute"] or 0)
    minutes += zone_minutes if parts["sign"] == "-" else -zone_minutes
    # A zone's name says too little for UTC, but enough that summer time is no jump in a log.
    if parts["zone"] and not parts["sign"] and _SUMMER_ZONE.fullmatch(parts["zone"]):
        minutes -= 60
    date = f"{parts['date']} {parts['year']}" if parts.get("year") else parts["date"]
    return date, 60 * minutes + float(f"{parts['second'] or 0}.{parts['fraction'] or 0}")


def _midnight(date: str | None, day_first: bool, year_first: bool) -> float:
    from dateutil.parser import parse

    if date is None:
        return 0.0
    day_first = day_first and not date[:4].isdigit()
    try:
        day = parse(date, default=EPOCH, dayfirst=day_first, yearfirst=year_first)
    except (ValueError, OverflowError):
        return np.nan
    return day.replace(tzinfo=UTC).timestamp()


def numbers_as_seconds(name: str, numbers: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """The times in a column of numbers that are dates, or None if they are plain numbers."""
    if _SERIAL_DAYS[0] < numbers[0] < _SERIAL_DAYS[1] and _DATE_NAME.search(name):
        return _serial_days_as_seconds(numbers)
    return _digits_as_seconds(numbers)


def _serial_days_as_seconds(days: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """A spreadsheet's days since 1900 step by whole seconds, which as decimals are not round."""
    if not _SERIAL_DAYS[0] < np.nanmin(days) <= np.nanmax(days) < _SERIAL_DAYS[1]:
        return None
    seconds = (days - _SERIAL_EPOCH_DAYS) * _DAY_S
    whole = np.abs(seconds - np.rint(seconds)) < 0.05  # six decimals of a day are this exact
    ragged = np.abs(days * 1_000 - np.rint(days * 1_000)) > 1e-4
    is_days = len(days) >= _FEWEST_DIGIT_DATES and whole.mean() > 0.9 and ragged.mean() > 0.5
    return np.rint(seconds) if is_days else None


def _digits_as_seconds(numbers: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """The times that numbers such as 20310506 or 20310506070030 spell, if all of them do."""
    first = numbers[0]
    padding = _DIGITS_FORMS.get(len(f"{first:.0f}"))
    if padding is None or not 1970e10 <= first * padding < 2100e10:
        return None
    known = numbers[~np.isnan(numbers)]
    if (known % 1).any() or np.ptp(known) * padding > 100e10:
        return None
    date, clock = np.divmod(known.astype(np.int64) * padding, 10**6)
    year, month, day = date // 10_000, date // 100 % 100, date % 100
    hour, minute, second = clock // 10_000, clock // 100 % 100, clock % 100
    sound = (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    sound &= (hour <= 24) & (minute < 60) & (second < 60)
    if not sound.all() or len(np.unique(known)) < _FEWEST_DIGIT_DATES:
        return None
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    seconds = numbers.copy()
    seconds[~np.isnan(numbers)] = months.astype("datetime64[s]").astype(np.int64) + (
        _DAY_S * (day - 1) + 3_600 * hour + 60 * minute + second
    )
    return seconds
