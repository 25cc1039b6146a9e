"""The memory planner of both back ends: an offset for each buffer, so that all take little room."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field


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
    head: int = 0
    head_times: set[int] = field(default_factory=set)
    """The first `head` of it holds something at these times as well."""

    def parts(self, start: int) -> Iterator[tuple[int, int, set[int]]]:
        """The start, the end and the times of all of it, and of its head."""
        yield start, start + self.size, self.times
        if self.head:
            yield start, start + self.head, self.head_times


Offsets = dict[Buffer, int]


def plan(buffers: Sequence[Buffer]) -> Offsets:
    """The smallest of a few first-fit layouts, checked.

    Largest first suits most graphs. Last first suits a chain of steps that work in place, each of
    which starts a little below the one before. Heads go first, since they leave gaps to be filled.
    """
    orders = (
        sorted(buffers, key=lambda it: (not it.head, -it.size)),
        sorted(buffers, key=lambda it: (not it.head, -min(it.times))),
        sorted(buffers, key=lambda it: (not it.head, -it.size.bit_length(), -min(it.times))),
        sorted(buffers, key=lambda it: (not it.head, -len(it.times), -it.size)),
    )
    rivals = _rivals(buffers)
    offsets = min((_first_fit(order, rivals) for order in orders), key=extent)
    check(offsets)
    return offsets


def extent(offsets: Mapping[Buffer, int]) -> int:
    """The memory that a layout takes."""
    return max((offset + buffer.size for buffer, offset in offsets.items()), default=0)


def check(offsets: Mapping[Buffer, int]) -> None:
    """Raise `AssertionError` if two live buffers overlap, other than as their step allows."""
    for one, others in _rivals(list(offsets)).items():
        for other in others:
            if _clash(one, offsets[one], other, offsets[other]):
                raise AssertionError(f"{one.name} and {other.name} overlap while both are live")
    for buffer, start in offsets.items():
        if start < 0 or start % buffer.alignment:
            raise AssertionError(f"{buffer.name} cannot start at {start}")


def _differ(one: Buffer, other: Buffer) -> bool:
    return bool(one.kind and other.kind and one.kind != other.kind)


def _rivals(buffers: Sequence[Buffer]) -> dict[Buffer, set[Buffer]]:
    """For each buffer, the others that are live with it or that are of another kind."""
    live: dict[int, set[Buffer]] = defaultdict(set)
    kinds: dict[int, set[Buffer]] = defaultdict(set)
    for buffer in buffers:
        kinds[buffer.kind].add(buffer)
        for time in buffer.times | buffer.head_times:
            live[time].add(buffer)
    rivals = {}
    for buffer in buffers:
        groups = [live[time] for time in buffer.times | buffer.head_times]
        if buffer.kind:
            groups += (them for kind, them in kinds.items() if kind not in (0, buffer.kind))
        rivals[buffer] = set().union(*groups) - {buffer}
    return rivals


def _clash(one: Buffer, start: int, other: Buffer, other_start: int) -> bool:
    if start + one.size <= other_start or other_start + other.size <= start:
        return False
    if _differ(one, other):
        return True
    distance = other_start - start
    if _works_in_place(one, other, distance) or _works_in_place(other, one, -distance):
        return False
    return any(
        low < other_high and other_low < high and not times.isdisjoint(other_times)
        for low, high, times in one.parts(start)
        for other_low, other_high, other_times in other.parts(other_start)
    )


def _works_in_place(output: Buffer, source: Buffer, distance: int) -> bool:
    if source not in output.leads or not output.leads[source].allows(distance):
        return False
    return output.times & source.times == {min(output.times)}


def _first_fit(order: Sequence[Buffer], rivals: Mapping[Buffer, set[Buffer]]) -> Offsets:
    offsets: Offsets = {}
    for buffer in order:
        near = {other: offsets[other] for other in rivals[buffer] if other in offsets}
        offsets[buffer] = next(
            start
            for start in sorted(set(_candidates(buffer, near)))
            if start >= 0 and start % buffer.alignment == 0
            if not any(_clash(buffer, start, *placed) for placed in near.items())
        )
    return offsets


def _candidates(buffer: Buffer, near: Offsets) -> Iterator[int]:
    """The start of memory and each neighbour's end, and the next places that a lead allows."""
    ends = [0, *(end for other, start in near.items() for _, end, _ in other.parts(start))]
    yield from (end + -end % buffer.alignment for end in ends)
    for other, start in near.items():
        if lead := other.leads.get(buffer):
            nearest = start + lead.least
        elif lead := buffer.leads.get(other):
            nearest = start - lead.least
        else:
            continue
        for end in (nearest, *ends):
            first = end + (nearest - end) % lead.step
            yield from (first + n * lead.step for n in range(buffer.alignment))
