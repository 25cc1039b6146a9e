"""Trees that send a missing reading to the right without a second copy of its column.

A program gives such splits a copy in which the lowest integer, which marks a gap, has become the
highest. A kernel gets the same effect by comparing without a sign, so it need not make the copy.
"""

import numpy as np

from mcutrain.program.operations import Combine, Constant, Ints, Join, Take, Trees, Value, Where
from mcutrain.program.operations.vectors import joined


class GappedTrees(Value, saved=False):
    """`trees`, whose columns are those of `source` and then its `copied` ones, with gaps on top."""

    def __init__(self, source: Value, trees: Trees, copied: Ints) -> None:
        self.source, self.trees, self.copied = source, trees, copied
        super().__init__(trees.bounds.low, trees.bounds.high)

    def compute(self, *operands: Ints) -> Ints:
        some, bounds = operands[0][self.copied], self.source.bounds
        is_missing = some == bounds.low[self.copied, None]
        on_top = np.where(is_missing, bounds.high[self.copied, None] + 1, some)
        return self.trees.compute(np.vstack([operands[0], on_top]))


def without_copies(trees: Trees, parameter: Value) -> GappedTrees:
    """The same sums in a routine that is given `parameter`."""
    match trees.source:
        case Join(parts=[*plain, Where() as on_top]) if plain and trees.source is not parameter:
            source = joined(plain)
            columns = {element: index for index, element in enumerate(_elements(source))}
            copied = [columns.get(each, -1) for each in _elements(on_top.otherwise)]
            if _moves_gaps_up(on_top) and min(copied) >= 0:
                return GappedTrees(source, trees, np.array(copied)).labelled(trees.label)
    return GappedTrees(trees.source, trees, np.zeros(0, np.int64)).labelled(trees.label)


def _moves_gaps_up(choice: Where) -> bool:
    some = choice.otherwise
    match choice.condition, choice.chosen:
        case Combine(kind="equal", left=left, right=Constant() as gap), Constant() as top:
            is_lowest = (np.resize(gap.values, some.size) == some.bounds.low).all()
            is_above = (np.resize(top.values, some.size) == some.bounds.high + 1).all()
            return bool(left is some and choice.size == some.size and is_lowest and is_above)
    return False


def _elements(value: Value) -> list[tuple[Value, int]]:
    """Where each element was computed, before it was picked out or joined to others."""
    if isinstance(value, Join):
        return [element for part in value.parts for element in _elements(part)]
    if isinstance(value, Take):
        whole = _elements(value.source)
        return [whole[index] for index in value.indices]
    return [(value, index) for index in range(value.size)]
