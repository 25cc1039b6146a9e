"""Every operation of the integer program. docs/internals/arithmetic.md gives each in a line."""

from mcutrain.program.operations.linear import Conv, Dense, Sweep
from mcutrain.program.operations.pooling import Pool
from mcutrain.program.operations.quantised import Add, Requantise, Softmax
from mcutrain.program.operations.scaling import Compand, Lookup, Mask, Normalise, Rescale
from mcutrain.program.operations.signals import FilterBank, Summary
from mcutrain.program.operations.spectrum import Spectrum
from mcutrain.program.operations.state import Every, Infer, State, Window
from mcutrain.program.operations.trees import Trees
from mcutrain.program.operations.value import (
    LIMIT,
    MISSING,
    OPERATIONS,
    Bounds,
    BoundsError,
    Constant,
    Floats,
    Input,
    Ints,
    Value,
)
from mcutrain.program.operations.vectors import Combine, Join, Reduce, Take, Where

__all__ = [
    "LIMIT",
    "MISSING",
    "OPERATIONS",
    "Add",
    "Bounds",
    "BoundsError",
    "Combine",
    "Compand",
    "Constant",
    "Conv",
    "Dense",
    "Every",
    "FilterBank",
    "Floats",
    "Infer",
    "Input",
    "Ints",
    "Join",
    "Lookup",
    "Mask",
    "Normalise",
    "Pool",
    "Reduce",
    "Requantise",
    "Rescale",
    "Softmax",
    "Spectrum",
    "State",
    "Summary",
    "Sweep",
    "Take",
    "Trees",
    "Value",
    "Where",
    "Window",
]
