"""A program value together with the real numbers that it stands for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mcutrain.program import simulator
from mcutrain.program.fixedpoint import rescale
from mcutrain.program.operations import Floats, Ints, Value

Matrix = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Fixed:
    """`value * scale + offset` is a real quantity; both have one number per channel.

    `samples` is what the simulator gives for the value on some training rows, so each lowering
    step calibrates on the very integers that a device would hold. `linear_in` is an earlier
    value, with the matrix and bias that make this one from it, for a dense layer to fold in.
    """

    value: Value
    scale: Floats
    offset: Floats
    samples: Ints
    linear_in: "tuple[Fixed, Floats, Floats] | None" = None

    def then(self, value: Value, scale: ArrayLike, offset: ArrayLike = 0.0) -> "Fixed":
        """`value`, which is made from this value alone, with its own meaning."""
        samples = simulator.trace([value], self.samples, given=self.value)[0]
        scales, offsets = np.broadcast_arrays(np.atleast_1d(scale), offset)
        return Fixed(value, scales.astype(np.float64), offsets.astype(np.float64), samples)

    @property
    def element_scale(self) -> Floats:
        """`scale`, repeated for each element."""
        return np.resize(self.scale, self.value.size)

    @property
    def element_offset(self) -> Floats:
        """`offset`, repeated for each element."""
        return np.resize(self.offset, self.value.size)

    @cached_property
    def reals(self) -> Matrix:
        """The samples as real numbers."""
        return self.to_reals(self.samples)

    def to_reals(self, integers: Ints) -> Matrix:
        """The real numbers that rows of this value stand for."""
        reals = integers.astype(np.float32)
        reals *= self.element_scale.astype(np.float32)
        reals += self.element_offset.astype(np.float32)
        return reals

    def on_grid(self, step: ArrayLike, low: int, high: int) -> "Fixed":
        """The real value as a whole number of `step`s, saturated at `low` and `high`."""
        zero = np.rint(-self.offset / self.scale)
        wanted = self.scale / np.asarray(step)
        value = rescale(self.value, wanted, low, high, offset=zero)
        # A multiplier that was rounded to 0 leaves a constant, for which any step will do.
        return self.then(value, self.scale / np.where(value.scale, value.scale, wanted))
