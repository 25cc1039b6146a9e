"""The device's input scaling for a foreign model, and the model's inputs in terms of it."""

from dataclasses import replace

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.errors import McutrainError
from mcutrain.program import simulator
from mcutrain.program.columns import Feature, encode
from mcutrain.program.fixedpoint import rescale
from mcutrain.program.operations import LIMIT, Combine, Constant, Floats, Input, Join, Take, Value
from mcutrain.program.operations.scaling import Rescale
from mcutrain.training.fixed import Fixed
from mcutrain.training.importers.foreign import Foreign
from mcutrain.training.importers.rows import Rows
from mcutrain.training.importers.signals import Indices, Signal
from mcutrain.training.ranges import Range, fit_range
from mcutrain.training.scaling import Inputs

_HEADROOM = 0.2  # of a column's span on each side: the data may be a small sample
_SAMPLED_CELLS, _FEWEST_SAMPLES, _MOST_SAMPLES = 400_000, 200, 4000
_POOLED_CELLS = 500_000


class ForeignScaling:
    """Linear ranges for the model's inputs. The pixels of one channel of an image share theirs.

    The model's own input is `(reading - mean) / spread`, each given per feature. The network's is
    the reading over its range's span, centred unless it is a pixel, so that padding stays exact.
    """

    def __init__(self, foreign: Foreign, rows: Rows, mean: Floats, spread: Floats) -> None:
        dataset, self._entry, self._inputs = rows.dataset, foreign.entry, rows.inputs
        self._mean, self._spread = mean, spread
        self._is_image = len(foreign.first.shape) == 3 or bool(dataset.image)
        count = min(max(_SAMPLED_CELLS // len(rows.inputs), _FEWEST_SAMPLES), _MOST_SAMPLES)
        self.sample_rows = np.random.default_rng(0).permutation(len(dataset))[:count]
        self.features, self._ranges = self._fitted(dataset, groups(foreign, rows))
        if all(each.low == each.high for each in self._ranges):
            raise McutrainError(f"no input varies in {dataset.name}. Calibrate on more rows.")
        self._unit = np.ldexp(1.0, [-feature.exponent for feature in self.features])
        self._raw = encode(self.features, dataset.readings[self.sample_rows])
        low, high, usual = self._ends()
        self._span = np.where(high > low, high - low, np.inf)
        self._centre = np.where(self._is_image & (high > low), 0, usual)
        self.usual: Floats = usual * self._unit

    def _fitted(
        self, dataset: Dataset, group_of: Indices
    ) -> tuple[tuple[Feature, ...], list[Range]]:
        features, ranges = list(dataset.features), [Range(0, 0, 0)] * len(group_of)
        for group in np.unique(group_of):
            members = np.flatnonzero(group_of == group)
            cells = dataset.readings[:: len(dataset) * len(members) // _POOLED_CELLS + 1, members]
            feature = features[members[0]]
            if feature.categories:
                ranges[members[0]] = Range(-1, len(feature.categories), usual=-1)
                continue
            if self._is_image:
                feature = Feature.of_numbers("", cells)
            fitted = self._range(feature, cells.reshape(-1, 1))
            for member in members:
                features[member] = replace(feature, name=features[member].name)
                ranges[member] = self._filled(fitted, member, feature)
        return tuple(features), ranges

    def _range(self, feature: Feature, cells: Floats) -> Range:
        raw = encode([feature], cells)[:, 0]
        fitted = fit_range(feature, raw, logarithms=False, headroom=_HEADROOM)
        if self._is_image and feature.low == 0:  # from black to white, and no further
            is_full = feature.high in (1, 255)
            return replace(fitted, low=0, high=int(raw.max()) if is_full else fitted.high)
        return fitted

    def _filled(self, fitted: Range, column: int, feature: Feature) -> Range:
        """The range with the model's own stand-in for a missing reading."""
        fill = self._entry.fills.get(int(self._inputs[column]))
        if fill is None:
            return fitted
        reading = (fill * self._spread[column] + self._mean[column]) * 2.0**feature.exponent
        usual = round(np.clip(reading, -LIMIT // 2, LIMIT // 2))
        return Range(min(fitted.low, usual), max(fitted.high, usual), usual)

    def _ends(self) -> Floats:
        return np.array([(each.low, each.high, each.usual) for each in self._ranges], float).T

    def inputs(self, bits: int) -> Inputs:
        """The scaled inputs at a width. Whole numbers that fit it stay exact."""
        low, high, usual = self._ends()
        is_code = np.array([bool(feature.categories) for feature in self.features])
        top = 2 ** (bits - 1) - 1
        if self._is_image and (low >= 0).all():
            zero, top = low, 2 * top + 1
        else:
            zero = np.where(is_code | self._is_image & (low * high <= 0), 0, (low + high) // 2)
        reach = np.maximum(np.maximum(zero - low, high - zero), 1)
        full = min(reach.max(), top)
        scale = np.where(is_code, 1, np.where(reach <= full, full // reach, full / reach))
        least, most, missing = (np.rint((each - zero) * scale) for each in (low, high, usual))
        scaled = rescale(Input(len(low)), scale, least, most, offset=zero, missing=missing)
        step = 1 / np.resize(scaled.scale, len(low)) / self._span
        # The idle weights of a constant column must not set the scale of their rows.
        step = np.where(step > 0, step, step[step > 0].min() / 1000)
        value, labels = self._with_labels(scaled, int(full)), len(self._entry.labels)
        steps = np.append(step, np.full(labels, 1 / full))
        offsets = np.append((zero - self._centre) / self._span, np.zeros(labels))
        samples = simulator.trace([value], self._raw)[0]
        return Inputs(self.features, scaled, Fixed(value, steps, offsets, samples))

    def _with_labels(self, scaled: Rescale, hot: int) -> Value:
        if not self._entry.labels:
            return scaled
        columns = self._inputs.searchsorted([index for index, _ in self._entry.labels])
        codes = [
            self.features[column].categories.index(label)
            for column, (_, label) in zip(columns, self._entry.labels, strict=True)
        ]
        matches = Combine("equal", Take(scaled, columns), Constant(codes))
        return Join([scaled, Rescale(matches, 0, 1, multiplier=hot)])

    def enter(self, signal: Signal) -> Signal:
        """A signal of the model's inputs, as one of `inputs(bits).fixed`."""
        count, labels = len(self._inputs), len(self._entry.labels)
        position = np.zeros(self._entry.size + labels, np.intp)
        position[self._inputs], position[self._entry.size :] = (
            range(count),
            range(count, count + labels),
        )
        span = np.where(np.isinf(self._span), 0, self._span)
        gain = np.append(span * self._unit / self._spread, np.ones(labels))
        shift = np.append((self._centre * self._unit - self._mean) / self._spread, np.zeros(labels))
        index = position[signal.index]
        return Signal(
            signal.stage,
            count + labels,
            index,
            signal.gain * gain[index],
            signal.shift + signal.gain * shift[index],
        )


def groups(foreign: Foreign, rows: Rows) -> Indices:
    """For each feature, its channel in an image or a sequence, or else its own number."""
    first, numbers = foreign.first, np.arange(len(rows.inputs))
    if len(first.shape) != 3:
        return numbers % rows.dataset.image[2] if rows.dataset.image else numbers
    channel_of = np.zeros(foreign.entry.size, np.intp)
    channel_of[first.index] = np.arange(first.shape[2])
    return channel_of[rows.inputs]
