"""Dates and times of day, as seconds since 1970. A time with no zone is taken as UTC."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache, partial

import numpy as np

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"\d{4}([-/.])\d\d?[-/.]\d\d?|\d{4}[-/][01]\d|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d)"
    rf"|([a-z]{{3}},? )?(\d\d?[- ]{_MONTH}|{_MONTH}( +\d\d?,?)?)[- ]\d{{2,4}}"
)
_CLOCK = (
    r"(?P<hour>\d{1,7})[:.](?P<minute>\d\d)([:.](?P<second>\d\d([.,]\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(z|utc|gmt)?((?P<sign>[-+])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?"
)
# A time of day with no date needs a colon, or 18.21 would be one.
_STAMP = re.compile(rf"((?P<date>{_DATE})($|[t_, ]+)|(?=\d+:))({_CLOCK})?", re.IGNORECASE)
EPOCH = datetime(1970, 1, 1)


def is_time(text: str) -> bool:
    """Whether text has the form of a date, a time of day, or both."""
    return _STAMP.fullmatch(text) is not None


def to_seconds(texts: Sequence[str]) -> Sequence[float | None]:
    """None marks what is no time. Of day first and month first, the steadier reading wins."""
    try:
        return [_timestamp(datetime.fromisoformat(text)) for text in texts]
    except ValueError:
        pass
    dates, clocks = zip(*map(_date_and_clock, texts), strict=True)
    readings = []
    for day_first in (True, False):
        midnight = cache(partial(_midnight, day_first=day_first))
        readings.append(np.array(list(map(midnight, dates))) + clocks)
    seconds = min(readings, key=lambda each: np.nansum(np.abs(np.diff(each))))
    return [None if value != value else value for value in seconds.tolist()]


def _timestamp(moment: datetime) -> float:
    return moment.timestamp() if moment.tzinfo else (moment - EPOCH).total_seconds()


def _date_and_clock(text: str) -> tuple[str | None, float]:
    parts = _STAMP.fullmatch(text)
    if parts is None:
        return None, np.nan
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
    zone_minutes = 60 * int(parts["zone_hours"] or 0) + int(parts["zone_minutes"] or 0)
    minutes = 60 * hour + int(parts["minute"] or 0)
    minutes += zone_minutes if parts["sign"] == "-" else -zone_minutes
    return parts["date"], 60 * minutes + float((parts["second"] or "0").replace(",", "."))


def _midnight(date: str | None, day_first: bool) -> float:
    from dateutil.parser import parse

    if date is None:
        return 0.0
    try:
        day = parse(date, default=EPOCH, dayfirst=day_first and not date[:4].isdigit())
    except (ValueError, OverflowError):
        return np.nan
    return day.replace(tzinfo=UTC).timestamp()
