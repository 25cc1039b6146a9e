"""The space in which a device measures distances: every input on one integer grid.

There `|x - c|^2 / 2 = |x|^2 / 2 - (c . x - |c|^2 / 2)`. The bracket is a dense layer, so the
distances to all centres share the fast kernels, and one norm serves them all.
"""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.errors import McutrainError
from mcutrain.model.columns import encode
from mcutrain.nn.fixed import Fixed, Matrix
from mcutrain.nn.network import NARROW
from mcutrain.options import option
from mcutrain.program import simulator
from mcutrain.program.fixedpoint import rescale
from mcutrain.program.operations import (
    LIMIT,
    Combine,
    Constant,
    Dense,
    Floats,
    Input,
    Join,
    Lookup,
    Reduce,
    Rescale,
    Value,
)
from mcutrain.quantise.lowering import WIDE
from mcutrain.quantise.pca import fit_projection
from mcutrain.quantise.scaling import Inputs, Scaling, ScalingOptions

_SAMPLED_ROWS = 2000
_FEWEST_ALIKE = 4
_HEADROOM = 1.5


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
        self._projection = options.pca and fit_projection(self._fine.fixed, options.pca)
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

    def grid(self, bits: int = NARROW) -> "Grid":
        """The inputs as integers of up to `bits` bits, all with one step."""
        size = self.fine.fixed.value.size
        top = min(2 ** (bits - 1) - 1, int(np.sqrt(LIMIT / size) / 2))
        if not self.standardised and not self._projection and top == 2 ** (bits - 1) - 1:
            return Grid(self._in_shared_unit(bits))
        peak = float(np.abs(self.points).max()) * (_HEADROOM if self._headroom else 1)
        fixed = self._projected(self._fine, bits).fixed.on_grid(peak / top, -top, top)
        return Grid(replace(self._fine, fixed=fixed))

    def _projected(self, inputs: Inputs, bits: int) -> Inputs:
        if not self._projection:
            return inputs
        return replace(inputs, fixed=self._projection(inputs.fixed, bits))

    def _in_deviations(self) -> Inputs:
        features, readings = self._dataset.features, self._dataset.readings
        spare = 1.0 if self._headroom else 0.0
        inputs = Scaling(features, readings, not self._headroom, headroom=spare).inputs(WIDE)
        samples, bounds = inputs.fixed.samples, inputs.fixed.value.bounds
        spread = 1 / inputs.fixed.scale
        if self._headroom:
            # Scaling counts no spread as under a tenth of the range, which must be the usual one.
            usual = np.ptp(samples, axis=0)
            widened = (usual > 0) & (usual < bounds.high - bounds.low)
            spread = np.where(widened, np.maximum(samples.std(axis=0), usual / 10), spread)
        # The origin is a whole number, or the grid would be shifted by its rounding.
        origin = np.rint(samples.mean(axis=0))
        return replace(
            inputs, fixed=replace(inputs.fixed, scale=1 / spread, offset=-origin / spread)
        )

    def _in_shared_unit(self, bits: int) -> Inputs:
        features, readings = self._dataset.features, self._dataset.readings
        readings = readings[:: len(readings) // _SAMPLED_ROWS + 1]
        low, high = min(each.low for each in features), max(each.high for each in features)
        if low == high:
            raise McutrainError("no input column varies, so there is nothing to learn from.")
        top, raw_units = 2 ** (bits - 1) - 1, np.ldexp(1.0, [each.exponent for each in features])
        whole = bool((raw_units == 1).all())
        spare = max((high - low) * (_HEADROOM - 1) / 2, whole) if self._headroom else 0
        per_unit = 2 * top / (high - low + 2 * spare)
        # Whole numbers stay exact.
        per_unit = np.floor(per_unit) if whole and per_unit > 1 else per_unit
        origin, start = np.rint(low * raw_units), -round((high - low) * per_unit / 2)
        known = ~np.isnan(readings)
        usual = readings.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
        value = rescale(
            Input(len(features)),
            per_unit / raw_units,
            -top,
            top,
            offset=origin,
            zero_point=start,
            missing=np.rint((usual - low) * per_unit + start).clip(start, -start),
        )
        samples = simulator.trace([value], encode(features, readings))[0]
        step = np.full(value.size, 1 / per_unit)
        return Inputs(features, value, Fixed(value, step, np.zeros(value.size), samples))


def _share_a_unit(dataset: Dataset) -> bool:
    """Whether the columns are pixels, or most have one range that holds all the others."""
    features = dataset.features
    if any(each.categories for each in features):
        return False
    (low, high), alike = Counter((each.low, each.high) for each in features).most_common(1)[0]
    inside = all(low <= each.low and each.high <= high for each in features)
    return bool(dataset.image) or (inside and alike >= max(len(features) / 2, _FEWEST_ALIKE))


class Grid:
    """Distances on a device. One unit of `closeness` or `half_norm` is `step ** 2`."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.step = float(np.median(inputs.fixed.scale))
        value = inputs.fixed.value
        self.half_norm = Rescale(Reduce("sum", Combine("multiply", value, value)), 0, LIMIT, 0, 1)

    def closeness(self, centres: Matrix, bonus: Floats | float = 0.0) -> Dense:
        """`c . x - |c|^2 / 2 + bonus` for each centre: the nearest has the most."""
        fixed = self.inputs.fixed
        top = fixed.value.bounds.magnitude
        codes = np.rint(centres / fixed.element_scale).clip(-top, top).astype(np.int64)
        bias = np.rint(bonus / self.step**2) - np.square(codes).sum(axis=1) // 2
        return Dense(fixed.value, codes, bias)

    def in_range(self) -> Value:
        """1 unless some reading is so far out that it saturates. The space needs `headroom`."""
        scaled, features = self.inputs.scaled, self.inputs.features
        low, high = scaled.bounds.low, scaled.bounds.high
        never = (low == high) | np.array([len(each.categories) > 0 for each in features])
        above = Combine("at_least", scaled, Constant(low + 1 - never))
        below = Combine("at_least", Constant(high - 1 + never), scaled)
        return Reduce("min", Join([above, below]))

    def half_squares(self, closeness: Value) -> Value:
        """Half the squared distances that go with values of `closeness`."""
        return Combine("subtract", self.half_norm, closeness)


def one_hot(winner: Value, labels: list[int], classes: int) -> Value:
    """A score of 1 for the class that `labels` gives the winning unit, and 0 for the others."""
    return Combine("equal", Lookup(winner, labels), Constant(np.arange(classes)))
