"""The models that every back end must compute exactly as the simulator does."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from mcutrain.model.model import Model
from mcutrain.program import fixedpoint, simulator
from mcutrain.program.graph import Program, Stream
from mcutrain.program.operations import (
    Combine,
    Compand,
    Constant,
    Conv,
    Dense,
    FilterBank,
    Infer,
    Input,
    Join,
    Reduce,
    Rescale,
    Spectrum,
    State,
    Summary,
    Take,
    Window,
)
from mcutrain.program.operations.spectrum import linear_corners
from tests.codegen.graphs import random_graph, random_image_network
from tests.programs import (
    as_model,
    random_hopping_stream,
    random_inputs,
    random_model,
    random_network,
    random_stream,
    random_trees,
)


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    model: Model
    inputs: np.ndarray

    @property
    def readings(self):
        """A streaming model is also pushed the first reading of each row."""
        return self.inputs[:, : len(self.model.features)]

    def expected(self, trace_points):
        """The outputs of each row, the trace of the last, and then outputs and ready by push."""
        program = self.model.program
        traced = simulator.trace([*trace_points, program.input], self.inputs[-1:])[:-1]
        parts = [simulator.run(program, self.inputs), *traced]
        if program.push:
            parts.append(np.column_stack(simulator.Streamer(program).push(self.readings)))
        return np.concatenate([part.ravel() for part in parts])


def _clamped(size):
    return Rescale(Input(size), -100, 100)


def _nothing_to_infer():
    scaled = _clamped(3)
    return Program(scaled, scaled)


def _slice_of_a_constant_layer():
    scaled = _clamped(2)
    joined = Join([scaled, Dense(Constant([3, -400]), [[1, 2], [0, 0]]), Constant([7, 7])])
    return Program(scaled, Take(joined, [1, 2, 3, 4]))


def _states_that_swap():
    """Each update reads a state that another one overwrites, and the output is a window."""
    scaled, reading = _clamped(4), _clamped(2)
    older, newer = State([-50, -9], [50, 9]), State([-300, -300], [300, 300])
    output = Window(Combine("subtract", reading, older), 2)
    updates = {newer: Combine("add", reading, older), older: newer}
    return Program(scaled, scaled, Stream(output, Take(older, [0]), updates))


def _window_features():
    """Summaries with and without skipped readings and coarse octaves, and both kinds of bank."""
    scaled = Rescale(Input(2 * 21), -250, 250)
    peaks, thresholds = [[0, 1, 8], [2, 4, 5], [3, 6, 7]], [[-300, 0], [-1, 900], [50, 60]]
    kinds = [0, 1, 1], [4, 0, 1], [3, 2, 0]  # which filters smooth, and the responses they skip
    summaries = [Summary(scaled, 2, 3), Summary(scaled, 1, 1), Summary(scaled, 7, 2)]
    banks = [
        FilterBank(scaled, 2, [0, 1, 1], [1, 2, 1], peaks, thresholds),
        FilterBank(scaled, 2, [1, 1, 0], [2, 1, 2], peaks, thresholds, slide=3),
        FilterBank(scaled, 2, [0, 1, 1], [1, 2, 1], peaks, thresholds, 0, *kinds),
        FilterBank(scaled, 2, [0, 1, 1], [1, 2, 1], peaks, thresholds, 2, *kinds),
        FilterBank(scaled, 1, [0, 0, 0], [5, 1, 3], peaks, np.array(thresholds)[:, :1]),
    ]
    return Program(scaled, Join([*summaries, *banks]))


def _pooled_convolutions():
    rng = np.random.default_rng(0)
    scaled = Rescale(Input(8 * 8), 0, 255)
    first = Conv(scaled, rng.integers(-8, 8, (12, 3, 3, 1)), 9, (8, 8), (2, 2), (1, 1, 0, 0))
    first = fixedpoint.rescale(first, rng.uniform(0.02, 0.1, 12), 0, 255)
    first = Take(first, np.arange(first.size).reshape(4, 4, 12).swapaxes(0, 1).ravel())
    second = Conv(first, rng.integers(-127, 128, (5, 2, 3, 12)), 0, (4, 4))
    return Program(scaled, Reduce("max", second, 3, 5))


def _grouped_convolutions():
    """Depthwise with a multiplier, two groups, and padding that the source's type cannot hold."""
    rng = np.random.default_rng(0)
    scaled = Rescale(Input(5 * 4 * 3), 0, 255)
    weights = rng.integers(-127, 128, (6, 3, 3, 1))
    value = Conv(scaled, weights, np.arange(6), (5, 4), (2, 1), (1, 1, 1, 1), 3, padding_value=7)
    value = fixedpoint.rescale(value, rng.uniform(0.001, 0.003, 6), 0, 255)
    value = Conv(value, rng.integers(-9, 9, (4, 1, 2, 3)), -5, (3, 4), groups=2)
    value = fixedpoint.rescale(value, 0.05, 0, 255)
    weights = rng.integers(-127, 128, (2, 2, 2, 4))
    return Program(scaled, Conv(value, weights, 0, (3, 3), padding=(1, 0, 0, 1), padding_value=-99))


def _push_into_the_head():
    """A push keeps a running sum as its features, and calls only the layer that follows them."""
    scaled, reading = _clamped(2 * 9), _clamped(2)

    def features(window):
        return Join([Reduce("sum", window, channels=2), Take(window, [3])])

    cut = features(scaled)
    output = Join([Dense(Take(cut, [0, 1]), [[3, -1], [2, 5]], 4), Take(cut, [2])])
    pushed = Infer(features(Window(reading, 9)), cut, output)
    return Program(scaled, output, Stream(pushed, Constant(1)))


def _columns_of_every_size():
    """Spans from 10 to 10^9, so that every constant differs by channel."""
    spans = 10.0 ** np.arange(1, 10)
    scaled = fixedpoint.rescale(
        Input(9), 2000 / spans, -999, 999, offset=spans // 7, missing=np.arange(-4, 5) * 200
    )
    return Program(scaled, scaled)


def _a_few_logarithms():
    """The second clamp cuts some columns further, and a logarithm bends two of them."""
    high = np.arange(1, 8) * 40
    precision = np.where(np.isin(np.arange(7), [2, 6]), 3, 30)
    gain = np.where(precision == 3, 4, 1)
    clamped = Rescale(Input(7), -200, high, high // 3, 0, gain, missing=np.arange(7) * 9)
    scale = np.linspace(0.3, 1.9, 7)
    scaled = fixedpoint.rescale(Compand(clamped, precision), scale, -127, 127, offset=high // 9)
    return Program(scaled, scaled)


def _spectra():
    """Both openings, frames that start within a word or end early, and a band with no bin."""
    scaled = Rescale(Input(57), -32767, 32767)
    spectra = [
        Spectrum(scaled, 24, 32, linear_corners(32, 3), stride=33),
        Spectrum(scaled, 56, 64, [100, 300, 400, 500, 3000, 8192], stride=2),
    ]
    return Program(scaled, Join(spectra))


def _trees():
    """Each kind of leaf, on inputs of each width, with near and far children and long leaves."""
    rng = np.random.default_rng(0)
    scaled = Rescale(Input(5), -(2**28), 2**28, missing=-(2**28) - 1)
    narrow, middling = Rescale(scaled, 0, 254), Rescale(scaled, -300, 300)
    sums = [
        random_trees(rng, it, "sums", peak=peak) for it in (narrow, scaled) for peak in (9, 1e7)
    ]
    others = random_trees(rng, middling, "votes", 400), random_trees(rng, narrow, "rows")
    return Program(scaled, Join([*sums, *others]))


@cache
def cases():
    models = {f"network{seed}": random_network(seed) for seed in range(8)}
    models |= {f"operations{seed}": random_model(seed) for seed in range(2)}
    models |= {f"stream{seed}": random_stream(seed) for seed in range(2)}
    models |= {f"hopping{seed}": random_hopping_stream(seed) for seed in (0, 3)}
    models |= {f"graph{seed}": random_graph(seed) for seed in range(3)}
    models |= {f"images{seed}": random_image_network(seed) for seed in range(2)}
    corners = _nothing_to_infer, _slice_of_a_constant_layer, _states_that_swap, _pooled_convolutions
    corners += (
        _push_into_the_head,
        _window_features,
        _spectra,
        _trees,
        _grouped_convolutions,
        _columns_of_every_size,
        _a_few_logarithms,
    )
    models |= {build.__name__.lstrip("_"): as_model(build()) for build in corners}
    return [
        Case(name, model, random_inputs(model.program.input.size, 24))
        for name, model in models.items()
    ]
