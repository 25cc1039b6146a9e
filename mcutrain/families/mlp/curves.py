"""A teacher for a calibration table of a few points: the curve that best predicts one left out.

Left to itself, a network joins such points with straight pieces and copies their noise. There are
too few rows to try networks on folds, but a curve can be fitted again for every point.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.polynomial import polynomial

from mcutrain.families.supervised import Problem
from mcutrain.metrics.quantities import rms
from mcutrain.nn.backprop import Examples
from mcutrain.nn.objectives import SquaredError
from mcutrain.program.operations import Floats

_FEWEST_POINTS = 5  # with one left out, a parabola still has a point to spare
_ROWS_PER_GAP = 64  # between neighbouring points: more than a network has kinks there
_CLEAR_GAIN = 0.8  # of a simpler curve's error; a smaller gain on so few points is often luck

Function = Callable[[Floats], Floats]
Fitter = Callable[[Floats, Floats], Function]


@dataclass(frozen=True, eq=False)
class Traced:
    """Made-up rows along the curve, and a sentence that names it and gives its error."""

    examples: Examples
    note: str


def trace(problem: Problem) -> Traced | None:
    """None unless the rows give quantities for enough values of a single number."""
    dataset, objective, real = problem.dataset, problem.objective, problem.examples
    feature, readings = dataset.features[0], dataset.readings.astype(np.float64)
    if not isinstance(objective, SquaredError) or readings.shape[1] > 1 or feature.categories:
        return None
    known = ~np.isnan(readings[:, 0])
    readings, targets = readings[known, 0], real.targets[known].astype(np.float64)
    points = np.unique(readings)
    if len(points) < _FEWEST_POINTS:
        return None

    fitters = _fitters(points)
    misses = {name: _misses(fitter, readings, targets) for name, fitter in fitters.items()}
    best = line = next(iter(fitters))
    for name in fitters:
        if rms(misses[name]) < _CLEAR_GAIN * rms(misses[best]):
            best = name

    between = np.linspace(points[:-1], points[1:], _ROWS_PER_GAP).ravel()
    # The device has no readings between its raw integers.
    between = np.ldexp(np.round(np.ldexp(between, feature.exponent)), -feature.exponent)
    between = between.clip(points[0], points[-1])
    answers = fitters[best](readings, targets)(between).astype(np.float32)
    note = (
        f"With so few points, the network imitates {best}. With each inner point left out in "
        f"turn, that curve misses it by RMSE {rms(misses[best] * objective.spread):.4g}"
    )
    if best != line:
        note += f", and {line} by {rms(misses[line] * objective.spread):.4g}"
    examples = Examples(problem.inputs.matrix(between[:, None]), answers, origin=real)
    return Traced(examples, f"{note}. The network's own error adds to that.")


def _fitters(points: Floats) -> dict[str, Fitter]:
    """The curves to try, by name, from the simplest."""
    kinds: dict[str, Fitter] = {
        "a straight line": partial(_polynomial, 1),
        "a parabola": partial(_polynomial, 2),
        "a cubic": partial(_polynomial, 3),
        "a curve without overshoot": partial(_spline, False),
        "a cubic spline": partial(_spline, True),
    }
    if len(points) == _FEWEST_POINTS:
        del kinds["a cubic"]
    fitters = {}
    for name, fitter in kinds.items():
        fitters[name] = fitter
        if points[0] > 0:
            fitters[f"{name} in the input's logarithm"] = partial(_in_logarithm, fitter)
    return fitters


def _misses(fitter: Fitter, readings: Floats, targets: Floats) -> Floats:
    """The errors at each point when its rows are left out. The ends would test extrapolation."""
    errors = []
    for point in np.unique(readings)[1:-1]:
        out = readings == point
        errors.append(fitter(readings[~out], targets[~out])(readings[out]) - targets[out])
    return np.vstack(errors)


def _polynomial(degree: int, readings: Floats, targets: Floats) -> Function:
    centre, span = readings.mean(), np.ptp(readings)
    terms = polynomial.polyvander((readings - centre) / span, degree)
    weights = np.linalg.lstsq(terms, targets)[0]
    return lambda asked: polynomial.polyvander((asked - centre) / span, degree) @ weights


def _spline(may_overshoot: bool, readings: Floats, targets: Floats) -> Function:
    """Through the mean of each point's rows."""
    from scipy.interpolate import CubicSpline, PchipInterpolator  # slow to import

    points = np.unique(readings)
    means = np.array([targets[readings == point].mean(axis=0) for point in points])
    spline: Function = (CubicSpline if may_overshoot else PchipInterpolator)(points, means)
    return spline


def _in_logarithm(fitter: Fitter, readings: Floats, targets: Floats) -> Function:
    function = fitter(np.log(readings), targets)
    return lambda asked: function(np.log(asked))
