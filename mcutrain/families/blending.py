"""Several models in one program, whose answer is a weighted mean of theirs.

Networks, trees and radial basis functions go wrong on different rows, so their mean is often better
than the best of them. Classes are averaged as log odds, which takes a device only sums.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import combinations

import numpy as np

from mcutrain.data.dataset import Rows
from mcutrain.families.comparison import Entry, Validation
from mcutrain.families.family import Fit
from mcutrain.families.room import Limits, size_of, with_limit
from mcutrain.model.description import shape_line
from mcutrain.model.model import Model
from mcutrain.model.records import Training
from mcutrain.nn.graph import Matrix
from mcutrain.nn.objectives import SquaredError
from mcutrain.program.fixedpoint import rescale
from mcutrain.program.graph import Program
from mcutrain.program.operations import (
    BoundsError,
    Combine,
    Constant,
    Floats,
    Input,
    Rescale,
    Take,
    Value,
    Where,
)
from mcutrain.program.rewriting import rewrite_values
from mcutrain.quantise import heads
from mcutrain.quantise.heads import HeadOptions
from mcutrain.quantise.tensor import QuantisedTensor

_PRIOR_ROWS = 50  # that speak for equal shares: on few rows the best shares are mostly luck
_LEAST_SHARE = 0.08  # a smaller one is not worth its model's cycles
_ATTEMPTS = 3  # to fit the limits, each of which may take a build
_LEVELS = 2**15  # of each model's part, on either side of zero
_MOST_LOG_ODDS = 128.0
_REACH = 4  # times the farthest answer from the mean, beyond which a model's own saturates


def best_blend(
    entries: Sequence[Entry], validation: Validation, limits: Limits, options: HeadOptions
) -> Entry | None:
    """The blend of some entries that validates best and fits, or failing that the last tried."""
    fitting, offers = [each for each in entries if each.price.fits], []
    for count in range(2, len(fitting) + 1):
        for members in combinations(fitting, count):
            size = sum(size_of(each.fit.model) for each in members)
            shares, loss = _shares(members, validation)
            if shares.min() >= _LEAST_SHARE and not (limits.room and size > limits.room.tree_bytes):
                offers.append((loss, size, members, shares))
    found = None
    for _ in range(_ATTEMPTS):
        if not offers or (found and found.price.fits):
            break
        _, size, members, shares = min(offers, key=lambda offer: offer[0])
        with suppress(BoundsError):  # a column's readings span all of 31 bits
            fit = with_limit(_blended(members, shares, validation, options), limits)
            found = Entry(fit, limits.price(fit.model))
        allowed = size * (min(found.price.growth, 1) if found else 0)
        offers = [offer for offer in offers if offer[1] < allowed]
    return found


def _shares(members: Sequence[Entry], validation: Validation) -> tuple[Floats, float]:
    """The shares, summing to 1, with the least squared error, and that error with its penalty."""
    misses = np.array([validation.misses(it).ravel() for it in members], float)
    products = misses @ misses.T / validation.rows
    penalty = _PRIOR_ROWS / validation.rows * products.diagonal().min() + 1e-12
    products += penalty * np.eye(len(members))
    shares = np.linalg.solve(products, np.ones(len(members)))
    return shares / shares.sum(), float(1 / shares.sum())


def _blended(
    members: Sequence[Entry], shares: Floats, validation: Validation, options: HeadOptions
) -> Fit:
    models = [each.fit.model for each in members]
    weights = shares / [validation.temperature(validation.retried(each)) for each in members]

    def pooled(outputs: Sequence[Matrix]) -> Matrix:
        return np.asarray(np.tensordot(weights, outputs, 1), np.float32)

    weights /= validation.temperature(pooled([validation.retried(each) for each in members]))

    def retrial(taught: Rows, held: Rows) -> Matrix:
        return pooled([validation.retry(each, taught, held) for each in members])

    scaled, outputs = _side_by_side([model.program for model in models])
    model = _weighted(validation, models, scaled, outputs, weights, options)
    training = Training(
        model="blend",
        shape=f"of {len(models)} models",
        holds_rows=any(each.training.holds_rows for each in models),
        details={"shares": shares.tolist()},
    )
    parts = (f"{share:.0%} of {shape_line(it)}" for share, it in zip(shares, models, strict=True))
    notes = dict.fromkeys(note for each in members for note in each.fit.notes)
    summary = f"The blend takes {'; '.join(parts)}."
    return Fit(replace(model, training=training), (*notes, summary), None, retrial)


def _side_by_side(programs: Sequence[Program]) -> tuple[Value, list[Value]]:
    """One scaling for all, and each program's own output from that.

    It saturates no sooner than any of theirs, and puts a missing reading just below the range.
    """
    firsts = [program.scale.steps[0] for program in programs]
    clamps = [each for each in firsts if isinstance(each, Rescale)]
    assert len(clamps) == len(programs), "a family's first step saturates the readings"
    size = programs[0].input.size
    low = np.min([np.resize(each.low, size) for each in clamps], axis=0)
    high = np.max([np.resize(each.high, size) for each in clamps], axis=0)
    scaled = Rescale(Input(size), low, high, missing=low - 1)
    is_missing = Combine("equal", scaled, Constant(low - 1)).labelled("is missing")
    outputs = []
    for program, clamp in zip(programs, clamps, strict=True):
        first: Value = clamp.replace(source=scaled, missing=None)
        if clamp.missing is not None:
            first = Where(is_missing, Constant(np.resize(clamp.missing, size)), first)
        given: dict[Value, Value] = {clamp: first.labelled("scaled again")}
        outputs.append(rewrite_values([program.output], given=given)[program.output])
    return scaled, outputs


def _weighted(
    validation: Validation,
    models: Sequence[Model],
    scaled: Value,
    outputs: Sequence[Value],
    weights: Floats,
    options: HeadOptions,
) -> Model:
    """The model that adds up the `outputs`, each times its weight."""
    dataset, objective = validation.dataset, validation.objective
    centre, unit = np.zeros(1), np.full(1, _MOST_LOG_ODDS * weights.max() / _LEVELS)
    if isinstance(objective, SquaredError):
        farthest = np.abs(validation.targets).max(axis=0).clip(1) * objective.spread
        centre, unit = objective.mean, _REACH * farthest * weights.max() / _LEVELS
    parts: list[Value] = []
    for model, output, weight in zip(models, outputs, weights, strict=True):
        scale = np.array([target.scale for target in model.targets for _ in range(target.size)])
        own = Take(output, np.arange(len(scale)))
        offset = np.rint(centre / scale)
        parts.append(rescale(own, weight * scale / unit, -_LEVELS, _LEVELS, offset=offset))
    total = reduce(lambda a, b: Combine("add", a, b), parts).labelled("blend")
    if dataset.classes:
        return heads.classifier(dataset, scaled, total, float(unit[0]), options)
    answers = QuantisedTensor(total, unit, centre, np.zeros((0, total.size), np.int32))
    return heads.regressor(dataset, scaled, answers)
