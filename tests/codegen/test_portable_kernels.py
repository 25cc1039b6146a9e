"""The plain C kernels for 32-bit cores, on their worst sums and under the sanitisers."""

from functools import partial

import numpy as np
import pytest

from benchmarks.rigs.networks import relu_network
from mcutrain.codegen.c import Target, estimate
from mcutrain.codegen.c.kernels import portable_depthwise, portable_pairs, portable_slots
from mcutrain.codegen.c.kernels.layer import Layer
from mcutrain.codegen.spelling import INT32, UINT8
from mcutrain.program.operations import Dense, Input, Rescale
from tests.codegen.backends import on_host
from tests.codegen.layers import Trial, trials_of, wrong_plans

SLOTS = partial(portable_slots.plans, most_words=7)


def dense_trial(name, weights):
    """With the inputs that take each row to each of its ends."""
    value = Dense(Rescale(Input(weights.shape[1]), 0, 255), weights)
    inputs = 255 * np.vstack([weights > 0, weights < 0])
    return Trial(Layer.of(name, value, value, (UINT8, INT32), 1), value, value, inputs)


def test_rows_that_share_words_are_exact(tmp_path):
    trials = trials_of(SLOTS, ["conv", "dense"], 16, seed=1, most_weights=8000)
    assert wrong_plans(trials, on_host("gcc", tmp_path)) == []


def test_full_slots_of_every_width_are_parted_exactly(tmp_path):
    rng, trials = np.random.default_rng(0), []
    for width in (10, *range(15, 23)):
        total = (2**width - 2 ** max(2 * width - 30, 0) - 2) // 255
        sizes = rng.multinomial(total, np.full(251, 1 / 251), 11)
        signs = rng.choice([-1, 1], sizes.shape)
        signs[:4] = [[1], [1], [-1], [-1]]  # neighbours that are full together
        trial = dense_trial(f"width{width}", sizes * signs)
        plans = list(SLOTS(trial.layer))
        assert plans[0].context["layout"].passes.width == width
        trials.append((trial, plans[0]))
    in_passes = dense_trial("passes", trial.layer.weights)
    *_, plan = SLOTS(in_passes.layer)
    assert 251 % plan.context["layout"].passes.length
    assert wrong_plans([*trials, (in_passes, plan)], on_host("gcc", tmp_path)) == []


def test_pairs_of_products_are_exact(tmp_path):
    rng, pairs = np.random.default_rng(3), partial(portable_pairs.plans, most_words=10)
    trials = trials_of(pairs, ["dense"], 8, seed=3, most_weights=600)
    # Sizes that add up to 257 just fill a half, and those that add up to 258 must be kept apart.
    brimming = rng.choice([64, 64, 64, 65], (16, 21)) * rng.choice([-1, 1], (16, 21))
    pruned = rng.choice([-128, -1, 0, 127], (12, 40)) * (rng.random((12, 20)) < 0.4).repeat(2, 1)
    for trial in (dense_trial("brimming", brimming), dense_trial("pruned", pruned)):
        trials += [(trial, plan) for plan in pairs(trial.layer)]
    assert len(trials) == 10
    assert wrong_plans(trials, on_host("gcc", tmp_path)) == []


def test_a_depthwise_filter_slides_exactly(tmp_path):
    trials = trials_of(portable_depthwise.plans, ["depthwise"], 12, seed=2)
    assert wrong_plans(trials, on_host("gcc", tmp_path)) == []


@pytest.mark.parametrize("core", ["rv32imc", "xtensa"])
def test_weights_stay_bytes_for_size_and_where_they_would_miss_the_cache(core):
    def kernels(**options):
        steps = estimate(relu_network((128, 64, 10)), Target(core, **options)).steps
        return [step.kernel for step in steps if step.kernel]

    assert kernels() == ["portable_slots", "portable_slots"]
    assert kernels(optimize="size") == ["portable", "portable"]
    assert kernels(cache_bytes=16_384) == ["portable_blocks", "portable_slots"]
