"""The first step of an image model: all pixels on one scale, with the background at 0."""

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.errors import McutrainError
from mcutrain.model.columns import encode
from mcutrain.nn.fixed import Fixed
from mcutrain.program import simulator
from mcutrain.program.fixedpoint import rescale
from mcutrain.program.operations import Input, Ints, Rescale, Value
from mcutrain.quantise.scaling import Inputs

_TOP = 255
_SAMPLED_PIXELS = 500_000
_FEWEST_SAMPLES = 32


def scale_pixels(dataset: Dataset) -> Inputs:
    """Pixels as unsigned bytes, whose real values run from 0 to 1.

    Light images are inverted, since kernels skip zeros and convolutions pad with them. A missing
    pixel counts as background. All features must have one exponent (see `with_even_pixels`).
    """
    count = max(_SAMPLED_PIXELS // len(dataset.features), _FEWEST_SAMPLES)
    rows = np.random.default_rng(0).permutation(len(dataset))[:count]
    raw = encode(dataset.features, dataset.readings[rows])
    ends = np.array([[dataset.features[0].low], [dataset.features[0].high]])
    low, high = encode(dataset.features[:1], ends)[:, 0].tolist()
    if low == high:
        raise McutrainError("no pixel varies, so there is nothing to learn from.")
    top = min(high - low, _TOP)
    source: Value = Input(raw.shape[1])
    if 2 * np.median(raw) > low + high:
        source = Rescale(source, low, high, offset=high, multiplier=-1, missing=0)
        scaled = source if top == high - low else rescale(source, top / (high - low), 0, top)
    else:
        scaled = rescale(source, top / (high - low), 0, top, offset=low, missing=0)
    samples: Ints = simulator.trace([scaled], raw)[0]
    fixed = Fixed(scaled, np.array([1 / top]), np.zeros(1), samples)
    return Inputs(dataset.features, scaled, fixed)
