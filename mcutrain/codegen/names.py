"""A name for each value in generated code: its label, or else what its operation makes."""

import keyword
from collections import Counter

from mcutrain.codegen.effects import Copy, Return, Store
from mcutrain.codegen.passes.fusing import Fused, FusedLayer
from mcutrain.codegen.passes.graph import Graph
from mcutrain.codegen.spelling import identifiers
from mcutrain.program.operations import (
    Combine,
    Constant,
    Conv,
    Dense,
    Lookup,
    Rescale,
    State,
    Value,
    Where,
)

# Any other operation's result is named after the operation.
_NOUNS = {
    ("combine", "add"): "sum",
    ("combine", "subtract"): "difference",
    ("combine", "multiply"): "product",
    ("combine", "min"): "lesser",
    ("combine", "max"): "greater",
    ("combine", "equal"): "is equal",
    ("combine", "at_least"): "is reached",
    ("reduce", "sum"): "total",
    ("reduce", "min"): "minimum",
    ("reduce", "max"): "maximum",
    ("reduce", "argmin"): "index of minimum",
    ("reduce", "argmax"): "index of maximum",
    ("rescale", None): "rescaled",
    ("requantise", None): "requantised",
    ("lookup", None): "table value",
    ("compand", None): "logarithm",
    ("normalise", None): "shares",
    ("sweep", None): "recalled",
    ("take", None): "gathered",
    ("join", None): "joined",
    ("scatter", None): "scaled columns",
    ("mask", None): "masked",
    ("ring", None): "window",
    ("divide", None): "mean",
    ("call", None): "inferred",
}
# C and C++, the macros of their compilers, and what the templates call their own variables.
_RESERVED = """
    alignas alignof and_eq asm auto bitand bitor bool case catch char class compl concept const
    const_cast consteval constexpr constinit decltype default delete do double dynamic_cast enum
    explicit export extern false float friend goto inline int long mutable namespace new noexcept
    not_eq nullptr operator or_eq private protected public register reinterpret_cast requires
    restrict short signed sizeof static static_assert static_cast struct switch template this
    thread_local throw true typedef typeid typename typeof union unsigned using virtual void
    volatile wchar_t xor xor_eq co_await co_return co_yield errno linux unix mips sparc sun near
    far arena before channel count first i now turn input inputs memory output outputs reading
    report rows scaled start state work run push reset infer scale head copy recall remember raw
    fill call address code buffers
"""


class Names:
    """Hands out names that differ from each other, and from all that the code has a use for."""

    def __init__(self) -> None:
        self._taken = {*_RESERVED.split(), *keyword.kwlist}
        self._repeats: Counter[str] = Counter()

    def take(self, name: str) -> None:
        """Note a name that is in use."""
        self._taken.add(name)

    def new(self, text: str) -> str:
        """A name in lower case. Two that would be the same are numbered."""
        base = identifiers([text])[0].lower()
        if base[0].isdigit() or base.endswith("_t"):
            base = f"value_{base}_1"
        name = base
        while name in self._taken:
            self._repeats[base] += 1
            name = f"{base}_{self._repeats[base] + 1}"
        self._taken.add(name)
        return name


def is_layer(value: Value) -> bool:
    """Whether the value is made with a matrix of weights that kernels can take."""
    return isinstance(value, Dense | Conv | FusedLayer)


def meaning(value: Value, graph: Graph) -> str:
    """What a value of a graph holds, in a few words."""
    if value.label:
        return value.label
    if any(isinstance(user, Return) for user in graph.users[value]):
        return "ready"
    if isinstance(value, State):
        stores = (each for each in graph.results if isinstance(each, Store) and each.state is value)
        return next((f"last {_stored(store, graph)}" for store in stores), "state")
    if isinstance(value, Copy):
        return f"{meaning(value.source, graph)} copy"
    return noun(value)


def _stored(store: Store, graph: Graph) -> str:
    """What a state holds is what is stored in it, before the clamp."""
    value = store.source
    if isinstance(value, Rescale) and not value.label:
        value = value.source
    return "value" if isinstance(value, State) else meaning(value, graph)


def noun(value: Value) -> str:
    """What the operation makes. A choice is named for its usual branch, and a run for the last
    step that does more than rescale."""
    if value.label:
        return value.label
    if isinstance(value, Fused):
        telling = (step for step in value.steps[::-1] if step.label or step.operation != "rescale")
        return noun(next(telling, value.result))
    if isinstance(value, Lookup) and is_layer(value.source):
        return "activation"
    if isinstance(value, Where):
        branches = (value.otherwise, value.chosen)
        return next((noun(it) for it in branches if not isinstance(it, Constant | State)), "chosen")
    if isinstance(value, Combine) and value.kind == "add" and isinstance(value.left, State):
        return "counter"
    if isinstance(value, Rescale) and value.missing is not None:
        return "missing" if (value.low == value.high).all() else "scaled input"
    if isinstance(value, Rescale) and value.attributes.keys() == {"low", "high"}:
        return "clamped"
    if isinstance(value, Combine) and value.kind == "multiply" and value.left is value.right:
        return "square"
    return _NOUNS.get((value.operation, getattr(value, "kind", None)), value.operation)
