"""The input of an imported network, which has a shape where a table has named columns."""

import math
from dataclasses import dataclass

import numpy as np

from mcutrain.errors import McutrainError
from mcutrain.model.columns import Readings
from mcutrain.program.operations import LIMIT, MISSING, Ints
from mcutrain.program.operations.value import MAX_SIZE, require, whole


@dataclass(frozen=True)
class InputTensor:
    """`shape` leaves the batch out. `scale` is None unless the tensor came quantised.

    A device then takes the tensor's own integers, which stand for `(integer - zero_point) * scale`.
    Rows of data hold those integers too, unless the model `takes_floats`.
    """

    shape: tuple[int, ...]
    scale: float | None = None
    zero_point: int = 0
    takes_floats: bool = False

    def __post_init__(self) -> None:
        for side in self.shape:
            whole("a tensor's side", side, 1, MAX_SIZE)
        whole("a tensor's zero point", self.zero_point, -128, 255)
        require(self.scale is None or 0 < self.scale < math.inf, "a scale must be positive.")
        require(self.scale or not self.takes_floats, "only a quantised tensor converts floats.")

    @property
    def takes_integers(self) -> bool:
        """Whether readings are a quantised tensor's own integers."""
        return self.scale is not None and not self.takes_floats

    def quantise(self, readings: Readings) -> Ints:
        """Raw inputs, rounded as TFLite Micro does: in float32, with halves away from 0."""
        assert self.scale is not None
        if readings.dtype.kind != "f" and not self.takes_floats:
            return readings.astype(np.int64).clip(-LIMIT, LIMIT).astype(np.int32)
        require(not np.isinf(readings).any(), "a reading is infinite. Use NaN for a missing one.")
        steps = readings.astype(np.float64)
        if self.takes_floats:
            with np.errstate(over="ignore"):
                steps = (readings.astype(np.float32) / np.float32(self.scale)).astype(np.float64)
            steps = np.trunc(steps + np.copysign(0.5, steps)) + self.zero_point
        elif len(fractions := steps[steps % 1 > 0]):
            raise McutrainError(
                f"the model takes its input tensor's integers, and {fractions[0]:g} is not one. "
                "To give it real values, import it again with --float-inputs."
            )
        return np.where(np.isnan(steps), MISSING, steps.clip(-LIMIT, LIMIT)).astype(np.int32)
