"""Labels along a recording, as Audacity exports them: a start, an end and a text on each line."""

import re
from itertools import pairwise
from typing import NamedTuple

from mcutrain.data.tables.reading import decoded
from mcutrain.errors import McutrainError, quoted

_SECONDS = r"\s*(\d{1,9}(?:[.,]\d*)?)"  # with a decimal comma in some locales
_LABEL = re.compile(rf"{_SECONDS}\t{_SECONDS}(?:\t(.*))?")


class Span(NamedTuple):
    """The samples from `start` up to `stop`."""

    start: int
    stop: int
    label: str


def spans_of(name: str, content: bytes, rate: int, length: int) -> list[Span]:
    """In time order, for a recording of `length` samples. Another kind of text has none."""
    lines = decoded(name, content).splitlines()
    # A line that starts with a backslash has the frequencies of the label before it.
    found = {
        number: _LABEL.fullmatch(line.rstrip())
        for number, line in enumerate(lines, 1)
        if line.strip() and not line.startswith("\\")
    }
    if not any(found.values()):
        return []
    spans = []
    for number, parts in found.items():
        place = f"{name}, line {number}"
        if parts is None or not parts[3]:
            raise McutrainError(f"{place}: a label needs a start, an end and a text, between tabs.")
        start, stop = (round(float(it.replace(",", ".")) * rate) for it in parts.group(1, 2))
        span = Span(start, min(stop, length), parts[3].strip())
        if start >= length:
            raise McutrainError(
                f"{place}: {quoted(span.label)} starts after the sound ends, at "
                f"{length / rate:.2f} s. Export the sound and its labels again."
            )
        if stop <= start:
            raise McutrainError(
                f"{place}: {quoted(span.label)} has no length. Select the sound, then label it."
            )
        spans.append(span)
    spans.sort()
    for before, after in pairwise(spans):
        if 2 * before.stop > after.start + after.stop:  # a little overlap is a slip of the mouse
            raise McutrainError(
                f"{name}: {quoted(before.label)} and {quoted(after.label)} overlap at "
                f"{after.start / rate:.2f} s. Give each moment one label."
            )
    return spans
