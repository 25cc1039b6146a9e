"""How well each network of a population fits a table. Less cost is better."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.families.genetic.evolution import Genes, Noise
from mcutrain.families.genetic.genome import Genome
from mcutrain.program.operations import Ints

BATCH_ROWS = 256  # ranks the networks well enough, and each generation stays quick
_FINAL_BATCHES = 32  # evens out the batches' luck
_GAP_ROWS = 8192  # bounds the table of distances
_WEIGHT_PENALTY = 0.4  # per squared weight, against the loss summed over all rows
# Noise stays well within the gap between classes, and within an input's spread.
_JITTER_PER_GAP, _LARGEST_JITTER = 0.2, 1.0
_LARGEST_EXPONENT = 60  # its exponential is a normal float32


class TableCost:
    """The loss on a new batch at each call, plus a penalty on large weights.

    `targets` are class indices, or standardised values (row, target). Classes cost their cross
    entropy: unlike accuracy, it rewards a mutation that brings a row nearer to being right.
    """

    def __init__(
        self, genome: Genome, scaled: Ints, targets: NDArray[Any], rng: np.random.Generator
    ) -> None:
        self._genome, self._scaled, self._targets, self._rng = genome, scaled, targets, rng
        self._all_inputs = genome.inputs(scaled) if len(scaled) <= BATCH_ROWS else None
        share = _WEIGHT_PENALTY / max(len(scaled), BATCH_ROWS)
        self._penalty = np.float32(share) / genome.ranges.one**2
        self._noise = Noise(min(len(scaled), BATCH_ROWS), rng)
        self._jitter = 0.0
        if targets.ndim == 1:
            scarcity = min(len(self._penalty) / len(scaled), 1)
            gap = _class_gap(scaled, targets, rng)
            self._jitter = scarcity * min(_JITTER_PER_GAP * gap, _LARGEST_JITTER * genome.input_one)

    def __call__(self, genes: Genes) -> Genes:
        inputs, targets = self._all_inputs, self._targets
        if inputs is None:
            rows = self._rng.integers(len(self._scaled), size=BATCH_ROWS)
            inputs, targets = self._genome.inputs(self._scaled[rows]), targets[rows]
        if self._jitter:
            # Step units have no other reason to keep their thresholds clear of the examples.
            inputs = inputs + self._noise.draw(len(inputs)) * self._jitter
        losses = self._row_losses(genes, inputs, targets).mean(axis=1)
        costs: Genes = losses + np.square(genes) @ self._penalty
        return costs

    def best(self, genes: Genes) -> Genes:
        """The individual that costs least over many batches, so that luck plays no part."""
        winner: Genes = genes[np.argmin(sum(self(genes) for _ in range(_FINAL_BATCHES)))]
        return winner

    def _row_losses(self, genes: Genes, inputs: Genes, targets: NDArray[Any]) -> Genes:
        outputs = self._genome.forward(genes, inputs)
        outputs *= 1 / self._genome.output_one
        if targets.ndim == 2:
            outputs -= targets.T
            return np.asarray(np.square(outputs, out=outputs).mean(axis=1))
        # Cross entropy is the log of the sum of each class's odds against the right class.
        if outputs.shape[1] == 1:  # the log odds of the second of two classes
            outputs *= 1 - 2 * targets.astype(outputs.dtype)
            return np.log1p(_odds(outputs)[:, 0])
        outputs -= outputs[:, targets, np.arange(len(targets))][:, None]
        return np.asarray(np.log(_odds(outputs).sum(axis=1)))


def _odds(log_odds: Genes) -> Genes:
    np.clip(log_odds, -_LARGEST_EXPONENT, _LARGEST_EXPONENT, out=log_odds)
    return np.exp(log_odds, out=log_odds)


def _class_gap(scaled: Ints, classes: Ints, rng: np.random.Generator) -> float:
    """The usual distance from a row to the nearest row of another class."""
    others = rng.permutation(len(scaled))[:_GAP_ROWS]
    probes = others[:BATCH_ROWS]
    near, far = scaled[probes].astype(np.float64), scaled[others].astype(np.float64)
    squares = (near**2).sum(axis=1)[:, None] + (far**2).sum(axis=1) - 2 * near @ far.T
    squares[classes[probes, None] == classes[others]] = np.inf
    return float(np.sqrt(np.median(squares.min(axis=1))))
