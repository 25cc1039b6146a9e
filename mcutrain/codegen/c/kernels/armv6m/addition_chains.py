"""The search for a few additions and shifts that give several rows their `w0 a + w1 b`."""

from typing import NamedTuple

from mcutrain.program.operations import Ints

SUMS = ("r6", "r7", "r12", "lr", "r8", "r10", "r11", "r9")
INPUTS = _FIRST, _SECOND = "r2", "r3"
LARGEST_WEIGHT = 255  # `movs` takes 8 bits
_CAN_SUBTRACT = SUMS[:2]
_SPARE = "r4", "r5", "r0"
_B = 1 << 16  # `w0 a + w1 b` is known by the number `w0 + w1 * _B`


class Instruction(NamedTuple):
    """Operands are registers or numbers."""

    name: str
    target: str
    operands: tuple[str | int, ...]


def additions(weights: Ints) -> list[Instruction]:
    """What adds the products of one or two `INPUTS` into `SUMS`, each by its row of weights."""
    numbers = (weights * [1, _B][: weights.shape[1]]).sum(axis=1).tolist()
    return _Chain(dict(zip(SUMS, numbers, strict=False))).code


_Recipe = tuple[str, tuple[str | int, ...]]


class _Chain:
    """A greedy search for the instructions that add a pair's products into each sum."""

    def __init__(self, wanted: dict[str, int]) -> None:
        self.code: list[Instruction] = []
        self._wanted = {name: number for name, number in wanted.items() if number}
        self._held: dict[str, int] = {}
        if any(_weights(number)[0] for number in self._wanted.values()):
            self._held[_FIRST] = 1
        if any(_weights(number)[1] for number in self._wanted.values()):
            self._held[_SECOND] = _B
        self._spare = list(_SPARE)
        self._serve()
        while self._wanted:
            self._approach()
            self._serve()

    def _serve(self) -> None:
        registers = {number: register for register, number in self._held.items()}
        for name, number in list(self._wanted.items()):
            if number in registers:
                self.code.append(Instruction("add", name, (registers[number],)))
            elif name in _CAN_SUBTRACT and -number in registers:
                self.code.append(Instruction("subs", name, (registers[-number],)))
            else:
                continue
            del self._wanted[name]

    def _approach(self) -> None:
        """Make a number that a row wants, the smallest first, or else one that is near it."""
        recipes, targets = self._within_reach(), list(self._wanted.values())
        targets += [-self._wanted[name] for name in _CAN_SUBTRACT if name in self._wanted]
        targets.sort(key=_size)
        steps = [number for each in self._held.values() for number in (each, -each)]
        for target in targets:
            if target in recipes:
                return self._make(target, recipes[target])
        for target in targets:
            nearby = [target - step for step in steps] + [-target]
            for number in nearby + [target // n for n in (2, 4) if target % n == 0]:
                if number in recipes and number not in self._held.values():
                    self._make(number, recipes[number], keeping=abs(target - number))
                    return self._make(target, self._within_reach()[target])
        return self._multiply(targets[0])

    def _within_reach(self) -> dict[int, _Recipe]:
        recipes: dict[int, _Recipe] = {}
        for register, number in self._held.items():
            recipes[-number] = "negs", (register,)
            for places in (1, 2, 3):
                recipes[number << places] = "lsls", (register, places)
            for other, second in self._held.items():
                recipes[number + second] = "adds", (register, other)
                recipes[number - second] = "subs", (register, other)
        return recipes

    def _make(self, number: int, recipe: _Recipe, keeping: int = 0) -> None:
        """Into the spare register that was written longest ago, unless it holds `keeping`."""
        register = self._spare[0]
        if keeping and abs(self._held.get(register, 0)) == keeping:
            register = self._spare[1]
        self._spare.remove(register)
        self._spare.append(register)
        self._held[register] = number
        self.code.append(Instruction(recipe[0], register, recipe[1]))

    def _multiply(self, target: int) -> None:
        """Make the multiples of a and b that `target` holds, and from them `target` itself."""
        for weight, register in zip(_weights(target), (_FIRST, _SECOND), strict=True):
            if abs(weight) > 1 and target not in self._within_reach():
                self._make_multiple(abs(weight), register)
        if target not in self._within_reach() and target not in self._held.values():
            self._make(-target, self._within_reach()[-target])
        if target not in self._held.values():
            self._make(target, self._within_reach()[target])

    def _make_multiple(self, weight: int, register: str) -> None:
        number = weight * self._held[register]
        if recipe := self._within_reach().get(number):
            self._make(number, recipe)
        else:
            self._make(number, ("movs", (weight,)))
            self.code.append(Instruction("muls", self._spare[-1], (register,)))


def _weights(number: int) -> tuple[int, int]:
    second, first = divmod(number + _B // 2, _B)
    return first - _B // 2, second


def _size(number: int) -> int:
    first, second = _weights(number)
    return abs(first) + abs(second)
