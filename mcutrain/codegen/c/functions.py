"""The C of each step: a function and its call, or for one number just a statement."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from functools import cached_property

from numpy.typing import ArrayLike

from mcutrain.codegen.c.elements import Body, Constants, Term, body_of, period_in, steps_of
from mcutrain.codegen.c.kernels.geometry import Geometry
from mcutrain.codegen.c.kernels.layer import Layer, Plan
from mcutrain.codegen.c.trees import SplitTable, split_table
from mcutrain.codegen.effects import Call, Copy, Enter
from mcutrain.codegen.memory import Lead
from mcutrain.codegen.names import Names
from mcutrain.codegen.passes.fusing import period_of
from mcutrain.codegen.passes.gaps import GappedTrees
from mcutrain.codegen.passes.logarithms import Scatter
from mcutrain.codegen.schedule import Array, Place, Step
from mcutrain.codegen.spelling import CType, Table, narrowest
from mcutrain.codegen.templates import evaluate
from mcutrain.program.operations import (
    Constant,
    Pool,
    Trees,
    Value,
)

# Here and in the templates, costs are those of a Cortex-M0+, as compiled.
_CALL_CYCLES = 12
_LOOP_CYCLES, _LOOP_BYTES = 7, 24  # with the store
_LOAD_CYCLES, _STATEMENT_BYTES = 2, 4
_NEVER = 2**32  # a step that leaves a lead of 0 as the only one allowed
_FEW_NUMBERS = 4  # to be copied by a statement each


def is_variable(array: Array) -> bool:
    """Whether an array is declared as one plain number."""
    return array.size == 1 and array.home in ("work", "state")


def element_at(place: Place, index: int = 0) -> Term:
    """One number of a value, in the body of an entry point."""
    array, offset = place.array, place.offset + index
    if array.values is not None:
        return Term(str(array.values[offset]))
    name = f"state->{array.name}" if array.home == "state" else array.name
    return Term(name if is_variable(array) else f"{name}[{offset}]", array.type)


def pointer_to(place: Place) -> str:
    """The address of a value, in the body of an entry point."""
    name = f"state->{place.array.name}" if place.array.home == "state" else place.array.name
    if is_variable(place.array):
        return f"&{name}"
    return f"{name} + {place.offset}" if place.offset else name


def index_type(window: Array) -> CType:
    """The type that holds where the oldest value of a window is."""
    return narrowest([0, window.size])


@dataclass(frozen=True)
class Operand:
    """An operand of a function: an array, or a single number that is passed by value."""

    name: str
    place: Place
    by_value: bool = False

    @property
    def type(self) -> CType:
        """Of each element."""
        return self.place.type

    @property
    def argument(self) -> str:
        """What a call passes."""
        return element_at(self.place).bare if self.by_value else pointer_to(self.place)

    def __str__(self) -> str:
        return f"{self.type} {self.name}" if self.by_value else f"const {self.type} *{self.name}"


@dataclass(frozen=True)
class Code:
    """A step as text, with what it costs."""

    definition: str = ""
    statements: str = ""
    """What stands in the routine, if that is not a plain call."""
    cycles: int = 0
    code_bytes: int = 0
    weight_bytes: int = 0


@dataclass(eq=False)
class Function:
    """What the template of a step's operation is given, as `f`."""

    step: Step
    symbol: str
    layer: Layer | None = None
    plan: Plan | None = None
    """The kernel that computes it, if one does."""
    line: int | None = None
    """If it is called for a few rows at a time, the elements in a line of its operands. A loop
    is then told its `count` of elements, and another function its `first` row and their `count`."""
    constants: Constants = field(init=False)

    @property
    def type(self) -> CType:
        """Of its output."""
        return self.step.place.type

    @property
    def index_type(self) -> CType:
        """Of the place in its window."""
        return index_type(self.step.place.array)

    @property
    def is_loop(self) -> bool:
        """Whether it is the plain C of element-wise steps."""
        return self.step.value.elementwise and not self.plan

    @cached_property
    def geometry(self) -> Geometry | None:
        """How it reads an image, if it computes a range of rows as `Layer` describes."""
        pool = self.step.value
        if not isinstance(pool, Pool):
            return self.layer.geometry if self.layer else None
        (height, width), (tall, wide), (down, across) = pool.shape, pool.window, pool.stride
        top, left, _, _ = pool.padding
        image = height, width, pool.channels, tall, wide, down, across, top, left
        return Geometry(*image, *pool.output_shape, groups=pool.channels)

    @property
    def scratch_bytes(self) -> int:
        """The working memory that it needs for the length of a call."""
        return self.plan.scratch_bytes if self.plan else 4 * self.step.value.scratch_words

    def repeats_within(self, line: int) -> bool:
        """Whether a loop has the same constants for each `line` elements."""
        value = self.step.value
        periods = [step.constants_period for step in steps_of(value)]
        periods += [period_of(source) for source in value.sources if isinstance(source, Constant)]
        return all(line % period == 0 for period in periods)

    @property
    def leads(self) -> dict[Array, Lead]:
        """The operands that its output may overwrite."""
        step, plan, image = self.step, self.plan, self.geometry
        if step.place.array.size != step.value.size:
            return {}
        if image and plan and plan.lead is not None and not step.operands[0].offset:
            source = step.operands[0]
            return {source.array: Lead(plan.lead, image.channels * source.type.size)}
        if not self.is_loop:
            return {}
        # A loop that takes one channel at a time can only write each element where it read it.
        in_order = period_in(step.value) is None
        leads, refused = {}, set()
        for value, place in zip(step.value.sources, step.operands, strict=True):
            is_alike = place.type.size == self.type.size and not place.offset
            fits = place.type.size >= self.type.size if in_order else is_alike
            if value.size == step.value.size and fits:
                leads[place.array] = Lead(0, 1 if in_order else _NEVER)
            else:
                refused.add(place.array)
        return {array: lead for array, lead in leads.items() if array not in refused}

    @cached_property
    def operands(self) -> list[Operand]:
        """Its parameters before the output."""
        value, places = self.step.value, self.step.operands
        if value.elementwise:
            return list(self._loop_parameters.values())
        if isinstance(value, Scatter):  # whose base is in the output already
            places = places[1:]
        names = value.operand_names if len(value.operand_names) == len(places) > 1 else ["input"]
        return [Operand(*each) for each in zip(names, places, strict=True)]

    @property
    def splits(self) -> SplitTable:
        """Those of a sum of trees."""
        value = self.step.value
        trees = value.trees if isinstance(value, GappedTrees) else value
        assert isinstance(trees, Trees)
        return split_table(trees)

    def table(self, key: str, numbers: ArrayLike) -> Table:
        """A table, which `c.opening` defines."""
        return self.constants.table(key, numbers)

    def code(self, context: Mapping[str, object]) -> Code:
        """Render it. `context` is what every C template is given."""
        value = self.step.value
        self.constants = Constants(self.symbol, context)
        if isinstance(value, Call | Enter):
            return Code()
        if value.elementwise:
            return self._elementwise(context)
        if self.plan and self.layer:
            return self._planned(self.plan, evaluate("c/layer.c.j2", **context, f=self)[0])
        template = f"c/operations/{value.operation}.c.j2"
        text, found = evaluate(template, **context, f=self, value=value)
        if self.plan:
            return self._planned(self.plan, text.strip())
        cycles = _CALL_CYCLES + found["cycles"]
        statements = found.get("statements", "")
        weight_bytes = self._table_bytes + found.get("weight_bytes", 0)
        return Code(text.strip(), statements, cycles, found["code_bytes"], weight_bytes)

    def cost(self, context: Mapping[str, object]) -> Code:
        """`code`, without the long text of a kernel."""
        return self._planned(self.plan, "") if self.plan else self.code(context)

    def _planned(self, plan: Plan, text: str) -> Code:
        return Code(text, "", _CALL_CYCLES + plan.cycles, plan.code_bytes, plan.weight_bytes)

    @property
    def _table_bytes(self) -> int:
        return sum(table.bytes for table in self.constants.tables.values())

    def _elementwise(self, context: Mapping[str, object]) -> Code:
        if not self.plan and (statements := self._as_statements(context)):
            return statements
        self.constants.tables.clear()
        value, names = self.step.value, Names()
        for parameter in self.operands:
            names.take(parameter.name)
        held: list[str] = []
        places = zip(value.sources, self.step.operands, strict=True)
        terms = [self._term(source, place, names, held) for source, place in places]
        body = body_of(value, terms, self.constants, names, context)
        loop = {"body": body, "held": held, "period": period_in(value)}
        text, _ = evaluate("c/loop.c.j2", **context, f=self, value=value, **loop)
        if self.plan:
            return self._planned(self.plan, text)
        loads = sum(source.size == value.size for source in value.sources)
        cycles = _CALL_CYCLES + value.size * (_LOOP_CYCLES + _LOAD_CYCLES * loads + body.cycles)
        weight_bytes = self._table_bytes + body.weight_bytes
        return Code(text, "", cycles, _LOOP_BYTES + body.code_bytes, weight_bytes)

    def _as_statements(self, context: Mapping[str, object]) -> Code | None:
        step = self.step
        if isinstance(step.value, Copy) and step.value.size <= _FEW_NUMBERS:
            bodies = [Body(element_at(step.operands[0], i)) for i in range(step.value.size)]
        elif step.value.size == 1:
            terms = [element_at(place) for place in step.operands]
            bodies = [body_of(step.value, terms, self.constants, Names(), context)]
        else:
            return None
        if bodies[0].definitions or self.constants.tables:
            return None
        array = step.place.array
        declared = f"const {self.type} " if array.home == "work" and is_variable(array) else ""
        statements = "\n".join(
            f"{declared}{element_at(step.place, index)} = {body.result.converted(self.type)};"
            for index, body in enumerate(bodies)
        )
        cycles = sum(body.cycles + _LOAD_CYCLES for body in bodies)
        return Code("", statements, cycles, sum(it.code_bytes + _STATEMENT_BYTES for it in bodies))

    @cached_property
    def _loop_parameters(self) -> dict[Array | Place, Operand]:
        """An array is passed once, however many operands lie in it."""
        value, names = self.step.value, Names()
        found: dict[Array | Place, tuple[Place, bool]] = {}
        for source, place in zip(value.sources, self.step.operands, strict=True):
            if place.array.home == "constant":
                continue
            if source.size == 1 and not self.plan:
                found[place] = place, True
            elif place.array not in found or place.offset < found[place.array][0].offset:
                found[place.array] = place, False

        def name_of(array: Array) -> str:
            return names.new(f"{array.name} values" if array.home == "parameter" else array.name)

        return {
            key: Operand("input" if len(found) == 1 else name_of(it[0].array), *it)
            for key, it in found.items()
        }

    def _term(self, source: Value, place: Place, names: Names, held: list[str]) -> Term:
        """An operand within the loop. What repeats is read into `held` variables, outside it."""
        index = "i" if source.size == self.step.value.size else "channel"
        if place.array.values is not None:
            key = place.array.name or "constants"
            return self.constants.entry(names.new(key), place.array.values, index)
        if source.size == 1 and not self.plan:
            return Term(self._loop_parameters[place].name, place.type)
        parameter = self._loop_parameters[place.array]
        if source.size == 1:
            index = "0"
        elif offset := place.offset - parameter.place.offset:
            index = f"{index} + {offset}"
        element = f"{parameter.name}[{index}]"
        if index.startswith("channel"):
            name = names.new(f"{parameter.name} here")
            held.append(f"const {place.type} {name} = {element};")
            return Term(name, place.type)
        return Term(element, place.type)


def symbol_of(prefix: str, step: Step, names: Set[str]) -> str:
    """A step's tables are named by more words after its symbol, so no other symbol may be."""
    words = step.name.split("_")
    extends = any("_".join(words[:n]) in names for n in range(1, len(words)))
    return f"{prefix}_step_{step.name}{'_values' if extends and not words[-1].isdigit() else ''}"
