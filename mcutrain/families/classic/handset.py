"""Networks whose weights are set by hand, in a TOML file or a dict (see docs/guides/classic.md).

Inputs lie on a decimal grid, and decimal weights become whole numbers exactly, so a sum that is 0
on paper is 0 on the device.
"""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import msgspec
import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.data.matching import match
from mcutrain.data.splits import Split
from mcutrain.data.tables.reading import read_text
from mcutrain.errors import McutrainError, UsageError, counted, quoted
from mcutrain.families.classic.decimals import whole_factor
from mcutrain.families.family import Family, Fit
from mcutrain.families.source import Source
from mcutrain.metrics import scores
from mcutrain.model.columns import Feature, Readings
from mcutrain.model.model import Model
from mcutrain.model.records import (
    Scores,
    Training,
)
from mcutrain.nn import graph
from mcutrain.nn.activations import Sigmoid
from mcutrain.program.fixedpoint import step
from mcutrain.program.operations import LIMIT, Dense, Floats, Input, Rescale
from mcutrain.program.operations.linear import MAX_WEIGHT
from mcutrain.progress import Progress
from mcutrain.quantise import heads
from mcutrain.quantise.lowering import lower_node
from mcutrain.quantise.scaling import Scaled, Scaler
from mcutrain.quantise.tensor import WIDE, QuantisedTensor

_TOP = 2**15 - 1  # so that inputs and linear results are int16
_MOST_DECIMALS = 5  # with more, 5^d times a raw input could pass the limit
_SHIFT = 14  # a raw step is then under a quarter of a decimal one
_ROWS = 1000  # random inputs on which the two forms are compared
_LARGEST = 1_000_000  # keeps inputs, and sums of them, far within 2^30
_NARROWEST = 0.01  # leaves a range 1,000 steps at the most decimals
_NOT_ROWS = "--model handset takes a network's description, not rows to learn from."


class _Layer(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    weights: list[list[float]]
    bias: list[float]
    activation: Literal["step", "sign", "logistic", "linear"] = "step"


class _Network(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    inputs: dict[str, tuple[float, float]]
    layers: list[_Layer]
    outputs: list[str] = []
    whole_inputs: bool = False


@dataclass(frozen=True, eq=False)
class _Described(Dataset):
    """Random rows within a network's input ranges, with its floating-point answers."""

    network: _Network | None = None


@dataclass(frozen=True, kw_only=True)
class Handset(Family):
    """`--model handset` takes its weights from a file, and has no options."""

    name = "handset"
    learns_windows = False

    def prepare(self, source: Source, seed: int) -> Split:
        """Read the network, and make rows on which to compare it with its integer form."""
        if not isinstance(source.data, Mapping | str | os.PathLike):
            raise UsageError(_NOT_ROWS)
        name = "the network" if isinstance(source.data, Mapping) else str(source.data)
        network = _read(name, source.data)
        _check(name, network)
        low, high = np.array(list(network.inputs.values())).T
        grid = 10.0 ** np.array([_decimals(network, *ends) for ends in network.inputs.values()])
        readings = np.random.default_rng(seed).uniform(low, high, (_ROWS, len(low)))
        readings = (np.rint(readings * grid) / grid).clip(low, high)
        features = tuple(
            Feature(each, decimals + _SHIFT if decimals else 0, *ends)
            for each, ends in network.inputs.items()
            for decimals in [_decimals(network, *ends)]
        )
        count = len(network.layers[-1].bias)
        targets = network.outputs or [f"y{n + 1}" if count > 1 else "y" for n in range(count)]
        answers = _on_paper(network, readings)
        rows = _Described(
            name, features, readings, "regress", tuple(targets), (), answers, network=network
        )
        if source.test is None:
            return Split(rows, rows, f"{_ROWS:,} random inputs, against floating point")
        test = match(rows, source.test)
        return Split(rows, test, f"{counted(len(test), 'row')} of {test.name}")

    def fit(self, dataset: Dataset, seed: int, progress: Progress) -> Fit:
        """Nothing is learnt: the network is lowered as it stands."""
        if not isinstance(dataset, _Described) or dataset.network is None:
            raise UsageError(_NOT_ROWS)
        network = dataset.network
        inputs = Scaler(dataset.features, _DecimalGrid(network), dataset.readings).inputs()
        values = inputs.tensor
        for layer in network.layers:
            values = _activated(_sums(values, layer), layer.activation)
        model = heads.regressor(dataset, inputs.scaled, values)
        return Fit(replace(model, training=Training(rows=0, holds_rows=False)))

    def score(self, model: Model, rows: Split) -> Scores:
        """The scores on `--test`, or else how far the integer network is from the one on paper."""
        found = scores.score(model, rows.test, rows.how)
        if rows.held_out:
            return found
        summary = f"RMSE {found.rmse:.3g} on {rows.how}."
        return Scores(rmse=found.rmse, scored_on=rows.how, summary=[summary])


_ON_PAPER: dict[str, Callable[[Floats], Floats]] = {
    "step": lambda sums: np.where(sums > -1e-9, 1.0, 0.0),
    "sign": lambda sums: np.where(sums > -1e-9, 1.0, -1.0),
    "logistic": lambda sums: 0.5 + 0.5 * np.tanh(sums / 2),
    "linear": lambda sums: sums,
}


def _read(name: str, given: Any) -> _Network:
    try:
        if isinstance(given, Mapping):
            plain = msgspec.to_builtins(given, enc_hook=lambda array: np.asarray(array).tolist())
            return msgspec.convert(plain, _Network)
        return msgspec.toml.decode(read_text(name), type=_Network)
    except McutrainError:
        raise
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise McutrainError(
            f"{name} does not describe a network, with [inputs] and [[layers]] in TOML: {error}."
        ) from error


def _check(name: str, network: _Network) -> None:
    if not network.inputs or not network.layers:
        raise McutrainError(f"{name} needs at least one input and one layer.")
    for each, (low, high) in network.inputs.items():
        if not (max(-low, high) <= _LARGEST and high - low >= _NARROWEST):
            raise McutrainError(
                f"{name}: the range of {quoted(each)} must rise by at least {_NARROWEST}, and lie "
                f"within +-{_LARGEST:,}. Give it from low to high, or in another unit."
            )
    size = len(network.inputs)
    for number, layer in enumerate(network.layers, 1):
        if {len(row) for row in layer.weights} != {size} or len(layer.bias) != len(layer.weights):
            raise McutrainError(
                f"{name}, layer {number}: each unit needs a row of {size} weights, and a bias."
            )
        if not (np.abs(np.append(layer.weights, layer.bias)) <= _LARGEST).all():
            raise McutrainError(f"{name}, layer {number}: numbers must be within +-{_LARGEST:,}.")
        size = len(layer.bias)
    if (network.outputs and len(set(network.outputs)) != size) or len(network.outputs) > size:
        raise McutrainError(
            f"{name}: `outputs` needs a name for each of the last {counted(size, 'unit')}."
        )


def _decimals(network: _Network, low: float, high: float) -> int:
    """The decimal places at which an input fills 16 bits."""
    places = math.floor(math.log10(_TOP / max(-low, high)))
    return 0 if network.whole_inputs else min(max(places, 0), _MOST_DECIMALS)


def _on_paper(network: _Network, readings: Readings) -> Floats:
    values = readings.astype(np.float64)
    for layer in network.layers:
        values = _ON_PAPER[layer.activation](values @ np.transpose(layer.weights) + layer.bias)
    return values


@dataclass(frozen=True)
class _DecimalGrid:
    """The scaler's policy: each input as a whole number of its last decimal place."""

    network: _Network

    def scaled(self, raw: Input, bits: int) -> Scaled:
        """`reading * 10^d` is `raw * 5^d >> shift`, since raw is `reading * 2^(d + shift)`."""
        ranges = list(self.network.inputs.values())
        low, high = np.array(ranges).T
        decimals = np.array([_decimals(self.network, *ends) for ends in ranges])
        shift = np.where(decimals, _SHIFT, 0)
        value = Rescale(
            raw,
            low=np.rint(np.ldexp(low, decimals + shift)),
            high=np.rint(np.ldexp(high, decimals + shift)),
            multiplier=5**decimals,
            shift=shift,
            missing=np.rint((low + high) / 2 * 10.0**decimals),
        )
        return Scaled(value, 10.0**-decimals)


def _sums(source: QuantisedTensor, layer: _Layer) -> QuantisedTensor:
    weights = layer.weights * source.element_scale
    terms = np.column_stack([weights, layer.weights @ source.element_offset + layer.bias])
    sizes = np.append(np.maximum(-source.value.bounds.low, source.value.bounds.high), 1)
    with np.errstate(divide="ignore", over="ignore"):
        most = np.minimum(
            MAX_WEIGHT / np.abs(weights).max(axis=1), LIMIT / 2 / (np.abs(terms) @ sizes)
        )
    factors = np.array([whole_factor(*each) for each in zip(terms, most, strict=True)])
    whole = np.rint(terms * factors[:, None])
    return source.then(Dense(source.value, whole[:, :-1], whole[:, -1]), 1 / factors)


def _activated(sums: QuantisedTensor, activation: str) -> QuantisedTensor:
    if activation == "logistic":
        return lower_node(Sigmoid(graph.Input((sums.value.size,)), bits=WIDE), [sums])
    if activation == "linear":
        peaks = np.maximum(-sums.value.bounds.low, sums.value.bounds.high)
        coarser = 10.0 ** np.ceil(np.log10(np.maximum(peaks / _TOP, 1)))
        return sums.requantised(sums.scale * coarser, -_TOP, _TOP) if peaks.max() > _TOP else sums
    return sums.then(step(sums.value, below=0 if activation == "step" else -1), 1.0)
