"""What a kernel is given, and what it offers."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mcutrain.codegen.rescaling import Rescaling
from mcutrain.codegen.spelling import CType
from mcutrain.program.operations import Bounds, Ints, Rescale


@dataclass(frozen=True, eq=False)
class Coding:
    """Weights as unsigned codes of `bits` bits: `weight = code * step + lowest`."""

    bits: int
    step: int
    lowest: int


@dataclass(frozen=True)
class Lines:
    """Inputs that lie in lines of `length`, each of which starts `pitch` after the last."""

    length: int
    pitch: int


COPY_CYCLES = 5
"""To copy one input of a convolution's patch."""

_CODINGS = (Coding(2, 2, -3), Coding(2, 1, -2), Coding(4, 1, -8), Coding(8, 1, -128))


@dataclass(frozen=True, eq=False)
class Layer:
    """The job of the C function `void NAME(const input_type *input, output_type *output)`:
    `weights @ input + bias`, then `rescale` if there is one. A convolution calls it per patch.

    A kernel may not assume that either pointer is aligned beyond its type.
    """

    name: str
    weights: Ints
    bias: Ints
    inputs: Bounds
    input_type: CType
    output_type: CType
    rescale: Rescale | None
    calls: int = 1
    density: float = 1.0
    """The expected share of inputs that are not 0. It steers the choice, never the result."""
    lines: Lines | None = None
    """How every patch lies in the image, if a convolution has no padding."""
    is_compact: bool = False
    """The goal is size."""

    @property
    def rows(self) -> int:
        """The number of outputs."""
        return int(self.weights.shape[0])

    @property
    def columns(self) -> int:
        """The number of inputs."""
        return int(self.weights.shape[1])

    @cached_property
    def rescaling(self) -> Rescaling | None:
        """`rescale`, as the macros of `c/parts.j2` take it."""
        return Rescaling.of(self.rescale) if self.rescale else None

    @cached_property
    def coding(self) -> Coding | None:
        """The fewest bits that hold every weight, if 8 are enough."""
        for coding in _CODINGS:
            codes, off_grid = np.divmod(self.weights - coding.lowest, coding.step)
            if not off_grid.any() and codes.min() >= 0 and codes.max() < 1 << coding.bits:
                return coding
        return None

    @property
    def is_low_bit(self) -> bool:
        """Whether weights have 2 or 4 bits."""
        return bool(self.coding and self.coding.bits < 8)

    @property
    def stays_packed(self) -> bool:
        """Whether only plans that store 2 or 4 bits a weight may be offered, however slow."""
        return self.is_compact and self.is_low_bit

    @property
    def codes(self) -> Ints:
        """The weights in that coding."""
        assert self.coding
        return (self.weights - self.coding.lowest) // self.coding.step

    @cached_property
    def products(self) -> Bounds:
        """The bounds of each weight times its input, as (rows, columns)."""
        ends = self.weights * self.inputs.low, self.weights * self.inputs.high
        return Bounds(np.minimum(*ends), np.maximum(*ends))


@dataclass(frozen=True, eq=False)
class Plan:
    """One kernel's code for one layer. `template` is rendered with `layer` and `context`."""

    template: str
    context: Mapping[str, object]
    cycles: int
    """For one call."""
    code_bytes: int
    weight_bytes: int
    """All constants: weights, biases and those of the fused rescale."""
    stack_bytes: int
    condition: str = ""
    """The preprocessor test for the code to apply. Where it fails, portable C is compiled."""
    in_place: bool = False
    """The input is read from the layer's `lines`. `cycles` is then less the copy that is saved."""

    @property
    def flash_bytes(self) -> int:
        """Code and constants."""
        return self.code_bytes + self.weight_bytes


Kernel = Callable[[Layer], Iterable[Plan]]
"""Offers the plans that it can prove exact for a layer, which may be none."""
