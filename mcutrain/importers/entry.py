"""The device's input scaling for a traced model, and the model's inputs in terms of it."""

import math
from dataclasses import replace

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.errors import McutrainError
from mcutrain.importers.rows import Rows
from mcutrain.importers.tensors import Tensor
from mcutrain.importers.traced import TracedModel
from mcutrain.model.columns import Feature, encode, numbered
from mcutrain.nn import graph
from mcutrain.nn.branches import Indices
from mcutrain.nn.graph import NARROW
from mcutrain.program.fixedpoint import rescale
from mcutrain.program.operations import LIMIT, MISSING, Floats, Input, Ints
from mcutrain.quantise.ranges import fit_range
from mcutrain.quantise.scaling import Scaled

# A column's range has room to spare, in spans on each side, since the data may be a small sample.
_NARROW_ROOM, _WIDE_ROOM = 0.2, 1.0
_WILD = 16  # spans; a reading further out than this stretches no range
_WIDE_BITS = 14  # so that the wide range is still much finer than the narrow one
_ROWS_FOR_A_RANGE = 500  # a fresh reading then falls outside it once in 250 times
_STRETCH = 0.5  # about how much further the extremes of many rows lie than those of few
_LONGEST_TAIL = 8  # times as far from the median as any reading seen
_WHITES = (1, 255)  # a pixel that reaches one of these can go no higher
# Widening lowers the graph many times, so large inputs get fewer samples.
_SAMPLED_CELLS, _FEWEST_SAMPLES, _MOST_SAMPLES = 400_000, 200, 4000
_MOST_NAMED_ELEMENTS = 32  # a header's macros for more would only be scrolled past
_TENSOR_BITS = 27  # for its largest reading, which leaves room for one 8 times as large
_POOLED_CELLS = 500_000  # more pixels would not move a channel's range


class AsTrained:
    """The scaler's policy for an import: linear ranges, shared by the pixels of one channel.

    Training may clip a column or take its logarithm, but an original has learnt from the readings
    as they are. So the wide ranges hold all but wild ones, and show what narrow ones cost.

    The model's own input is `(reading - mean) / spread`, each given per feature. The network's is
    the reading over its range's span, centred unless it is a pixel, so that padding stays exact.
    """

    def __init__(self, traced: TracedModel, rows: Rows, mean: Floats, spread: Floats) -> None:
        dataset, self._entry, self._inputs = rows.dataset, traced.entry, rows.inputs
        self._mean, self._spread = mean, spread
        self._is_image = len(traced.first.shape) == 3 or bool(dataset.image)
        # A few rows say little about a range, and a quantity goes on changing far past it.
        is_unsure = dataset.task == "regress" or len(dataset) < _ROWS_FOR_A_RANGE
        self._always_wide = is_unsure and not dataset.image
        group_of = groups(traced, rows)
        if is_tensor(traced, rows) and not self._is_image:
            dataset = _with_one_exponent(dataset)
        self.features, ends = self._fitted(dataset, group_of)
        # Where the groups repeat, as a pixel's channels do, a device keeps their constants once.
        count = int(group_of.max()) + 1
        repeats = np.array_equal(group_of, np.resize(group_of[:count], len(group_of)))
        self._period = count if repeats and not self._entry.fills else len(group_of)
        self._unit = np.ldexp(1.0, [-feature.exponent for feature in self.features])
        self._fill = self._with_fills(ends[0])
        least, most = self._fill - LIMIT // 2, self._fill + LIMIT // 2
        self._lows = ends[1:3].clip(least, self._fill)
        self._highs = ends[3:].clip(self._fill, most)
        self._span = self._highs[0] - self._lows[0]
        if not self._span.any():
            raise McutrainError(f"no input varies in {dataset.name}. Calibrate on more rows.")
        self._centre = np.where(self._is_image & (self._span > 0), 0, self._fill)
        self._scaled_inputs = graph.Input((len(self._inputs) + len(self._entry.labels),))

    @property
    def fills(self) -> Floats:
        """What each feature counts as where it is missing."""
        return self._fill * self._unit

    def samples(self, dataset: Dataset) -> Floats:
        """The rows that lowering calibrates on.

        Few rows leave the hidden units too little room, so copies further out are added, and a
        row at the end of each long tail.
        """
        count = min(max(_SAMPLED_CELLS // len(self.features), _FEWEST_SAMPLES), _MOST_SAMPLES)
        rows = np.random.default_rng(0).permutation(len(dataset))[:count]
        readings = dataset.readings[rows].astype(np.float64)
        if not self._always_wide:
            return readings
        is_number = np.array([not feature.categories for feature in self.features])
        copies = [readings]
        if len(dataset) < _ROWS_FOR_A_RANGE:
            copies.append(readings + (readings - self.fills) * np.where(is_number, _STRETCH, 0))
        for ends in (self._lows, self._highs):
            is_tail = is_number & (np.abs(ends[1] - ends[0]) > 2 * _WIDE_ROOM * self._span)
            columns = np.flatnonzero(is_tail)[:_FEWEST_SAMPLES]
            far = np.tile(self.fills, (len(columns), 1))
            far[np.arange(len(columns)), columns] = (ends[1] * self._unit)[columns]
            copies.append(far)
        return np.vstack(copies)

    def _fitted(self, dataset: Dataset, group_of: Indices) -> tuple[tuple[Feature, ...], Floats]:
        """The features, and a column of `_ends` for each."""
        features, ends = list(dataset.features), np.zeros((5, len(group_of)))
        for group in np.unique(group_of):
            members = np.flatnonzero(group_of == group)
            cells = dataset.readings[:: len(dataset) * len(members) // _POOLED_CELLS + 1, members]
            feature = features[members[0]]
            if self._is_image:
                feature = Feature.of_numbers("", cells).with_missing(feature.missing)
            raw = encode([feature], cells.reshape(-1, 1))[:, 0]
            ends[:, members] = np.reshape(self._ends(feature, raw[raw != MISSING]), (5, 1))
            for member in members:
                own = features[member]
                features[member] = replace(feature, name=own.name, missing=own.missing)
        return tuple(features), ends

    def _ends(self, feature: Feature, raw: Ints) -> list[float]:
        """The median raw reading, the narrow and the wide range's low end, and their high ends."""
        if feature.categories:
            return [-1, -1, -1, *[len(feature.categories)] * 2]
        fitted = fit_range(feature, raw, logarithms=False)
        span = fitted.high - fitted.low
        seen = np.append(raw.astype(np.float64), fitted.median)
        seen = seen.clip(fitted.low - _WILD * span, fitted.high + _WILD * span)
        room = np.floor(span * np.array([_NARROW_ROOM, _WIDE_ROOM]))
        lows = np.array([fitted.low, seen.min()]) - room
        highs = np.array([fitted.high, seen.max()]) + room
        if self._always_wide:
            lows[1] = min(lows[1], -_tail_end(-seen))
            highs[1] = max(highs[1], _tail_end(seen))
        if self._is_image and feature.low == 0:
            lows[:] = 0
            if feature.high in _WHITES:
                highs[:] = raw.max()
        return [fitted.median, *lows, *highs]

    def _with_fills(self, medians: Floats) -> Floats:
        """The model's own stand-in for a missing reading, where it has one."""
        fills = np.array([self._entry.fills.get(index, np.nan) for index in self._inputs.tolist()])
        raw = np.rint((fills * self._spread + self._mean) / self._unit)
        return np.where(np.isnan(raw), medians, raw).clip(-LIMIT // 2, LIMIT // 2)

    def scaled(self, raw: Input, bits: int) -> Scaled:
        """The scaled inputs, narrow or wide. Whole numbers that fit stay exact."""
        is_wide = bits > NARROW or self._always_wide
        low, high = self._lows[int(is_wide)], self._highs[int(is_wide)]
        is_code = np.array([bool(feature.categories) for feature in self.features])
        top = 2 ** ((_WIDE_BITS if is_wide else NARROW) - 1) - 1
        if self._is_image and (low >= 0).all():
            zero, top = low, 2 * top + 1
        else:
            zero = np.where(is_code | self._is_image & (low * high <= 0), 0, (low + high) // 2)
        reach = np.maximum(np.maximum(zero - low, high - zero), 1)
        full = min(reach.max(), top)
        scale = np.where(is_code, 1, np.where(reach <= full, full // reach, full / reach))
        least, most, missing = (np.rint((end - zero) * scale) for end in (low, high, self._fill))
        each = slice(self._period)
        scaled = rescale(
            raw, scale[each], least[each], most[each], offset=zero[each], missing=missing[each]
        )
        span = np.where(self._span > 0, self._span, np.inf)
        step = 1 / np.resize(scaled.scale, len(low)) / span
        # The idle weights of a constant column must not set the scale of their rows.
        step = np.where(step > 0, step, step[step > 0].min() / 1000)
        labels = self._label_codes()
        steps = np.append(step, np.full(len(labels), 1 / full))
        offsets = np.append((zero - self._centre) / span, np.zeros(len(labels)))
        return Scaled(scaled, steps, offsets, labels=labels, hot=int(full))

    def _label_codes(self) -> list[tuple[int, int]]:
        """The column and the code behind each of the model's one-hot inputs."""
        columns = self._inputs.searchsorted([index for index, _ in self._entry.labels]).tolist()
        return [
            (column, self.features[column].categories.index(label))
            for column, (_, label) in zip(columns, self._entry.labels, strict=True)
        ]

    def enter(self, tensor: Tensor) -> Tensor:
        """A tensor of the model's inputs, as one of the scaled inputs."""
        count, labels = len(self._inputs), len(self._entry.labels)
        position = np.zeros(self._entry.size + labels, np.intp)
        position[self._inputs] = np.arange(count)
        position[self._entry.size :] = count + np.arange(labels)
        index = position[tensor.index]
        gain = np.append(self._span * self._unit / self._spread, np.ones(labels))[index]
        centre = (self._centre * self._unit - self._mean) / self._spread
        shift = tensor.shift + tensor.gain * np.append(centre, np.zeros(labels))[index]
        return Tensor(self._scaled_inputs, index, tensor.gain * gain, shift)


def _with_one_exponent(dataset: Dataset) -> Dataset:
    """A tensor's elements have no names, so a user's firmware must be able to treat them alike."""
    if not any(each.exponent for each in dataset.features):
        return dataset
    largest = max(max(-each.low, each.high) for each in dataset.features)
    exponent = min(
        _TENSOR_BITS - math.frexp(largest)[1], max(it.exponent for it in dataset.features)
    )
    features = tuple(replace(each, exponent=exponent) for each in dataset.features)
    return replace(dataset, features=features)


def _tail_end(raw: Floats) -> float:
    """How far more rows could take a column that is skewed upwards, as a log-normal one is."""
    least, median, most = np.quantile(raw, [0, 0.5, 1])
    skew = (most - median) / max(median - least, 1)
    return float(np.rint(median + (most - median) * min(max(skew - 1, 1), _LONGEST_TAIL)))


def groups(traced: TracedModel, rows: Rows) -> Indices:
    """For each feature, its channel in an image or a sequence, or else its own number."""
    first, numbers = traced.first, np.arange(len(rows.inputs))
    if len(first.shape) != 3:
        return numbers % rows.dataset.image[2] if rows.dataset.image else rows.columns
    channel_of = np.zeros(traced.entry.size, np.intp)
    channel_of[first.index] = np.arange(first.shape[2])
    channels = channel_of[rows.inputs]
    # A reading is scaled once, wherever in its window it comes to lie.
    return channels if (channels == channels[rows.columns]).all() else rows.columns


def is_tensor(traced: TracedModel, rows: Rows) -> bool:
    """Whether the inputs are too many to name, and are elements of an array and not columns."""
    names = tuple(feature.name for feature in rows.dataset.features)
    is_array = sum(side > 1 for side in traced.shape) > 1 or names == numbered(len(names))
    is_plain = not traced.names and not traced.entry.labels
    return is_array and is_plain and len(names) > _MOST_NAMED_ELEMENTS
