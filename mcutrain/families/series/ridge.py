"""Ridge regression for many features and few rows, which is how a filter bank is read."""

import numpy as np

from mcutrain.metrics.least_squares import Linear
from mcutrain.nn.graph import Matrix
from mcutrain.program.operations import Floats, Ints

# A count that hardly ever changes would get a weight so large that 8 bits lose the others.
_LEAST_DEVIATION = 0.4
# For each feature. The rows cannot choose it, as they have chosen the filters and flatter them.
_PENALTY = 0.2
_MARGIN_ROUNDS = 10  # more change next to no answer
_LEAST_SCATTER = 0.1  # of a feature's variance; it bounds the trust in one that looks perfect


def standardised(rows: Ints, least_share: float = 0.0) -> tuple[Matrix, Floats, Floats]:
    """The rows in standard units, with each column's mean and deviation. A deviation counts as at
    least 1, and as at least that share of the columns' median one."""
    mean, deviation = rows.mean(axis=0), rows.std(axis=0)
    deviation = np.maximum(deviation, max(least_share * float(np.median(deviation)), 1))
    return ((rows - mean) / deviation).astype(np.float32), mean, deviation


def class_scatter(inputs: Matrix, wanted: Floats) -> Matrix:
    """Each feature's deviation within the one-hot classes, as a share of its whole deviation.
    Dividing by it makes a penalty fall hardest on the features that are mostly noise."""
    class_means = wanted.T @ inputs / np.maximum(wanted.sum(axis=0), 1)[:, None]
    within = (inputs - wanted @ class_means).var(axis=0)
    shares: Floats = within / np.maximum(inputs.var(axis=0), 1e-9)
    return np.sqrt(shares + _LEAST_SCATTER).astype(np.float32)


def ridge_weights(inputs: Matrix, wanted: Floats, penalty: float) -> Floats:
    """The weights for centred inputs, under a `penalty` for each feature."""
    centred = wanted - wanted.mean(axis=0)
    is_wide = inputs.shape[1] > len(inputs)
    gram = (inputs @ inputs.T if is_wide else inputs.T @ inputs).astype(np.float64)
    gram[np.diag_indices_from(gram)] += penalty * inputs.shape[1]
    solved: Floats = np.linalg.solve(gram, centred if is_wide else inputs.T @ centred)
    return inputs.T @ solved if is_wide else solved


def fit_ridge(rows: Ints, wanted: Floats) -> Linear:
    """The regression of one-hot classes on the rows. A score above 1 for the right class, or below
    0 for another, is no error (a squared hinge), so the weights are spent on the doubtful rows."""
    inputs, mean, deviation = standardised(rows, _LEAST_DEVIATION)
    scatter = class_scatter(inputs, wanted)
    inputs /= scatter
    # The weights are linear in the targets, so one solution serves every round.
    weights_by_row = ridge_weights(inputs, np.eye(len(rows)), _PENALTY)
    targets = wanted
    for _ in range(_MARGIN_ROUNDS):
        scores = inputs @ (weights_by_row @ targets) + targets.mean(axis=0)
        targets = np.where(wanted, np.maximum(scores, 1), np.minimum(scores, 0))
    weights = weights_by_row @ targets / (deviation * scatter)[:, None]
    return Linear(weights, targets.mean(axis=0) - mean @ weights)
