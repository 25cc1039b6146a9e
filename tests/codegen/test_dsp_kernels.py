"""The Cortex-M4's kernels for whole layers: on the worst sums, on ranges of rows, and in place."""

import pytest

from mcutrain.codegen.c.kernels import adapters
from mcutrain.codegen.c.kernels.armv7em import channels, dense, depthwise, quads
from tests.codegen.backends import on_cortex
from tests.codegen.layers import trials_of, wrong_plans

M4 = on_cortex("cortex-m4", flags=["-O1"])
KERNELS = {
    "quads": (quads.plans, ["conv"], 40),
    "depthwise": (depthwise.plans, ["depthwise"], 30),
    "channels": (channels.plans, ["depthwise"], 12),
    "dense": (adapters.by_patch(dense.plans), ["dense", "dense", "conv"], 30),
}


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_is_exact(name):
    assert wrong_plans(trials_of(*KERNELS[name], seed=0), M4) == []
