"""The scores of a model that cleans images."""

from dataclasses import replace
from pathlib import PurePath

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.data.images.datasets import black_and_white
from mcutrain.errors import McutrainError, listed
from mcutrain.metrics.quantities import quantity_scores, rms
from mcutrain.model.model import Model
from mcutrain.model.records import Scores

DEFAULT_NOISE = 0.15  # of the pixels' range: plain to see, yet digits stay legible


def denoising_scores(model: Model, images: Dataset, how: str) -> Scores:
    """The RMSE before and after cleaning. Images without a noisy twin get seeded noise."""
    pairs = noisy_pairs(images)
    if pairs is None:
        noise = (model.training.options or {}).get("noise")
        if not isinstance(noise, float) or not 0 < noise <= 1:
            noise = DEFAULT_NOISE
        black, white = black_and_white(model.features)
        errors = np.random.default_rng(0).normal(0, noise * (white - black), images.readings.shape)
        noisy = (images.readings + errors).clip(black, white)
        noisy = noisy if model.features[0].exponent else np.rint(noisy)
        pairs = replace(images, readings=noisy, answers=images.readings)
        how = f"{how}, with {noise:.0%} noise added"
    scores = quantity_scores(model, replace(pairs, targets=(model.targets[0].name,)), how)
    return replace(scores, noisy_rmse=rms(pairs.readings - np.asarray(pairs.answers)))


def noisy_pairs(images: Dataset) -> Dataset | None:
    """Noisy images with clean ones as answers: as given, or from folders of those two names."""
    if images.answers is not None and images.answers.shape == images.readings.shape:
        return images
    rows: dict[str, dict[str, int]] = {}
    for row, path in enumerate(map(PurePath, images.files)):
        rows.setdefault(path.parent.name.lower(), {})[path.stem] = row
    if rows.keys() != {"noisy", "clean"}:
        return None
    if alone := sorted(rows["noisy"].keys() ^ rows["clean"].keys()):
        raise McutrainError(f"{images.name}: {listed(alone)} must be in both noisy and clean.")
    clean = images.readings[[rows["clean"][name] for name in rows["noisy"]]]
    noisy = images.take(np.array(list(rows["noisy"].values())))
    return replace(noisy, classes=(), answers=clean)
