"""Which splits of some trees become Thumb instructions, and the order of those.

A split is a comparison and a branch, 4 bytes and 2.5 cycles, after a load unless its column is in a
register. Subtrees that are seldom reached are tables instead, with half the bytes and six times the
cycles. A branch to a leaf shares any earlier instruction within its reach that leads to that leaf.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

_SHORT_REACH, _LONG_REACH = 250, 2040  # bytes, of a branch with a condition and one without
_SPLIT_BYTES, _SPLIT_CYCLES = 5, 3.3  # if half the columns are in registers
_RECORD_CYCLES, _TABLE_CYCLES = 19, 12  # for each step of a walk, and to enter and leave it
_SMALL_LEAF_BYTES = 4  # a jump to another copy would save too little for its 2 cycles
_SHARED_LEAF_BYTES = 1  # votes are so alike that a leaf is a branch's target or a jump
_RECORD_BYTES = {4: 3, 8: 4, 16: 6}  # by the bits of a child


class Slot(NamedTuple):
    """A word that splits compare with a byte: a probe's rank, or only the `low_byte` of it."""

    probe: int
    low_byte: bool = False


@dataclass(frozen=True, eq=False)
class Split:
    """It goes right if a probe's rank is at least `rank`. A gap has rank -1, and goes left unless
    `gap_goes_right`. A child that is a number is a leaf's code."""

    probe: int
    rank: int
    gap_goes_right: bool
    left: "Node"
    right: "Node"
    size: int
    """The splits from here down."""

    @property
    def slot(self) -> Slot:
        """What a table compares, which always does so with a sign."""
        return Slot(self.probe, self.gap_goes_right)


Node = Split | int


class Instruction(NamedTuple):
    """What the kernel's template spells. Each `kind` has a macro there, which takes `operands`."""

    kind: str
    operands: tuple[object, ...]


def size_of(node: Node) -> int:
    """The splits of a subtree."""
    return node.size if isinstance(node, Split) else 0


def constant_bytes(number: int) -> int:
    """The instructions that set a register to a number, a byte of it at a time."""
    _, *later = number.to_bytes(max((number.bit_length() + 7) // 8, 1), "big")
    return 2 + sum(4 if byte else 2 for byte in later)


def splits_below(root: Node, chance: float = 1.0) -> Iterator[tuple[Split, float]]:
    """Each split before its children, the smaller side first, with the chance of reaching it."""
    pending = [(root, chance)]
    while pending:
        node, chance = pending.pop()
        if isinstance(node, Split):
            yield node, chance
            sides = zip((node.left, node.right), _chances(node, chance), strict=True)
            pending += sorted(sides, key=lambda side: -size_of(side[0]))


def _chances(split: Split, chance: float) -> tuple[float, float]:
    """A side with more leaves had more rows, but far from in proportion."""
    left, right = ((size_of(side) + 1) ** 0.5 for side in (split.left, split.right))
    return chance * left / (left + right), chance * right / (left + right)


@dataclass(frozen=True)
class Records:
    """The form of tables. A record is a slot, a rank and two children of so many `bits`. A child
    above 0 leads on by so many `steps`, and any other is a leaf's code, negated."""

    bits: int

    @classmethod
    def for_codes(cls, highest: int) -> "Records | None":
        """The narrowest form that holds them, if any does."""
        return next((cls(bits) for bits in _RECORD_BYTES if highest <= 1 << bits - 1), None)

    @property
    def bytes(self) -> int:
        """Of a record."""
        return _RECORD_BYTES[self.bits]

    @property
    def steps(self) -> int:
        """From one record to the next: it is quickest to count bytes, where there is room."""
        return 1 if self.bits == 4 else self.bytes

    def reaches(self, split: Split) -> bool:
        """Whether a record can lead past its smaller side."""
        return (
            min(size_of(split.left), size_of(split.right)) + 1
        ) * self.steps < 1 << self.bits - 1

    def table_bytes(self, root: Split) -> int:
        """With the call of the walk, and padding."""
        return 2 + root.size * self.bytes + root.size * self.bytes % 2

    def of(self, root: Split) -> list[tuple[Slot, int, list[int]]]:
        """Each record's slot, its rank and the bytes of its children, the right one first."""
        places = {split: place for place, (split, _) in enumerate(splits_below(root))}
        records = []
        for split, place in places.items():
            right, left = (
                (places[side] - place) * self.steps if isinstance(side, Split) else -side
                for side in (split.right, split.left)
            )
            both = right % 2**self.bits | left % 2**self.bits << self.bits
            records.append((split.slot, split.rank, list(both.to_bytes(self.bits // 4, "little"))))
        return records


@dataclass(frozen=True)
class Leaves:
    """The code of leaves. Each counts its vote, or else returns its code: in r1, or with the low
    byte in r2 if the `highest` has two bytes."""

    votes: bool
    highest: int

    @property
    def in_halves(self) -> bool:
        """Whether the caller has to join a code's two bytes."""
        return not self.votes and 2**8 <= self.highest < 2**16

    def bytes(self, code: int) -> int:
        """With its return."""
        return 8 if self.votes else 6 if self.in_halves else constant_bytes(code) + 2

    def cycles(self, code: int) -> int:
        """With its return."""
        return 7 if self.votes else self.bytes(code) // 2 + 1


def seldom_reached(root: Node, records: Records, leaves: Leaves, worth: float) -> set[Split]:
    """The subtrees that cost less as tables, if a byte is `worth` so many cycles."""
    leaf_bytes = _SHARED_LEAF_BYTES if leaves.votes else leaves.bytes(leaves.highest)
    order = list(splits_below(root))
    least: dict[Node, float] = {}
    steps: dict[Node, float] = {}
    cheaper = set()
    for split, chance in reversed(order):
        sides = split.left, split.right
        below = sum(least.get(side, worth * leaf_bytes) for side in sides)
        least[split] = below + chance * _SPLIT_CYCLES + worth * _SPLIT_BYTES
        steps[split] = chance + sum(steps.get(side, 0) for side in sides)
        if not records.reaches(split):
            steps[split] = float("inf")
        as_table = chance * _TABLE_CYCLES + steps[split] * _RECORD_CYCLES
        as_table += worth * records.table_bytes(split)
        if as_table < least[split]:
            least[split] = as_table
            cheaper.add(split)
    return cheaper


class Layout:
    """The `instructions` of all the trees, of which each starts at one of the `entries`.

    `registers` hold some probes throughout, and r1 the one that was loaded last.
    """

    def __init__(
        self,
        roots: Sequence[Node],
        registers: Mapping[int, str],
        leaves: Leaves,
        records: Records | None,
        tables: set[Split],
    ) -> None:
        self.registers, self.leaves = registers, leaves
        self.records, self._tables = records, tables
        self._written: list[Instruction] = []
        self._labels, self._used = 10, set[int]()  # lower labels are the template's
        self._copies: dict[int, tuple[int, int]] = {}
        self._ways: dict[int, tuple[int, int]] = {}
        self._most: dict[Split, int] = {}
        self.slots: dict[Slot, int] = {}
        """The place on the stack of each word that is read from there."""
        self.bytes, self.cycles, self.walks = 0, 0.0, False

        for root in roots:
            for split, _ in reversed(list(splits_below(root))):
                self._most[split] = self._most_bytes_of(split)
        is_large = any(self._most_bytes(root) > _LONG_REACH for root in roots)
        self.calls = bool(tables) or is_large
        """Whether a tree may overwrite lr, and so keeps its return address in r12."""
        self.entries = [self._tree(root) for root in roots]

    @property
    def instructions(self) -> list[Instruction]:
        """Without the labels that nothing leads to."""
        return [it for it in self._written if it.kind != "label" or it.operands[0] in self._used]

    def _tree(self, root: Node) -> int:
        entry = self._label_here()
        self._used.add(entry)
        if self.calls:
            self._write(2, 1, "enter")
        self._subtree(root, 1.0, None)
        return entry

    def _subtree(self, node: Node, chance: float, loaded: int | None) -> None:
        while isinstance(node, Split) and node not in self._tables:
            if node.probe not in self.registers and node.probe != loaded:
                loaded = node.probe
                self._write(2, 2 * chance, "load", self._place_of(Slot(loaded)))
            self._write(2, chance, "compare", self.registers.get(node.probe, "r1"), node.rank)
            node, chance = self._branch(node, chance, loaded)
        if isinstance(node, Split):
            self._table(node, chance)
        else:
            self._leaf(node, chance)

    def _branch(self, split: Split, chance: float, loaded: int | None) -> tuple[Node, float]:
        """Write all but one side, which is to follow, and give that with its chance."""
        conditions = ("lo", "hs") if split.gap_goes_right else ("lt", "ge")
        sides = zip((split.left, split.right), _chances(split, chance), conditions, strict=True)
        near, far = sorted(sides, key=lambda side: size_of(side[0]))
        for (leaf, taken, condition), other in ((near, far), (far, near)):
            if not isinstance(leaf, Split) and (
                way := self._within(self._ways, leaf, _SHORT_REACH)
            ):
                self._write(2, chance + taken, "branch", condition, f"{way}b")
                self.cycles += taken * (self.leaves.cycles(leaf) + self._detour(leaf))
                return other[:2]
        if self._most_bytes(far[0]) <= _SHORT_REACH:  # the likelier side then takes no branch
            near, far = far, near
        label, distance = self._new_label(), self._most_bytes(near[0])
        self._used.add(label)
        if distance <= _SHORT_REACH:
            self._write(2, chance + far[1], "branch", far[2], f"{label}f")
        else:
            is_call = distance > _LONG_REACH
            self._write(6 if is_call else 4, 2 * chance + far[1], "leap", near[2], label, is_call)
        self._subtree(near[0], near[1], loaded)
        self._write(0, 0, "label", label)
        return far[:2]

    def _leaf(self, code: int, chance: float) -> None:
        self._ways[code] = self._label_here(), self.bytes
        is_large = self.leaves.bytes(code) > _SMALL_LEAF_BYTES
        if is_large and (earlier := self._within(self._copies, code, _LONG_REACH)):
            self._write(2, chance * (2 + self.leaves.cycles(code)), "branch", "", f"{earlier}b")
        else:
            self._copies[code] = self._ways[code]
            self._write(self.leaves.bytes(code), chance * self.leaves.cycles(code), "leaf", code)

    def _table(self, root: Split, chance: float) -> None:
        assert self.records
        self.walks = True
        rows = [[self._place_of(slot), rank, *rest] for slot, rank, rest in self.records.of(root)]
        steps = sum(each for _, each in splits_below(root, chance))
        cycles = (_TABLE_CYCLES + self.leaves.cycles(0)) * chance + _RECORD_CYCLES * steps
        self._write(self.records.table_bytes(root), cycles, "table", rows)

    def _most_bytes(self, node: Node) -> int:
        return self._most[node] if isinstance(node, Split) else self.leaves.bytes(node)

    def _most_bytes_of(self, split: Split) -> int:
        if self.records and split in self._tables:
            return self.records.table_bytes(split)
        below = self._most_bytes(split.left) + self._most_bytes(split.right)
        load = 0 if split.probe in self.registers else 2
        return below + load + (4 if below <= _SHORT_REACH else 8)

    def _detour(self, code: int) -> int:
        return 0 if self._ways[code] == self._copies[code] else 2

    def _within(self, places: Mapping[int, tuple[int, int]], code: int, reach: int) -> int | None:
        """The label of a leaf among `places`, if a branch from here reaches back to it."""
        if code not in places or self.bytes - places[code][1] > reach:
            return None
        self._used.add(places[code][0])
        return places[code][0]

    def _place_of(self, slot: Slot) -> int:
        return self.slots.setdefault(slot, len(self.slots))

    def _new_label(self) -> int:
        self._labels += 1
        return self._labels

    def _label_here(self) -> int:
        label = self._new_label()
        self._write(0, 0, "label", label)
        return label

    def _write(self, size: int, cycles: float, kind: str, *operands: object) -> None:
        self._written.append(Instruction(kind, operands))
        self.bytes += size
        self.cycles += cycles
