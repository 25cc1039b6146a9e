"""Element-wise steps as C expressions, and a run of them as the body of one loop."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from mcutrain.codegen.names import Names, noun
from mcutrain.codegen.passes.fusing import Fused, periods_within
from mcutrain.codegen.spelling import INT32, UINT8, CType, Table, narrowest
from mcutrain.codegen.templates import evaluate
from mcutrain.program.operations import Value

_LONGEST_NESTED = 36  # characters: a longer operand of an expression gets a line and a name


@dataclass(frozen=True)
class Term:
    """A C expression. As text it is safe to put beside any operator."""

    bare: str
    type: CType | None = None
    """Known for a variable, and None for an expression that C computes in `int` or wider."""

    def __str__(self) -> str:
        return self.bare if self.is_primary else f"({self.bare})"

    @property
    def is_primary(self) -> bool:
        """Whether no operator stands between two operands, outside all brackets."""
        text = self.bare
        while (outer := re.sub(r"\([^()]*\)|\[[^][]*\]", "", text)) != text:
            text = outer
        return " " not in text

    @property
    def wide(self) -> str:
        """The term in 32 bits, which `int` does not have on an AVR."""
        return str(self) if self.type == INT32 else f"(int32_t){self}"

    def converted(self, kind: CType) -> str:
        """The term as what is assigned to a variable of that type."""
        is_number = self.bare.lstrip("-").isdigit()
        return self.bare if kind in (INT32, self.type) or is_number else f"({kind}){self}"


@dataclass
class Constants:
    """The tables of one function, which its templates ask for by name."""

    symbol: str
    context: Mapping[str, object]
    tables: dict[str, Table] = field(default_factory=dict)

    def table(self, key: str, numbers: ArrayLike) -> Table:
        """A table that is defined before the function."""
        return self.tables.setdefault(key, Table.of(f"{self.symbol}_{key}", numbers))

    def entry(self, key: str, numbers: ArrayLike, index: str) -> Term:
        """The element at `index`: a literal if all are the same."""
        if not np.ptp(numbers):
            return Term(str(np.ravel(numbers)[0]))
        table = self.table(key, numbers)
        element = f"{table.name}[{index}]"
        if self.context["may_be_avr"]:
            element = f"{self.context['NAME']}_READ({table.type}, {element})"
        return Term(element, table.type)


@dataclass(frozen=True)
class Element:
    """What the template of an element-wise operation is given."""

    value: Value
    operands: list[Term]
    symbol: str
    """Starts the name of anything that the template defines."""
    key: str
    channel: str
    """The index into a `per_channel` attribute."""
    constants: Constants

    def table(self, name: str, numbers: ArrayLike) -> Table:
        """A table of this step's."""
        return self.constants.table(self.key + name, numbers)

    def constant(self, name: str, numbers: ArrayLike) -> Term:
        """This element's entry in `numbers`, which has one for each channel."""
        return self.constants.entry(self.key + name, numbers, self.channel)


@dataclass
class Body:
    """How one element is computed."""

    result: Term
    variables: list[str] = field(default_factory=list)
    """The statements that come before."""
    definitions: list[str] = field(default_factory=list)
    cycles: int = 0
    code_bytes: int = 0
    weight_bytes: int = 0


def steps_of(value: Value) -> tuple[Value, ...]:
    """The element-wise steps that make up a value."""
    return value.steps if isinstance(value, Fused) else (value,)


def period_in(value: Value) -> int | None:
    """The elements after which some operands or constants of a run repeat, if any do."""
    periods = set().union(*map(periods_within, steps_of(value))) - {1, value.size}
    return periods.pop() if periods else None


def body_of(
    value: Value,
    operands: list[Term],
    constants: Constants,
    names: Names,
    context: Mapping[str, object],
) -> Body:
    """Each step's template sets its `expression`, and its text is whatever that needs defined.

    It also sets its `cycles` and `code_bytes`, and may set `is_flag` for a comparison, `is_wide`
    for an expression of type int32_t, and `weight_bytes` for constants that are in no table.
    """
    steps = steps_of(value)
    parameters = value.parameters if isinstance(value, Fused) else value.sources
    terms = dict(zip(parameters, operands, strict=True))
    uses = Counter(source for step in steps for source in step.sources)
    body = Body(Term(""))
    for step in steps:
        name = names.new(noun(step))
        key = "" if len(steps) == 1 else f"{name}_"
        channel = "i" if step.constants_period == step.size else "channel"
        given = [terms[source] for source in step.sources]
        symbol = f"{constants.symbol}_{key}".removesuffix("_")
        element = Element(step, given, symbol, key, channel, constants)
        template = f"c/operations/{step.operation}.c.j2"
        text, found = evaluate(template, **context, e=element, value=step)
        body.definitions += filter(None, [text.strip()])
        body.cycles += found["cycles"]
        body.code_bytes += found["code_bytes"]
        body.weight_bytes += found.get("weight_bytes", 0)

        kind = narrowest(step.bounds)
        term = found["expression"]
        if found.get("is_flag"):
            term = Term(term, UINT8)
        elif not isinstance(term, Term):  # what exceeds 16 bits has been computed in 32
            term = Term(term, INT32 if kind == INT32 or found.get("is_wide") else None)
        is_long = value.size > 1 and (uses[step] > 1 or len(term.bare) > _LONGEST_NESTED)
        if step is not steps[-1] and is_long:
            body.variables.append(f"const {kind} {name} = {term.converted(kind)};")
            term = Term(name, kind)
        terms[step] = body.result = term
    return body
