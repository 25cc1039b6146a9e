"""Ridge regression for many features and few rows, which is how a filter bank is read."""

from collections.abc import Sequence

import numpy as np

from mcutrain.metrics.least_squares import Linear
from mcutrain.nn.graph import Matrix
from mcutrain.program.operations import Floats, Ints

# A count that hardly ever changes would get a weight so large that 8 bits lose the others.
_LEAST_DEVIATION = 0.4
_PENALTIES = np.logspace(-1, 4, 11).tolist()  # from next to none up to ten for each feature
_LEAST_SCATTER = 0.1  # of a feature's variance; it bounds the trust in one that looks perfect


def standardised(rows: Ints, least_share: float = 0.0) -> tuple[Matrix, Floats, Floats]:
    """The rows in standard units, with each column's mean and deviation. A deviation counts as at
    least 1, and as at least that share of the columns' median one."""
    mean, deviation = rows.mean(axis=0), rows.std(axis=0)
    deviation = np.maximum(deviation, max(least_share * float(np.median(deviation)), 1))
    return ((rows - mean) / deviation).astype(np.float32), mean, deviation


def ridge_weights(inputs: Matrix, wanted: Floats, penalties: Sequence[float]) -> Floats:
    """The weights for centred inputs, with the penalty whose leave-one-out error is least."""
    centred = wanted - wanted.mean(axis=0)
    is_wide = inputs.shape[1] > len(inputs)
    gram = (inputs @ inputs.T if is_wide else inputs.T @ inputs).astype(np.float64)
    penalty = penalties[0]
    if len(penalties) > 1:
        powers, bases = np.linalg.eigh(gram)
        # Directions that only rounding gave any power to are left out.
        real = powers > 1e-6 * powers.max()
        powers, bases = powers[real], bases[:, real]
        bases = bases if is_wide else inputs @ bases / np.sqrt(powers)
        along, squares = bases.T @ centred, np.square(bases)

        def left_out_error(penalty: float) -> float:
            kept = powers / (powers + penalty)
            errors = centred - bases @ (kept[:, None] * along)
            freedom = np.maximum(1 - squares @ kept - 1 / len(inputs), 1e-9)
            return float(np.square(errors / freedom[:, None]).sum())

        penalty = min(penalties, key=left_out_error)
    gram[np.diag_indices_from(gram)] += penalty
    solved: Floats = np.linalg.solve(gram, centred if is_wide else inputs.T @ centred)
    return inputs.T @ solved if is_wide else solved


def fit_ridge(rows: Ints, wanted: Floats) -> Linear:
    """The regression of one-hot classes on the rows. Each feature is measured by its scatter within
    the classes, so the penalty falls hardest on those that are mostly noise."""
    inputs, mean, deviation = standardised(rows, _LEAST_DEVIATION)
    class_means = wanted.T @ inputs / np.maximum(wanted.sum(axis=0), 1)[:, None]
    within = (inputs - wanted @ class_means).var(axis=0)
    scatter = np.sqrt(within / np.maximum(inputs.var(axis=0), 1e-9) + _LEAST_SCATTER)
    weights = ridge_weights((inputs / scatter).astype(np.float32), wanted, _PENALTIES)
    weights /= (deviation * scatter)[:, None]
    return Linear(weights, wanted.mean(axis=0) - mean @ weights)
