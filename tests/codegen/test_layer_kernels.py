"""Kernels for whole layers: on the worst sums, on ranges of rows, and in place."""

import math
import subprocess
from itertools import count, islice

import numpy as np
import pytest

from mcutrain.codegen.c import emit_c
from mcutrain.codegen.c.kernels import adapters, addition, choice, portable, portable_blocks
from mcutrain.codegen.c.kernels.armv6m import depthwise, lists, requantise, taps
from mcutrain.codegen.target import Target
from mcutrain.program.graph import Program
from mcutrain.program.operations import Add, Input, Requantise, Rescale, Take
from tests.codegen.backends import mismatches, on_cortex, on_host
from tests.codegen.cases import Case
from tests.codegen.layers import trials_of, wrong_plans
from tests.programs import as_model

M0 = on_cortex("cortex-m0", flags=["-O1"])


@pytest.mark.parametrize(
    "kernel", choice.KERNELS["armv6m"], ids=lambda each: f"{each.__module__}.{each.__name__}"
)
def test_a_kernel_for_vectors_requantises_the_patches_of_an_image(kernel):
    adapted = adapters.adapted(kernel, requantise.can_requantise)
    trials = trials_of(adapted, ["conv", "conv", "dense"], 6, seed=1, most_weights=2000)
    assert wrong_plans(trials, M0) == []


def test_lists_of_inputs_are_exact():
    assert wrong_plans(trials_of(lists.plans, ["conv", "conv", "dense"], 18, seed=2), M0) == []


def test_the_sliding_depthwise_kernel_is_exact():
    assert wrong_plans(trials_of(depthwise.plans, ["depthwise"], 24, seed=3), M0) == []


def test_portable_c_is_exact_and_stays_within_its_buffers(tmp_path):
    trials = trials_of(lambda layer: [portable.plan(layer)], ["conv", "depthwise", "dense"], 12, 4)
    assert wrong_plans(trials, on_host("gcc", tmp_path)) == []


def test_the_depthwise_kernel_for_one_patch_is_exact():
    assert wrong_plans(trials_of(taps.plans, ["depthwise"], 12, seed=5), M0) == []


def test_portable_blocks_of_rows_are_exact(tmp_path):
    trials = trials_of(portable_blocks.plans, ["conv", "conv", "dense"], 12, seed=6)
    assert wrong_plans(trials, on_host("gcc", tmp_path)) == []


def test_a_layer_that_outgrows_the_cache_goes_in_slices_that_fit_it():
    target = Target("cortex-m0", optimize="size", cache_bytes=4096)

    def sliced(layer):
        (plan,) = choice.choose([layer], target, math.inf)
        return [plan] if "slices" in plan.context else []

    trials = trials_of(sliced, ["conv"], 4, seed=7)
    assert all(own.loop_bytes < 4096 for _, plan in trials for _, own in plan.context["slices"])
    assert wrong_plans(trials, M0) == []


def test_kernels_compile_and_keep_r9_where_it_is_the_base_of_position_independent_code(tool):
    def every_plan(layer):
        return choice._offers(layer, Target("cortex-m0"))

    def compile_only(files, words):
        flags = ["-fpic", "-msingle-pic-base", "-mpic-register=r9", "-mcpu=cortex-m0", "-mthumb"]
        source = "#include <stdint.h>\nint32_t take(void); void give(int32_t);" + files["cases.h"]
        subprocess.run(
            [gcc, *flags, "-xc", "-S", "-o-", "-"],
            input=source,
            text=True,
            check=True,
            stdout=subprocess.DEVNULL,
        )
        return reserving_r9(files, words)

    gcc = tool("arm-none-eabi-gcc")
    reserving_r9 = on_cortex("cortex-m0", gcc, ["-O1", "-DRESERVES_R9", "-Wno-pedantic"])
    trials = trials_of(every_plan, ["conv", "depthwise", "dense"], 9, seed=8)
    assert wrong_plans(trials, compile_only) == []


def random_add(rng):
    """With scales as TFLite's converter sets them, now and then equal or twice each other."""
    low = rng.choice([0, -128])
    source = Rescale(Input(512), low, low + 255)
    scales = rng.choice([1, 2, *rng.uniform(0.1, 4, 4)], 3)
    reals = [*scales[:2] / (2 * scales[:2].max()), 2 * scales[:2].max() / 2**20 / scales[2]]
    fractions, shifts = np.frexp(reals)
    zero_point = low + rng.choice([0, rng.integers(256)])
    return Add(
        *(Take(source, np.arange(256) + start) for start in (0, 256)),
        low + rng.integers(256, size=2),
        np.ldexp(fractions, 31).astype(int),
        shifts,
        *(zero_point, low, low + 255),
        subtract=rng.random() < 0.3,
    )


def test_an_add_is_exact_for_every_pair_of_bytes(tmp_path):
    rng = np.random.default_rng(0)
    drawn = (random_add(rng) for _ in count())
    in_doubt = (add for add in drawn if addition.line_of(add).margin is not None)
    adds = [*islice(drawn, 4), *islice(in_doubt, 3)]
    pairs = np.hstack(np.broadcast_arrays(np.arange(256), np.arange(256)[:, None]))
    cases = [
        Case(f"add{n}", as_model(Program(add.left.source, add)), pairs + add.low)
        for n, add in enumerate(adds)
    ]
    assert mismatches(cases, Target(), on_host("gcc", tmp_path)) == []


def test_a_guess_in_c_requantises_every_sum_exactly():
    rng, target, cases = np.random.default_rng(0), Target("cortex-m0"), []
    sums = Rescale(Input(512), -(2**15), 2**15)
    for shift, low, zero_point in ((-5, 0, 0), (-7, -128, -20), (-8, 3, 131)):
        step = Requantise(sums, rng.integers(2**30, 2**31), shift, zero_point, low, low + 250)
        inputs = np.arange(-(2**15), 2**15).reshape(-1, 512)
        cases.append(Case(f"shift{-shift}", as_model(Program(sums, step)), inputs))
        assert "_requantise_exactly" in emit_c(cases[-1].model, "net", target).files["net.c"]
    assert mismatches(cases, target, M0) == []
