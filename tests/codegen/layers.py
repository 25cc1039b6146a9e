"""Random layers at the edge of their bounds, and a way to run any one of their plans.

A plan runs on ranges of rows, each given only its own lines, and then in place.
"""

from dataclasses import dataclass, replace

import numpy as np

from mcutrain.codegen.c.kernels import portable
from mcutrain.codegen.c.kernels.layer import Layer
from mcutrain.codegen.spelling import assembly, narrowest
from mcutrain.codegen.target import Target
from mcutrain.codegen.templates import environment
from mcutrain.program import fixedpoint
from mcutrain.program.operations import Conv, Dense, Input, Requantise, Rescale, Value

_GUARD = 0x5A


@dataclass(frozen=True)
class Trial:
    layer: Layer
    value: Dense | Conv
    result: Value
    inputs: np.ndarray

    @property
    def expected(self):
        sums = self.value.compute(self.inputs.T.astype(np.int32))
        return (sums if self.result is self.value else self.result.compute(sums)).T


def random_conv(rng, source_of, weights_of, is_depthwise):
    patch = [(1, 1), (3, 3), (3, 3), rng.integers(1, 6, 2), rng.integers(1, 8, 2)][rng.integers(5)]
    padding = rng.integers(0, np.tile(patch, 2) + (rng.random() < 0.1)) * (rng.random() < 0.7)
    least = np.maximum(patch - padding[:2] - padding[2:], 1)
    shape = least + rng.integers(0, [5, rng.choice([4, 30 if is_depthwise else 8])])
    channels = int(rng.choice([2, 3, 8, 270 if shape.prod() < 20 else 5]))
    if not is_depthwise:
        channels = int(rng.choice([1, 3, 8, 16, 36, 70]))
    filters = channels * rng.choice([1, 1, 1, 3]) if is_depthwise else rng.integers(1, 40)
    source = source_of(int(shape.prod()) * channels)
    low, high = source.bounds.low[0], source.bounds.high[0]
    return Conv(
        source,
        weights_of((filters, *patch, 1 if is_depthwise else channels)),
        rng.integers(-3000, 3000, filters),
        shape,
        rng.choice([1, 1, 2, 3], 2),
        padding,
        groups=channels if is_depthwise else 1,
        padding_value=rng.choice([max(low, 0), low, rng.integers(low, high + 1)]),
    )


def random_requantise(rng, sums, rows):
    """Scales that reach both ends of the output, with a few channels far off the others'."""
    count = rng.choice([1, rows, rows])
    reach = np.maximum(sums.bounds.high - sums.bounds.low, 1)[:count]
    shift = np.log2(255 / reach).astype(int) + rng.integers(0, 5, count)
    shift = np.where(rng.random(count) < 0.1, rng.integers(-31, 3, count), shift)
    shift = np.minimum(shift, 29 - sums.bounds.magnitude.bit_length())
    multiplier = rng.choice([2**30, 2**31 - 1, *rng.integers(2**30, 2**31, 20), 0], count)
    low = rng.choice([0, 0, -128, 20])
    zero_point = low + rng.choice([0, 0, rng.integers(200)])
    high = min(low + rng.choice([255, 255, 210]), 255)
    return Requantise(sums, multiplier, shift, zero_point, low, high)


def random_trial(name, rng, kind):
    """`kind` is "dense", "conv" or "depthwise"."""
    low, high = [(0, 255), (0, 255), (0, 255), (-128, 127), (0, 1), (0, 2047)][rng.integers(6)]

    def source_of(size):
        return Rescale(Input(size), low, high)

    def weights_of(shape):
        if rng.random() < 0.15:
            return rng.choice([-128, 127], (shape[0], *[1] * len(shape[1:]))) * np.ones(shape, int)
        peaks = rng.choice([8, 40, 128, 128], (rng.choice([1, shape[0]]), *[1] * len(shape[1:])))
        return rng.integers(-peaks, peaks, shape)

    if kind == "dense":
        rows, columns = rng.integers(1, 70), rng.choice([rng.integers(1, 130), 320, 640])
        bias = rng.integers(-3000, 3000, rows)
        value = Dense(source_of(columns), weights_of((rows, columns)), bias)
    else:
        value = random_conv(rng, source_of, weights_of, kind == "depthwise")
    rows, result = len(value.weights), value
    if (draw := rng.random()) < 0.7:
        result = random_requantise(rng, value, rows)
    elif draw < 0.9:
        scale = 255 / (np.abs(value.bounds.high[:rows]) + 1) * rng.uniform(0.8, 9, rows)
        result = fixedpoint.rescale(
            value, scale, *[(0, 255), (0, 127), (-127, 127)][rng.integers(3)]
        )
    types = narrowest(value.source.bounds), narrowest(result.bounds)
    layer = Layer.of(name, value, result, types, rng.choice([0.5, 0.5, 1]) if low == 0 else 1)
    return Trial(layer, value, result, _hard_inputs(rng, value, low, high))


def _hard_inputs(rng, value, low, high):
    """Both ends, what takes some rows to theirs, and noise that is loud, quiet or mostly 0."""
    size, rows = value.source.size, rng.integers(len(value.weights), size=2)
    if isinstance(value, Dense):
        signs = value.weights[rows] > 0
    else:
        filters = value.weights[rows]
        if value.groups > 1:
            filters = value.weights[:: len(value.weights) // value.groups].transpose(3, 1, 2, 0)
        tiled = np.tile(filters > 0, (1, *value.shape, 1))
        signs = tiled[:, : value.shape[0], : value.shape[1]].reshape(-1, size)
    noise = rng.integers(low, high + 1, (4, size))
    noise[1:3] //= 16
    noise[2:] *= rng.random((2, size)) < 0.4
    ends = np.full((2, size), [[low], [high]])
    return np.vstack([ends, np.where(signs, high, low), np.where(signs, low, high), noise])


_SOURCE = """
{% from "c/kernels/plans.j2" import define with context %}
#include <stdbool.h>
#define NET_INLINE static inline __attribute__((always_inline, unused))
#define NET_ROLLED
{% include "c/primitives/q31.c.j2" %}
static uint32_t arena[{{ arena_words }}];
#ifdef RESERVES_R9
register uint32_t base __asm__("r9");
#else
static uint32_t base;
#endif

static void spoil(unsigned bytes)
{
    for (unsigned i = 0; i < bytes; i++) ((volatile uint8_t *)arena)[i] = {{ guard }};
}
{% for layer, plan, calls in runs %}
{{ define(layer, plan) }}
__attribute__((noinline)) static void run{{ loop.index }}(const unsigned *call)
{
    {{ layer.input_type }} *const input = ({{ layer.input_type }} *)((uint8_t *)arena + call[0]);
    {{ layer.output_type }} *const output = ({{ layer.output_type }} *)((uint8_t *)arena + call[2]);
    uint32_t *const scratch = arena + call[4] / 4;
    base = {{ guard }};
    spoil(call[4] + {{ plan.scratch_bytes }} + 8);
    for (unsigned i = 0; i < call[1]; i++) ((volatile {{ layer.input_type }} *)input)[i] = take();
    {{ layer.name }}(input, output{{ ", call[5], call[6]" if layer.geometry }}
        {{ ", scratch" if plan.scratch_bytes }});
    for (unsigned i = 0; i < call[3]; i++) give(((volatile {{ layer.output_type }} *)output)[i]);
    give(((volatile uint8_t *)output)[-1]);
    give(call[7] ? {{ guard }} : *(volatile uint8_t *)(output + call[3]));
    give(((volatile uint8_t *)scratch)[{{ plan.scratch_bytes }}]);
    give(base);
}
{% endfor %}
void exercise_all(void)
{
    (void)net_q31_scale;
{% for layer, plan, calls in runs %}
    static const unsigned calls{{ loop.index }}[] = { {{ calls | sum(start=[]) | join(", ") }} };
    for (unsigned i = 0; i < {{ calls | length }}; i++)
        run{{ loop.index }}(calls{{ loop.index }} + 8 * i);
{% endfor %}
}
"""


def _calls(trial, plan, rng):
    """Each call's numbers for the C, with its inputs and the outputs that it must give."""
    layer, image = trial.layer, trial.layer.geometry
    sizes = layer.input_type.size, layer.output_type.size
    for number, (given, wanted) in enumerate(zip(trial.inputs, trial.expected, strict=True)):
        first, count, overlaps = 0, image.output_height if image else 0, False
        at = 8 + sizes[0] * rng.integers(4)
        to = -(-(at + len(given) * sizes[0]) // 4) * 4 + 4 + sizes[1] * rng.integers(4)
        if image and number % 3 == 1:
            first = rng.integers(count)
            count = rng.integers(count - first) + 1
            end = max((first + count - 1) * image.down - image.top + image.patch_height, 0)
            given = given[image.first_line(first) * image.line : end * image.line]
            wanted = wanted.reshape(image.output_height, -1)[first : first + count].ravel()
        elif number % 3 == 2 and plan.lead is not None and sizes == (1, 1):
            at, to, overlaps = 8 + plan.lead, 8, True
        scratch = max(at + len(given) * sizes[0], to + len(wanted) * sizes[1]) // 4 * 4 + 8
        numbers = [at, len(given), to, len(wanted), scratch, first, count, overlaps]
        yield list(map(int, numbers)), given, np.append(wanted, [_GUARD] * 4)


def wrong_plans(trials_and_plans, run, seed=0):
    """The names of the layers whose plan differs from the simulator. See `backends.mismatches`."""
    rng, runs, words, expected = np.random.default_rng(seed), [], [], []
    for trial, plan in trials_and_plans:
        calls, given, wanted = zip(*_calls(trial, plan, rng), strict=True)
        runs.append((trial.layer, plan, list(calls)))
        words += given
        expected.append(np.concatenate(wanted))
    most = max(call[4] + plan.scratch_bytes for _, plan, calls in runs for call in calls)
    context = {"name": "net", "NAME": "NET", "target": Target(), "in_sram": False}
    context |= {"may_be_avr": False, "portable": portable.plan, "assembly": assembly}
    source = environment().from_string(_SOURCE)
    text = source.render(context, runs=runs, arena_words=most // 4 + 4, guard=_GUARD)
    given = run({"cases.h": text}, np.concatenate(words).astype("<i4"))
    parts = np.split(given, np.cumsum([len(each) for each in expected])[:-1])
    return [
        layer.name
        for (layer, *_), part, wanted in zip(runs, parts, expected, strict=True)
        if not np.array_equal(part, wanted)
    ]


def trials_of(kernel, kinds, count, seed, most_weights=50_000):
    """Random layers that `kernel` takes, each with any one of its plans, however slow."""
    rng, found = np.random.default_rng(seed), []
    while len(found) < count:
        trial = random_trial(f"layer{len(found)}", rng, kinds[len(found) % len(kinds)])
        trial = replace(trial, layer=replace(trial.layer, is_compact=rng.random() < 0.2))
        if trial.layer.weights.size <= most_weights and (plans := list(kernel(trial.layer))):
            found.append((trial, plans[rng.integers(len(plans))]))
    return found
