"""The memory planner of both back ends: an offset for each buffer, so that all take little room."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations


@dataclass(frozen=True)
class Lead:
    """An output may start `least` before an input that it uses up, or more by whole `steps`."""

    least: int = 0
    step: int = 1

    def allows(self, distance: int) -> bool:
        """Whether the output may start `distance` before the input."""
        return distance >= self.least and (distance - self.least) % self.step == 0


@dataclass(eq=False)
class Buffer:
    """Memory that holds something at each of `times`, which number the steps."""

    name: str
    size: int
    times: set[int] = field(default_factory=set)
    alignment: int = 1
    kind: int = 0
    """Two kinds never share memory, even at different times. Kind 0 shares with all."""
    leads: dict["Buffer", Lead] = field(default_factory=dict)
    """The inputs that the step which writes this buffer may overwrite as it goes."""


Offsets = dict[Buffer, int]


def plan(buffers: Sequence[Buffer]) -> Offsets:
    """The smallest of three first-fit layouts, checked.

    Largest first suits most graphs. Last first suits a chain of steps that work in place, each of
    which starts a little below the one before.
    """
    orders = (
        sorted(buffers, key=lambda buffer: -buffer.size),
        sorted(buffers, key=lambda buffer: -min(buffer.times)),
        sorted(buffers, key=lambda buffer: (-buffer.size.bit_length(), -min(buffer.times))),
    )
    offsets = min(map(_first_fit, orders), key=extent)
    check(offsets)
    return offsets


def extent(offsets: Mapping[Buffer, int]) -> int:
    """The memory that a layout takes."""
    return max((offset + buffer.size for buffer, offset in offsets.items()), default=0)


def check(offsets: Mapping[Buffer, int]) -> None:
    """Raise `AssertionError` if two live buffers overlap, other than as their step allows."""
    for (one, start), (other, other_start) in combinations(offsets.items(), 2):
        if _clash(one, start, other, other_start):
            raise AssertionError(f"{one.name} and {other.name} overlap while both are live")
    for buffer, start in offsets.items():
        if start < 0 or start % buffer.alignment:
            raise AssertionError(f"{buffer.name} cannot start at {start}")


def _conflict(one: Buffer, other: Buffer) -> bool:
    differ = one.kind and other.kind and one.kind != other.kind
    return bool(differ) or not one.times.isdisjoint(other.times)


def _clash(one: Buffer, start: int, other: Buffer, other_start: int) -> bool:
    if start + one.size <= other_start or other_start + other.size <= start:
        return False
    if _works_in_place(one, other, other_start - start):
        return False
    return not _works_in_place(other, one, start - other_start) and _conflict(one, other)


def _works_in_place(output: Buffer, source: Buffer, distance: int) -> bool:
    if source not in output.leads or not output.leads[source].allows(distance):
        return False
    is_used_up = output.times & source.times == {min(output.times)}
    return is_used_up and (not output.kind or not source.kind or output.kind == source.kind)


def _first_fit(order: Sequence[Buffer]) -> Offsets:
    offsets: Offsets = {}
    for buffer in order:
        near = {other: start for other, start in offsets.items() if _conflict(buffer, other)}
        offsets[buffer] = next(
            start
            for start in sorted(set(_candidates(buffer, near)))
            if start >= 0 and start % buffer.alignment == 0
            if not any(_clash(buffer, start, *placed) for placed in near.items())
        )
    return offsets


def _candidates(buffer: Buffer, near: Offsets) -> Iterator[int]:
    """The start of memory, the end of each neighbour, and the nearest places that a lead allows."""
    yield 0
    for other, start in near.items():
        end = start + other.size
        yield end + -end % buffer.alignment
        if lead := other.leads.get(buffer):
            yield from (start + lead.least + n * lead.step for n in range(buffer.alignment))
        if lead := buffer.leads.get(other):
            yield from (start - lead.least - n * lead.step for n in range(buffer.alignment))
            yield (start - lead.least) % lead.step
