"""Seeded random models, for every test that holds a back end to the simulator."""

import numpy as np

from benchmarks.rigs.networks import as_model
from mcutrain.program import fixedpoint, simulator
from mcutrain.program.graph import Program, Stream, in_order
from mcutrain.program.operations import (
    LIMIT,
    MISSING,
    Add,
    BoundsError,
    Combine,
    Compand,
    Constant,
    Conv,
    Dense,
    Every,
    Infer,
    Input,
    Join,
    Lookup,
    Mask,
    Normalise,
    Pool,
    Reduce,
    Requantise,
    Rescale,
    Softmax,
    State,
    Sweep,
    Take,
    Where,
    Window,
)
from mcutrain.quantise.trees import Tree, lower_trees

RANGES = [(0, 1), (-1, 1), (0, 255), (-127, 127), (-128, 127), (-2047, 2047), (-32767, 32767)]


def random_inputs(size, rows, seed=0):
    """Raw inputs: ordinary ones, and rows of range ends, huge numbers and missing readings."""
    rng = np.random.default_rng(seed)
    inputs = rng.integers(-300, 301, (rows, size))
    inputs[1::4] = rng.choice([-LIMIT, LIMIT], inputs[1::4].shape)
    odd = [MISSING, MISSING + 1, -LIMIT, -40000, -1, 0, 1, 40000, LIMIT, 2**31 - 1]
    inputs[2::4] = rng.choice(odd, inputs[2::4].shape)
    inputs[:2] = np.array([[-LIMIT], [LIMIT]])[:rows]
    return inputs.astype(np.int32)


def random_weights(rng, shape):
    """Weights of 2, 4, 8 or 12 bits: uniform, bell-shaped, or all at the extremes."""
    return [
        lambda: rng.integers(-127, 128, shape),
        lambda: rng.normal(0, 35, shape).round().clip(-127, 127),
        lambda: rng.choice([-127, 127], shape),
        lambda: np.full(shape, rng.choice([-128, -127, 127])),
        lambda: rng.integers(-8, 8, shape),
        lambda: rng.choice([-3, -1, 1, 3], shape),
        lambda: rng.integers(-2047, 2048, shape),
    ][rng.integers(7)]()


def _scaling(rng, channels):
    """One way to scale raw readings, to apply to a window and to a single reading alike."""
    low, high = RANGES[rng.integers(len(RANGES))]
    scale = (high - low) / rng.uniform(200, 900, channels)
    offset, missing = rng.integers(-99, 99, channels), rng.integers(low, high + 1, channels)
    return lambda raw: fixedpoint.rescale(raw, scale, low, high, offset=offset, missing=missing)


def requantise(rng, value, ranges=RANGES):
    """Narrow `value` so that ordinary inputs use the range and some saturate."""
    low, high = ranges[rng.integers(len(ranges))]
    size = next(each for each in in_order([value]) if isinstance(each, Input)).size
    seen = np.abs(simulator.trace([value], random_inputs(size, 32))[0][3::4]).max(axis=0) + 1
    peak = seen if rng.random() < 0.7 else seen.max()
    return fixedpoint.rescale(value, high / peak * rng.uniform(0.7, 1.5), low, high)


def _dense(rng, value, rows):
    weights = random_weights(rng, (rows, value.size))
    return Dense(value, weights, rng.integers(-3000, 3000, rows))


def _conv(rng, value):
    height, width, channels = (int(n) for n in rng.integers(1, [6, 6, 4]))
    image = Take(value, rng.integers(value.size, size=height * width * channels))
    filters, patch = rng.integers(1, 6), rng.integers(1, [height + 1, width + 1])
    return Conv(
        image,
        random_weights(rng, (filters, *patch, channels)),
        rng.integers(-300, 300, filters),
        (height, width),
        rng.integers(1, 3, 2),
        rng.integers(0, 2, 4) * rng.integers(2),
    )


def _sweep(rng, value):
    weights = random_weights(rng, (value.size, value.size))
    units = requantise(rng, value, [(-1, 1)])
    return Sweep(units, weights, rng.integers(-9, 9, value.size), rng.integers(1, 5))


def _rescale(rng, value):
    """Arbitrary constants, negative multipliers among them."""
    count = _divisor(rng, value.size)
    low = rng.integers(-3000, 100, count)
    limits = [(-99, 99), (0, 3), (-999, 999), (0, 12), (-50, 50)]
    constants = (rng.integers(least, most, count) for least, most in limits)
    return Rescale(value, low, low + rng.integers(0, 6000, count), *constants)


def _lookup(rng, value):
    table = rng.integers(-1, 2) * 100 + rng.integers(-99, 99, rng.integers(1, 40))
    shift = int(rng.integers(0, 6))
    return Lookup(value, table * rng.choice([1, 150]), -(len(table) << shift >> 1), shift)


def _divisor(rng, size):
    return int(rng.choice([n for n in range(1, size + 1) if size % n == 0]))


def _other(rng, value):
    size = _divisor(rng, value.size)
    if rng.random() < 0.4:
        return Constant(rng.integers(-3, 200, size))
    return Take(value, rng.integers(value.size, size=size))


def _combine(kind):
    return lambda rng, value: Combine(kind, *[value, _other(rng, value)][:: rng.choice([1, -1])])


def _reduce(kind):
    def build(rng, value):
        channels = _divisor(rng, value.size)
        return Reduce(kind, value, _divisor(rng, value.size // channels), channels)

    return build


def _where(rng, value):
    return Where(fixedpoint.step(_other(rng, value)), value, _other(rng, value))


def _factors(rng, count):
    """Multipliers of 31 bits, with the least and the greatest among them."""
    return rng.choice([2**30, 2**31 - 1, *rng.integers(2**30, 2**31, 4)], count)


def _tflite_requantise(rng, value):
    sums = _dense(rng, value, 6)
    channels = _divisor(rng, 6)
    shift = rng.integers(-2, 3, channels) + 10 - sums.bounds.magnitude.bit_length()
    zero_point, (low, high) = rng.integers(-9, 99), RANGES[rng.integers(2, 5)]
    return Requantise(sums, _factors(rng, channels), shift, zero_point, low, high)


def _tflite_add(rng, value):
    left = requantise(rng, value, [(0, 255)])
    right = Take(left, rng.integers(left.size, size=_divisor(rng, left.size)))
    constants = rng.integers(256, size=2), _factors(rng, 3), [0, -rng.integers(4), -20]
    return Add(left, right, *constants, rng.integers(256), 0, 255, rng.random() < 0.5)


def _pool(kind):
    def build(rng, value):
        height, width, channels = (int(n) for n in rng.integers(1, [6, 6, 3]))
        image = Take(value, rng.integers(value.size, size=height * width * channels))
        window = rng.integers(1, [height + 1, width + 1])
        padding = rng.integers(np.tile(window, 2)) * rng.integers(2)
        centre = rng.choice([0, 128]) if kind == "mean" else 0
        return Pool(kind, image, (height, width), window, rng.integers(1, 3, 2), padding, centre)

    return build


def _softmax(rng, value):
    places = max(value.bounds.magnitude.bit_length() - 3, 0)
    scores = Rescale(Take(value, rng.integers(value.size, size=6)), -30000, 30000, pre_shift=places)
    table = np.rint(np.exp(-np.arange(rng.integers(1, 12)) * 0.9) * (2**31 - 1))
    return Softmax(scores, table, _divisor(rng, 6), rng.choice([0, -128]))


def random_tree(rng, samples, splits, leaves, output=0):
    """Thresholds are among the `samples`, so that ties are common. `leaves(n)` gives n values."""
    children, ends = np.full((2 * splits + 1, 2), -1), [0]
    for split in range(splits):
        children[ends.pop(rng.integers(len(ends)))] = 2 * split + 1, 2 * split + 2
        ends += [2 * split + 1, 2 * split + 2]
    rows, columns = (rng.integers(size, size=len(children)) for size in samples.shape)
    goes_right, values = rng.random(len(children)) < 0.5, leaves(len(children))
    return Tree(columns, samples[rows, columns], goes_right, children, values, output)


def random_trees(rng, value, kind, most_splits=7, peak=3000):
    """Leaves that are "sums" for one output, "votes" for a class, or "rows" for all outputs."""
    size = next(each for each in in_order([value]) if isinstance(each, Input)).size
    samples = simulator.trace([value], random_inputs(size, 24))[0]
    outputs = rng.integers(1 if kind == "sums" else 2, 5)
    leaves = {
        "sums": lambda count: rng.normal(0, peak, (count, 1)),
        "votes": lambda count: 7 * np.eye(outputs)[rng.integers(outputs, size=count)],
        "rows": lambda count: rng.normal(0, peak, (count, outputs)),
    }[kind]
    places = rng.integers(outputs if kind == "sums" else 1, size=5)
    trees = [random_tree(rng, samples, rng.integers(most_splits), leaves, at) for at in places]
    bias, gaps = rng.integers(-9, 9, outputs), rng.random(value.size) < 0.5
    levels = rng.choice([None, 128]) if kind == "sums" else None
    return lower_trees(value, trees, bias, 1.0, gaps, levels)


TFLITE_BUILDERS = {
    "requantise": _tflite_requantise,
    "quantised_add": _tflite_add,
    **{f"pool_{kind}": _pool(kind) for kind in ("max", "sum", "mean")},
    "softmax": _softmax,
}
BUILDERS = {
    "dense": lambda rng, value: _dense(rng, value, rng.integers(1, 20)),
    "conv": _conv,
    "sweep": _sweep,
    "rescale": _rescale,
    "lookup": _lookup,
    "compand": lambda rng, value: Compand(
        _dense(rng, value, 6), rng.choice([0, 3, 8, 30], _divisor(rng, 6))
    ),
    "normalise": lambda rng, value: Normalise(requantise(rng, value, [(0, 3), (0, 2**20)])),
    "where": _where,
    "slice": lambda rng, value: Take(value, np.arange(rng.integers(value.size), value.size)),
    "square": lambda rng, value: Combine("multiply", value, value),
    "join": lambda rng, value: Join([_other(rng, value), value, _dense(rng, value, 2)]),
    **{k: _combine(k) for k in ("add", "subtract", "multiply", "min", "max", "equal", "at_least")},
    **{f"reduce_{k}": _reduce(k) for k in ("sum", "min", "max", "argmin", "argmax")},
    **TFLITE_BUILDERS,
}


def provable(build, rng, value):
    """Draw until the bounds can be proved, narrowing the operand as lowering would."""
    while True:
        try:
            return build(rng, value)
        except BoundsError:
            value = requantise(rng, value, RANGES[:-1])


def _layers(rng, value, sizes):
    for index, rows in enumerate(sizes):
        value = provable(lambda rng, value, rows=rows: _dense(rng, value, rows), rng, value)
        if index < len(sizes) - 1 or rng.random() < 0.5:
            value = requantise(rng, value)
    return value


def random_network(seed, sizes=None):
    """Dense layers of odd sizes from 1 up, with extreme weights and mixed widths."""
    rng = np.random.default_rng(seed)
    sizes = sizes or rng.integers(1, rng.choice([5, 20, 45]), rng.integers(2, 5)).tolist()
    scaled = _scaling(rng, sizes[0])(Input(sizes[0]))
    return as_model(Program(scaled, _layers(rng, scaled, sizes[1:])))


def random_model(seed, operations=tuple(BUILDERS)):
    """Each of the named `BUILDERS` once, some feeding others. Every result is an output."""
    rng = np.random.default_rng(seed)
    size = int(rng.choice([1, 2, 5, 6, 12]))
    scaled = _scaling(rng, size)(Input(size))
    results = []
    for name in operations:
        operands = [scaled, *(value for value in results if value.size <= 12)]
        operand = operands[rng.integers(len(operands))] if rng.random() < 0.5 else scaled
        results.append(provable(BUILDERS[name], rng, operand))
    return as_model(Program(scaled, Join(results) if len(results) > 1 else results[0]))


def random_stream(seed):
    """A streaming model whose last outputs stand in for missing readings."""
    rng = np.random.default_rng(seed)
    channels, length = int(rng.integers(1, 4)), int(rng.integers(1, 9))
    scale = _scaling(rng, channels)
    scaled = scale(Input(channels * length))
    output = _layers(rng, scaled, [int(rng.integers(1, 9)), channels])

    reading = Input(channels)
    bounds = scaled.bounds.per_channel(channels)
    forecast, count = State(bounds.low, bounds.high), State(0, length)
    filled = Where(fixedpoint.is_missing(reading), forecast, scale(reading))
    pushed = Infer(Window(filled, length), scaled, output)
    counted = Combine("add", count, Constant(1))
    ready = Combine("at_least", counted, Constant(length))
    return as_model(
        Program(scaled, output, Stream(pushed, ready, {forecast: pushed, count: counted}))
    )


def random_hopping_stream(seed):
    """A frame every few pushes, a decision every few frames, state at each rate, and two codes."""
    rng = np.random.default_rng(seed)
    channels, length = int(rng.integers(1, 4)), int(rng.integers(1, 6))
    frame = int(rng.integers(2, 4))
    hop, scale = frame * int(rng.integers(1, 4)), _scaling(rng, channels)
    columns = rng.integers(channels, size=2)

    def masked(size):
        return Mask(Input(size), channels, columns, [-LIMIT, 40000])

    scaled = scale(masked(channels * length))
    output = _layers(rng, scaled, [3])

    bounds = scaled.bounds.per_channel(channels)
    count, total, last = State(0, 9), State([-500] * channels, [500] * channels), State(-99, 99)
    counted = Combine("add", count, Constant(1))
    steered = Combine("add", scale(masked(channels)), last)  # from the slowest block to the fastest
    framed = Reduce("max", Every(Window(steered, 3), frame), channels=channels)
    frames = Window(Rescale(framed, bounds.low, bounds.high), length)
    decided = Infer(Every(frames, hop) if hop > frame else frames, scaled, output)
    pushed = Combine("max", decided, Take(total, [0]))
    updates = {count: counted, total: Combine("add", total, framed), last: Take(decided, [0])}
    ready = Combine("at_least", counted, Constant(5))
    stream = Stream(pushed, ready, updates, phase=int(rng.integers(9)), between={1: -1})
    return as_model(Program(scaled, output, stream))
