"""The untrained layers that the image families are built from."""

import math

import numpy as np

from mcutrain.errors import McutrainError
from mcutrain.nn.activations import Relu
from mcutrain.nn.convolution import Conv, Window
from mcutrain.nn.graph import MAX_VALUES, MAX_WEIGHTS, Node
from mcutrain.nn.layers import Dense, Weighted, glorot
from mcutrain.nn.normalising import BatchNorm


def require_small(weights: int, values: int) -> None:
    """Refuse a layer past the limits, before it is made."""
    if weights > MAX_WEIGHTS or values > MAX_VALUES:
        raise McutrainError(
            f"a layer has {weights:,} weights and {values:,} results, and the limits are "
            f"{MAX_WEIGHTS:,} and {MAX_VALUES:,}. Choose a smaller --size or fewer units."
        )


def random_conv(
    image: Node, filters: int, window: Window, bits: int, rng: np.random.Generator, groups: int = 1
) -> Conv:
    """An untrained convolution."""
    height, width, channels = image.shape
    inputs = math.prod(window.size) * channels // groups
    require_small(inputs * filters, height * width * filters // math.prod(window.stride))
    weights = glorot(inputs, filters, rng)[0].reshape(filters, *window.size, -1)
    return Conv.of(image, weights, np.zeros(filters), window.stride, window.padding, bits)


def random_dense(
    source: Node, units: int, bits: int, rng: np.random.Generator, per_tensor: bool = False
) -> Dense:
    """An untrained dense layer."""
    require_small(source.size * units, units)
    return Dense.of(source, *glorot(source.size, units, rng), bits, per_tensor)


def rectified(layer: Weighted) -> Relu:
    """The layer, normalised and rectified.

    Normalised channels can share one scale. The next layer's weights then round in the same way
    before and after calibration.
    """
    return Relu(BatchNorm.of(layer), per_tensor=True)
