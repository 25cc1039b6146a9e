"""Imported trees on a device. Nothing is calibrated: each threshold becomes the raw input at which
the original changes sides, so that every reading reaches the same leaves."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.dataset import Dataset
from mcutrain.errors import UsageError
from mcutrain.importers.ensembles import Ensemble
from mcutrain.importers.options import ImportOptions
from mcutrain.importers.rows import Rows
from mcutrain.importers.tensors import Tensor, UnsupportedError
from mcutrain.importers.traced import TracedModel
from mcutrain.model.columns import MAX_EXPONENT, Feature, encode
from mcutrain.model.model import Model
from mcutrain.nn.graph import NARROW
from mcutrain.program.operations import LIMIT, Floats, Input, Ints, Normalise, Rescale
from mcutrain.quantise import heads
from mcutrain.quantise.scaling import Scaled, Scaler
from mcutrain.quantise.trees import Tree, lower_trees

_READING_BITS = 28  # for a column's largest reading, so that small ones keep a float32's digits
_MOST_EXTRA_BITS = 8  # beyond those that a column has for a network
_FLOAT32_DIGITS = 9
_MOST_RAW = LIMIT - 3  # leaves room for a missing reading on either side
_SHORT_SPAN = 2**15 - 4  # counted from 1, such a column's thresholds take two bytes or one
_QUANTITY_LEVELS = 2**15  # between a tree's leaves, which then take two bytes
_VOTE = 720_720  # each number to 16 divides it, so the shares of small leaves tie exactly


class ImportedTrees:
    """The model's own input is `(reading - mean) / spread`, each given per feature.

    `fills` is what a missing reading counts as, and NaN where the trees themselves take it.
    """

    def __init__(
        self, traced: TracedModel, ensemble: Ensemble, rows: Rows, mean: Floats, spread: Floats
    ) -> None:
        self._traced, self._ensemble, self._rows = traced, ensemble, rows
        self._mean, self._spread = mean, spread
        entry, count = traced.entry, len(rows.inputs)
        self.features = _fine(rows.dataset.features, rows.columns)
        self._is_code = np.array([bool(each.categories) for each in self.features])
        # The source of the trees has every column, and then the one-hot labels.
        place_of = np.zeros(entry.size + len(entry.labels), np.intp)
        place_of[rows.inputs] = np.arange(count)
        place_of[entry.size :] = count + np.arange(len(entry.labels))
        self._places = place_of[ensemble.inputs.index]
        self._exponents = np.pad([it.exponent for it in self.features], (0, len(entry.labels)))
        self.fills = self._fills()
        self._trees = self._on_raw_inputs()

    def _fills(self) -> Floats:
        given = [self._traced.entry.fills.get(at, np.nan) for at in self._rows.inputs.tolist()]
        fills: Floats = np.array(given) * self._spread + self._mean
        if not self._ensemble.takes_gaps:
            for at in np.flatnonzero(np.isnan(fills)):
                readings = self._rows.dataset.readings[:, at]
                known = np.sort(readings[~np.isnan(readings)])
                fills[at] = known[len(known) // 2] if len(known) else 0
        return fills

    def _on_raw_inputs(self) -> list[Tree]:
        """The trees, each threshold being the greatest raw input that goes left."""
        trees = self._ensemble.trees
        columns = np.concatenate([tree.columns[tree.is_split] for tree in trees])
        limits = np.concatenate([tree.thresholds[tree.is_split] for tree in trees])
        tests, test_of = np.unique(np.column_stack([columns, limits]), axis=0, return_inverse=True)
        columns, limits = tests[:, 0].astype(np.intp), tests[:, 1]
        cuts, exponents = np.full(len(tests), -(2**30)), self._exponents[self._places[columns]]
        for bit in reversed(range(31)):
            goes_left = self._seen(columns, _meant(cuts + 2**bit, exponents)) <= limits
            cuts[goes_left] += 2**bit
        cuts = cuts.clip(-_MOST_RAW, _MOST_RAW)[test_of.ravel()]
        ends = np.cumsum([tree.is_split.sum() for tree in trees])
        found = []
        for tree, own in zip(trees, np.split(cuts, ends[:-1]), strict=True):
            places, thresholds = np.zeros((2, len(tree.columns)), np.int64)
            places[tree.is_split] = self._places[tree.columns[tree.is_split]]
            thresholds[tree.is_split] = own
            goes_right = tree.missing_goes_right.copy()
            fills = np.append(self.fills, np.full(len(self._traced.entry.labels), np.nan))[places]
            filled = tree.is_split & ~np.isnan(fills)
            seen = self._seen(tree.columns[filled], fills[filled])
            goes_right[filled] = seen > tree.thresholds[filled]
            found.append(
                replace(tree, columns=places, thresholds=thresholds, missing_goes_right=goes_right)
            )
        return found

    def _seen(self, columns: Ints, readings: Floats) -> Floats:
        """What the original's trees are given for these readings of their columns."""
        ensemble, places = self._ensemble, self._places[columns]
        labels, dtype = len(self._traced.entry.labels), ensemble.dtype
        mean, spread = np.pad(self._mean, (0, labels)), np.append(self._spread, np.ones(labels))
        given = (readings - mean[places]) / spread[places]
        gain, shift = ensemble.inputs.gain[columns], ensemble.inputs.shift[columns]
        with np.errstate(over="ignore"):
            seen = (given * gain + shift).astype(dtype)
            if ensemble.scales_in_dtype:
                seen = (given.astype(dtype) + (shift / gain).astype(dtype)) * gain.astype(dtype)
        return np.asarray(seen, np.float64)

    def scaled(self, raw: Input, bits: int) -> Scaled:
        """Each column is only clamped, and a missing reading is just below its range."""
        low, high, offset = self._ranges()
        value = Rescale(raw, low, high, offset, missing=low - offset - 1)
        labels = self._traced.entry.labels
        columns = self._rows.inputs.searchsorted([index for index, _ in labels]).tolist()
        codes = [
            (at, self.features[at].categories.index(label) - int(offset[at % len(offset)]))
            for at, (_, label) in zip(columns, labels, strict=True)
        ]
        return Scaled(value, np.ones(1), labels=codes)

    def _ranges(self) -> tuple[Ints, Ints, Ints]:
        """For each column of the data: ends beyond its readings and thresholds, and an offset."""
        columns = self._rows.columns
        features = self.features[: columns.max() + 1]
        usual = encode(features, np.array([[it.low, it.high] for it in features]).T)
        low, high = usual.astype(np.int64).clip(-_MOST_RAW, _MOST_RAW)
        places = np.concatenate([tree.columns[tree.is_split] for tree in self._trees])
        cuts = np.concatenate([tree.thresholds[tree.is_split] for tree in self._trees])
        counts = (places < len(columns)) & (np.abs(cuts) < _MOST_RAW)
        np.minimum.at(low, columns[places[counts]], cuts[counts])
        np.maximum.at(high, columns[places[counts]], cuts[counts] + 1)
        is_code = self._is_code[: len(features)]
        low, high = np.where(is_code, -1, low), np.where(is_code, high + 1, high)
        # The results must include 0, which a reset leaves in a window.
        is_short = high - low <= _SHORT_SPAN
        low, high = np.where(is_short, [low, high], [np.minimum(low, 1), np.maximum(high, 0)])
        return low, high, np.where(is_short, low - 1, 0)

    def model(self, train: Dataset, options: ImportOptions) -> Model:
        """The integer model."""
        if set(options.bits) != {NARROW}:
            raise UsageError("--bits does not apply to trees.")
        inputs = Scaler(self.features, self, np.full((1, len(self.features)), np.nan)).inputs()
        source, count = inputs.tensor.value, len(self.features)
        offsets = np.pad(self._ranges()[2][self._rows.columns], (0, source.size - count))
        trees = [replace(it, thresholds=it.thresholds - offsets[it.columns]) for it in self._trees]
        trees, bias = _rescaled(trees, self._ensemble.bias, self._traced.outputs.flat())
        kind, width = self._ensemble.sums, trees[0].values.shape[1]
        reach = np.abs(bias).max() + sum(np.abs(it.values[~it.is_split]).max() for it in trees)
        unit = max(4 * float(reach) / LIMIT, 1e-30)
        if kind == "shares":
            unit = 1 / (len(trees) * min(_VOTE, LIMIT // (len(trees) * (len(bias) + 1))))
        levels = _QUANTITY_LEVELS if train.task == "regress" and width == 1 else None
        value = lower_trees(source, trees, bias, unit, np.arange(source.size) < count, levels)
        value.labelled("trees")
        if train.task == "regress":
            return heads.regressor(train, inputs.scaled, inputs.tensor.then(value, unit))
        shares = Normalise(value) if kind == "shares" and options.wants_confidence else None
        return heads.classifier(train, inputs.scaled, value, unit, options, probabilities=shares)


def _rescaled(trees: list[Tree], bias: Floats, outputs: Tensor) -> tuple[list[Tree], Floats]:
    """The trees and their bias, with any scaling that follows them folded in."""
    if not outputs.is_in_order:
        raise UnsupportedError("only a scaling can follow trees")
    width = trees[0].values.shape[1]
    scaled = [replace(it, values=it.values * outputs.gain[it.output :][:width]) for it in trees]
    return scaled, bias * outputs.gain + outputs.shift


def _fine(features: tuple[Feature, ...], columns: NDArray[Any]) -> tuple[Feature, ...]:
    """Decimals get as many bits as their range leaves, the same in each place of a window."""
    found = []
    for column in range(columns.max() + 1):
        alike = features[column :: columns.max() + 1]
        low, high = min(it.low for it in alike), max(it.high for it in alike)
        exponent = alike[0].exponent
        if exponent > 0:
            largest = max(-low, high, *map(abs, alike[0].missing))
            finest = max(_READING_BITS - math.frexp(largest)[1], exponent)
            exponent = min(finest, exponent + _MOST_EXTRA_BITS, MAX_EXPONENT)
        found.append({"exponent": exponent, "low": low, "high": high})
    return tuple(replace(it, **found[at]) for it, at in zip(features, columns, strict=True))


def _meant(raw: Ints, exponents: Ints) -> Floats:
    """The reading that each raw input stands for: the shortest decimal that a device takes as it.
    A threshold is often just such a decimal, and a reading that equals it must go the same way."""
    exact = np.ldexp(raw.astype(np.float64), -exponents)

    def taken(readings: Floats) -> Floats:
        return np.floor(np.ldexp(readings.astype(np.float32).astype(np.float64), exponents) + 0.5)

    meant, wanted = exact, taken(exact)
    magnitude = np.floor(np.log10(np.maximum(np.abs(exact), 1e-300)))
    for digits in range(_FLOAT32_DIGITS, 0, -1):
        power = 10 ** (digits - 1 - magnitude).clip(0, 40)
        rounded = np.rint(exact * power) / power
        meant = np.where((exponents > 0) & (taken(rounded) == wanted), rounded, meant)
    return meant
