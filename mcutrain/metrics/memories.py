"""The scores of a Hopfield network: its recall of patterns, or the energy that it reaches."""

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.dataset import Dataset
from mcutrain.errors import McutrainError, counted
from mcutrain.model.columns import Readings
from mcutrain.model.model import Model
from mcutrain.model.records import NoiseLevel, Scores
from mcutrain.program.operations import Floats

_NOISE_LEVELS = (0.05, 0.1, 0.2)
_TRIALS = 1000  # gives a share to within about 3 points
_MOST_ROWS = 10_000  # recall sweeps unit by unit, which is slow on the host


def memory_scores(model: Model, rows: Dataset, how: str) -> Scores:
    """What the integer network makes of the rows, and of noisy copies of its patterns."""
    readings = rows.readings[:_MOST_ROWS]
    if model.training.patterns is None:
        return _energy_scores(model, readings, how)
    patterns = np.array([list(each) for each in model.training.patterns]) == "1"
    off, on = model.features[0].low, model.features[0].high

    def recall(states: NDArray[np.bool_]) -> NDArray[np.bool_]:
        recalled: NDArray[np.bool_] = model.run(np.where(states, on, off)) == on
        return recalled

    stable = int((recall(patterns) == patterns).all(axis=1).sum())
    settled = float(np.mean(_differences(model.run(readings) == on, patterns).min(axis=1) == 0))
    summary = [
        f"Stored {stable} of {counted(len(patterns), 'pattern')}; "
        f"{settled:.1%} of {how} end at one."
    ]
    rng, levels = np.random.default_rng(0), []
    sources = np.arange(_TRIALS) % len(patterns)
    for flipped in _NOISE_LEVELS:
        noisy = patterns[sources] ^ (rng.random((_TRIALS, patterns.shape[1])) < flipped)
        exact = float((recall(noisy) == patterns[sources]).all(axis=1).mean())
        nearest = float(np.mean(_differences(noisy, patterns).argmin(axis=1) == sources))
        levels.append(NoiseLevel(flipped=flipped, exact=exact, nearest=nearest))
        summary.append(
            f"  With {flipped:.0%} flipped, {exact:.1%} are recalled exactly; "
            f"the nearest pattern is right for {nearest:.1%}."
        )
    return Scores(
        stored=stable, recall_under_noise=levels, summary=summary, details={"settled": settled}
    )


def _energy_scores(model: Model, starts: Readings, how: str) -> Scores:
    if [extra.name for extra in model.extras] != ["energy"]:
        raise McutrainError("this model lists no patterns and has no energy, so it has no score.")
    outputs = model.run(starts)
    best = outputs[outputs[:, -1].argmin()]
    energy, share = best[-1] * model.extras[0].scale, np.mean(outputs[:, -1] == best[-1])
    line = f"Lowest energy found: {energy:g}, from {share:.1%} of {how}, as in the state"
    summary = [f"{line} {''.join(map(str, best[:-1]))}."]
    return Scores(summary=summary, details={"energy": float(energy)})


def _differences(states: NDArray[np.bool_], patterns: NDArray[np.bool_]) -> Floats:
    return states @ (1.0 - patterns).T + (1.0 - states) @ patterns.T
