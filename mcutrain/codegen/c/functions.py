"""The C function of each step: its operands, its constants and its cost."""

from dataclasses import dataclass, replace

import numpy as np

from mcutrain.codegen.c.kernels.layer import Layer
from mcutrain.codegen.logarithms import Scatter
from mcutrain.codegen.rescaling import Rescaling
from mcutrain.codegen.schedule import Place, Step
from mcutrain.codegen.spelling import CType, Table, narrowest
from mcutrain.program.operations import (
    Combine,
    Compand,
    Constant,
    Conv,
    Dense,
    Join,
    Lookup,
    Reduce,
    Rescale,
    Sweep,
    Take,
    Value,
    Where,
    Window,
)

_CALL_CYCLES = 12
_DIRECT_LOOKUP_CYCLES = 12
_BYTES_WORTH_A_DIRECT_LOOKUP = 260
# On a Cortex-M0+, as compiled: cycles for each element handled, and bytes of code.
_COSTS = {
    "constant": (9, 20),
    "dense": (0, 0),
    "conv": (0, 0),
    "sweep": (11, 90),
    "rescale": (0, 70),
    "mask": (12, 50),
    "lookup": (28, 70),
    "compand": (10, 110),
    "normalise": (70, 130),
    "combine": (12, 30),
    "where": (15, 40),
    "reduce": (8, 90),
    "take": (11, 30),
    "scatter": (11, 30),
    "join": (9, 40),
    "window": (12, 50),
    "infer": (0, 0),
}


@dataclass(frozen=True, eq=False)
class Operand:
    """An array parameter, or a constant of the function's own."""

    name: str
    size: int
    type: CType
    table: Table | None = None


@dataclass(frozen=True, eq=False)
class Function:
    """What the template of a step's operation is given, beside the step."""

    step: Step
    operands: list[Operand]
    tables: dict[str, Table]
    rescaling: Rescaling | None
    layer: Layer | None

    @property
    def weight_bytes(self) -> int:
        """The size of its constants, without those of its layer."""
        held = [each.table for each in self.operands if each.table and not each.table.uniform]
        tables = sum(table.bytes for table in (*held, *self.tables.values()))
        return tables + (self.rescaling.bytes if self.rescaling else 0)

    @property
    def code_bytes(self) -> int:
        """An estimate, without its layer's kernel."""
        return _COSTS[self.step.value.operation][1]

    @property
    def cycles(self) -> int:
        """An estimate, without its layer's kernel."""
        value = self.step.value
        each = self.rescaling.cycles if self.rescaling else _COSTS[value.operation][0]
        elements = value.size
        if isinstance(value, Lookup) and not value.shift:
            each = _DIRECT_LOOKUP_CYCLES
        elif isinstance(value, Sweep):
            elements = value.weights.size * min(value.sweeps, 3)  # recall mostly settles by then
        elif isinstance(value, Reduce | Window | Scatter):
            elements = value.source.size
        elif isinstance(value, Compand) and self.tables:
            bent = len(self.tables["channels"].values) * value.size // len(value.precision)
            elements += 7 * bent  # a logarithm costs as much as seven copies
        return _CALL_CYCLES + each * elements


def function_of(prefix: str, step: Step, takes_images: bool, spare_bytes: int) -> Function:
    """Gather what is needed to write a step. `prefix` starts each of its symbols, and a lookup may
    take `spare_bytes` to go faster."""
    if isinstance(step.value, Lookup):
        step = replace(step, value=_without_interpolation(step.value, spare_bytes))
    name, value = f"{prefix}_{step.name}", step.value
    sources = value.sources[1:] if isinstance(value, Scatter) else value.sources
    operands = [
        _operand(name, *each)
        for each in zip(_operand_names(value), sources, step.operands, strict=True)
    ]
    if isinstance(value, Constant):
        operands = [_operand(name, "values", value, None)]
    tables = {key: Table.of(f"{name}_{key}", numbers) for key, numbers in _arrays(value).items()}
    rescaling = Rescaling.of(value) if isinstance(value, Rescale) else None
    layer = None
    if isinstance(value, Dense | Conv):
        types = operands[0].type, step.place.type
        layer = Layer.of(name, value, step.result, types, _density(step, takes_images))
    return Function(step, operands, tables, rescaling, layer)


def _without_interpolation(curve: Lookup, spare_bytes: int) -> Lookup:
    """The same curve with an entry for every source, if enough elements use it to pay for that."""
    size = (curve.end - curve.start + 1) * narrowest(curve.table).size
    if size > min(spare_bytes, curve.size * _BYTES_WORTH_A_DIRECT_LOOKUP):
        return curve
    return Lookup(curve.source, curve.compute(np.arange(curve.start, curve.end + 1)), curve.start)


def _operand_names(value: Value) -> list[str]:
    if isinstance(value, Combine):
        return ["left", "right"]
    if isinstance(value, Where):
        return ["condition", "chosen", "otherwise"]
    if isinstance(value, Join) and len(value.parts) > 1:
        return [f"part{number + 1}" for number in range(len(value.parts))]
    return ["input"] * bool(value.sources)


def _operand(function: str, name: str, source: Value, place: Place | None) -> Operand:
    if place:
        return Operand(name, source.size, place.type)
    table = Table.of(f"{function}_{name}", source.bounds.low)
    return Operand(name, source.size, table.type, table)


def _arrays(value: Value) -> dict[str, np.ndarray]:
    if isinstance(value, Sweep):
        return {"weights": value.weights, "bias": value.bias}
    if isinstance(value, Lookup):
        # The last entry is repeated, so that interpolation needs no test for the end.
        return {"table": np.append(value.table, value.table[-1:][: bool(value.shift)])}
    if isinstance(value, Compand):
        reached = value.source.bounds.per_channel(len(value.precision))
        bent = np.flatnonzero(np.maximum(-reached.low, reached.high) >> value.precision > 1)
        return {"channels": bent, "precision": value.precision[bent]} if len(bent) else {}
    if isinstance(value, Scatter):
        return {"indices": value.indices}
    if isinstance(value, Take):
        # Tiles and reordered pixels are runs of one length, so only their starts are stored.
        breaks = np.flatnonzero(np.diff(value.indices) != 1) + 1
        return {"starts": value.indices[:: np.gcd.reduce([*breaks, value.size])]}
    return {}


def _density(step: Step, takes_images: bool) -> float:
    """About half of all rectified values, flags and pixels are 0, but hardly any readings."""
    source, place = step.value.sources[0], step.operands[0]
    is_reading = place and place.base == "scaled" and not takes_images
    inputs = step.value.patch_bounds if isinstance(step.value, Conv) else source.bounds
    is_rectified = not inputs.low.any() and not isinstance(source, Lookup)
    return 0.5 if is_rectified and (source.bounds.high.max() == 1 or not is_reading) else 1.0
