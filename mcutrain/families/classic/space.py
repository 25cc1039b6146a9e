"""The space in which a device measures distances: every input on one integer grid.

There `|x - c|^2 / 2 = |x|^2 / 2 - (c . x - |c|^2 / 2)`. The bracket is a dense layer, so the
distances to all centres share the fast kernels, and one norm serves them all.
"""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.nn.graph import (
    NARROW,
    Matrix,
)
from mcutrain.options import option
from mcutrain.program.operations import (
    LIMIT,
    Combine,
    Constant,
    Dense,
    Floats,
    Join,
    Lookup,
    Reduce,
    Rescale,
    Value,
)
from mcutrain.quantise.pca import fit_projection
from mcutrain.quantise.policies import SharedUnit, Standardised
from mcutrain.quantise.scaling import Inputs, Scaler, ScalingOptions, calibration_rows
from mcutrain.quantise.tensor import WIDE

_SAMPLED_ROWS = 2000  # enough for each column's mean
_FEWEST_ALIKE = 4  # fewer columns may share a range by chance
_HEADROOM = 1.5  # a stranger can lie clearly outside; it costs over half a bit


@dataclass(frozen=True, kw_only=True)
class SpaceOptions(ScalingOptions):
    """Options for a family that measures distances."""

    standardise: str | None = option(
        None,
        "Give each column the same spread [unless they share a range, as pixels do].",
        kind=str,
        choices=("yes", "no"),
    )


class Space:
    """`points` are the training rows, in standard deviations or in the columns' shared unit.

    With `headroom`, a reading saturates only well outside the training range, so that it can be
    seen to be far away.
    """

    def __init__(self, dataset: Dataset, options: SpaceOptions, headroom: bool = False) -> None:
        self._dataset, self._headroom = dataset, headroom
        wanted = options.standardise
        self.standardised = wanted == "yes" if wanted else not _share_a_unit(dataset)
        self._fine = self._in_deviations() if self.standardised else self._in_shared_unit(WIDE)
        self._projection = fit_projection(self._fine.tensor, options.pca) if options.pca else None
        self.fine = self._projected(self._fine, WIDE)
        self.points = self.fine.matrix(dataset.readings)

    @property
    def note(self) -> str:
        """How distances are measured, for the user."""
        if self.standardised:
            return "Distances are in standard deviations of each column."
        return (
            "Distances are in the unit that the columns share. If they do not: --standardise yes."
        )

    def grid(self, bits: int = NARROW) -> "IntegerDistances":
        """The inputs as integers of up to `bits` bits, all with one step."""
        size = self.fine.tensor.value.size
        top = min(2 ** (bits - 1) - 1, int(np.sqrt(LIMIT / size) / 2))
        if not self.standardised and not self._projection and top == 2 ** (bits - 1) - 1:
            return IntegerDistances(self._in_shared_unit(bits))
        peak = float(np.abs(self.points).max()) * (_HEADROOM if self._headroom else 1)
        tensor = self._projected(self._fine, bits).tensor.requantised(peak / top, -top, top)
        return IntegerDistances(replace(self._fine, tensor=tensor))

    def _projected(self, inputs: Inputs, bits: int) -> Inputs:
        if not self._projection:
            return inputs
        return replace(inputs, tensor=self._projection(inputs.tensor, bits))

    def _in_deviations(self) -> Inputs:
        features, readings = self._dataset.features, self._dataset.readings
        spare = 1.0 if self._headroom else 0.0
        policy = Standardised(features, readings, not self._headroom, spare)
        inputs = Scaler(features, policy, readings[calibration_rows(len(readings))]).inputs(WIDE)
        samples, bounds = inputs.tensor.samples, inputs.tensor.value.bounds
        spread = 1 / inputs.tensor.scale
        if self._headroom:
            # No spread counts as under a tenth of the range: here, that without the headroom.
            seen = np.ptp(samples, axis=0)
            widened = (seen > 0) & (seen < bounds.high - bounds.low)
            spread = np.where(widened, np.maximum(samples.std(axis=0), seen / 10), spread)
        # The origin is a whole number, or the grid would be shifted by its rounding.
        origin = np.rint(samples.mean(axis=0))
        return replace(
            inputs, tensor=replace(inputs.tensor, scale=1 / spread, offset=-origin / spread)
        )

    def _in_shared_unit(self, bits: int) -> Inputs:
        features, readings = self._dataset.features, self._dataset.readings
        samples = readings[:: len(readings) // _SAMPLED_ROWS + 1]
        spare = (_HEADROOM - 1) / 2 if self._headroom else 0.0
        return Scaler(features, SharedUnit.of(features, samples, spare), samples).inputs(bits)


def _share_a_unit(dataset: Dataset) -> bool:
    """Whether the columns are pixels, or most have one range that holds all the others."""
    features = dataset.features
    if any(each.categories for each in features):
        return False
    (low, high), alike = Counter((each.low, each.high) for each in features).most_common(1)[0]
    inside = all(low <= each.low and each.high <= high for each in features)
    return bool(dataset.image) or (inside and alike >= max(len(features) / 2, _FEWEST_ALIKE))


class IntegerDistances:
    """Distances on a device. One unit of `closeness` or `half_norm` is `step ** 2`."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.step = float(np.median(inputs.tensor.scale))
        value = inputs.tensor.value
        self.half_norm = Rescale(Reduce("sum", Combine("multiply", value, value)), 0, LIMIT, 0, 1)

    def closeness(self, centres: Matrix, bonus: Floats | float = 0.0) -> Dense:
        """`c . x - |c|^2 / 2 + bonus` for each centre: the nearest has the most."""
        tensor = self.inputs.tensor
        top = tensor.value.bounds.magnitude
        codes = np.rint(centres / tensor.element_scale).clip(-top, top).astype(np.int64)
        bias = np.rint(bonus / self.step**2) - np.square(codes).sum(axis=1) // 2
        return Dense(tensor.value, codes, bias)

    def in_range(self) -> Value:
        """1 unless some reading is so far out that it saturates. The space needs `headroom`."""
        scaled, features = self.inputs.scaled, self.inputs.features
        low, high = scaled.bounds.low, scaled.bounds.high
        never = (low == high) | np.array([len(each.categories) > 0 for each in features])
        above = Combine("at_least", scaled, Constant(np.where(never, low, low + 1)))
        below = Combine("at_least", Constant(np.where(never, high, high - 1)), scaled)
        return Reduce("min", Join([above, below]))

    def half_squares(self, closeness: Value) -> Value:
        """Half the squared distances that go with values of `closeness`."""
        return Combine("subtract", self.half_norm, closeness)


def one_hot(winner: Value, labels: list[int], classes: int) -> Value:
    """A score of 1 for the class that `labels` gives the winning unit, and 0 for the others."""
    return Combine("equal", Lookup(winner, labels), Constant(np.arange(classes)))
