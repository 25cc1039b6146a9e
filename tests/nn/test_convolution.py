"""Convolution, pooling and normalisation: their gradients and their lowering."""

import numpy as np
import pytest

from mcutrain.families.images.normalising import Normalised
from mcutrain.nn.convolution import Conv, Pool
from mcutrain.nn.fixed import Fixed
from mcutrain.program.fixedpoint import rescale
from mcutrain.program.operations import Input, Take

SHAPE = (6, 8, 3)


def conv(kernel=(3, 2), width=8, **options):
    rng = np.random.default_rng(1)
    return Conv(rng.normal(size=(4, *kernel, 3)), rng.normal(size=4), SHAPE, width=width, **options)


def images(offset=0.0):
    samples = np.random.default_rng(2).integers(0, 256, (20, np.prod(SHAPE)), np.int32)
    value = rescale(Input(samples.shape[1]), 1, 0, 255)
    return Fixed(value, np.array([1, 2, 3]) / 255, np.full(3, offset), samples)


LAYERS = {
    "plain": conv,
    "strided": lambda: conv(stride=(2, 3)),
    "padded": lambda: conv(kernel=(3, 3), stride=(1, 2), padding=(1, 0, 2, 1)),
    "max": lambda: Pool(SHAPE, (2, 4)),
    "overlapping max": lambda: Pool(SHAPE, (3, 3), (2, 2)),
    "mean": lambda: Pool(SHAPE, (6, 8), kind="mean"),
    "ragged mean": lambda: Pool(SHAPE, (4, 3), kind="mean"),
}


@pytest.mark.parametrize("make", [*LAYERS.values(), lambda: Normalised(conv())])
def test_gradients_agree_with_finite_differences(make):
    layer, rng = make(), np.random.default_rng(3)
    inputs = rng.permutation(5 * 144).reshape(5, 144).astype(np.float32) / 200
    slopes = rng.normal(size=layer.forward(inputs, rng).shape).astype(np.float32)
    pairs = [(inputs, layer.backward(slopes.copy(), True))]
    pairs += [(each.values, each.gradient) for each in layer.parameters]
    for values, gradient in pairs:
        nudge, start = rng.uniform(-0.002, 0.002, values.shape), values.copy()
        losses = []
        for sign in (1, -1):
            values[:] = start + sign * nudge
            losses.append(np.sum(layer.forward(inputs, rng) * slopes, dtype=np.float64))
        values[:] = start
        expected = pytest.approx((losses[0] - losses[1]) / 2, rel=0.01, abs=1e-4)
        assert np.sum(gradient * nudge) == expected


@pytest.mark.parametrize("offset", [0.0, -0.7])
@pytest.mark.parametrize("name", LAYERS)
def test_a_lowered_layer_gives_the_float_results(name, offset):
    layer, source = LAYERS[name](), images(offset)
    expected = layer.forward(source.reals, None)
    assert np.abs(layer.lower(source).reals - expected).max() < 0.03 * np.abs(expected).max()


@pytest.mark.parametrize(("bits", "codes"), [(4, range(-8, 8)), (2, (-3, -1, 1, 3))])
def test_low_bit_filters_are_trained_with_the_weights_that_a_device_uses(bits, codes):
    layer, source = conv(width=bits, padding=(1, 1, 1, 1)), images()
    layer.fix(source)
    lowered = layer.lower(source)
    assert np.isin(lowered.value.weights, codes).all()
    assert np.abs(lowered.reals - layer.forward(source.reals, None)).max() <= lowered.scale.max()


def test_pooling_that_fills_the_image_needs_no_table_of_indices():
    value = Pool(SHAPE, (2, 2)).lower(images()).value
    assert not isinstance(value.source, Take)
    assert not isinstance(value.source.source, Take)


def test_folding_the_normalisation_away_changes_no_result():
    layer, inputs = Normalised(conv()), images().reals
    layer.forward(inputs, np.random.default_rng(0))
    layer.shift.values[:] = [1, -2, 0, 3]
    expected = layer.forward(inputs, None)
    assert layer.folded().forward(inputs, None) == pytest.approx(expected, abs=1e-4)
