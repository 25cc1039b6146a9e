"""A small network for each kind of TFLite layer. Each takes a `Graph`, and gives a tensor."""

import numpy as np

from tests.importers.tflite.files import RELU, SAME, VALID

EVERY = slice(None)


def image(graph, channels=None):
    sides = graph.rng.integers(3, 9, 2)
    return graph.input((1, *sides, channels or graph.rng.integers(1, 6)))


def hidden_image(graph):
    """Half of the time an image that a layer made, since those are held with another offset."""
    source = image(graph)
    return graph.convolution(source, 4, (1, 1)) if graph.rng.random() < 0.5 else source


def sliding(graph):
    return {
        "window": graph.rng.integers(1, 4, 2).tolist(),
        "stride": graph.rng.integers(1, 4, 2).tolist(),
        "padding": graph.rng.choice([SAME, VALID]),
        "fused": graph.rng.integers(4),
    }


def convolution(graph):
    return graph.convolution(
        hidden_image(graph), 5, **sliding(graph), per_channel=graph.rng.random() < 0.7
    )


def grouped(graph):
    return graph.convolution(image(graph, 6), 4, **sliding(graph), groups=2)


def dilated(graph):
    dilation, depthwise = graph.rng.integers(1, 4, 2).tolist(), graph.rng.random() < 0.5
    return graph.convolution(image(graph, 3), 3, dilation=dilation, depthwise=depthwise)


def depthwise(graph):
    source = hidden_image(graph)
    filters = graph.shape(source)[3] * graph.rng.integers(1, 4)
    return graph.convolution(source, filters, **sliding(graph), depthwise=True)


def dense(graph):
    per_channel, bias = graph.rng.random(2) < 0.5
    return graph.dense(hidden_image(graph), 9, graph.rng.integers(4), None, per_channel, bias)


def dense_on_each_row(graph):
    return graph.dense(graph.input((1, 4, 6)), 5, width=6)


def four_bit_weights(graph):
    source, nibbles = graph.input((1, 7)), graph.rng.integers(0, 256, 11)
    weights = graph.tensor((3, 7), 0.01, type="int4", data=nibbles)
    result = graph.activation((1, 3), graph.scale(source) / 10)
    return graph.add("FULLY_CONNECTED", [source, weights, -1], result, "FullyConnected")


def scale_above_one(graph):
    source, data = graph.input((1, 2)), graph.rng.integers(-1, 2, (6, 2))
    weights, result = graph.tensor((6, 2), 2.0, data=data), graph.like(source, (1, 6))
    return graph.add("FULLY_CONNECTED", [source, weights, -1], result, "FullyConnected")


def nearly_dead_channels(graph):
    """Biases near 2^31, each with a step in its result among the sums that one weight reaches."""
    source, result = graph.input((1, 1)), graph.tensor((1, 8), 1.0, 5)
    bias = graph.rng.integers(2**30, 2**31 - 2**16, 8) * graph.rng.choice([-1, 1], 8)
    halves = graph.rng.integers(1, 100, 8) + np.array([0.5] * 6 + [0, 0])
    scales = halves / np.abs(bias) / graph.scale(source)
    weights = graph.tensor((8, 1), scales, data=np.full((8, 1), 127))
    bias = graph.tensor([8], scales * graph.scale(source), type="int32", data=bias)
    return graph.add("FULLY_CONNECTED", [source, weights, bias], result, "FullyConnected")


def pool(kind):
    return lambda graph: graph.pool(kind, hidden_image(graph), **sliding(graph))


def pair(kind):
    def build(graph):
        source = hidden_image(graph)
        shape = graph.shape(source)
        other = [
            lambda: graph.convolution(source, shape[3]),
            lambda: graph.constant(shape[3:]),
            lambda: graph.constant((1, 1, 1, 1)),
            lambda: graph.convolution(source, 1),
            lambda: graph.pool("AVERAGE_POOL_2D", source, shape[1:3], (1, 1)),
        ][graph.rng.integers(5)]()
        sides = graph.rng.permutation([source, other]).tolist()
        return graph.pair(kind, *sides, fused=graph.rng.integers(4))

    return build


def outer_sum(graph):
    source = graph.input((1, 5, 1))
    return graph.pair("ADD", source, graph.constant((1, 1, 3)))


def extreme(kind):
    def build(graph):
        source = hidden_image(graph)
        other = graph.constant(graph.shape(source)[3:])
        return graph.add(kind, [source, other], graph.like(source))

    return build


def reduction(kind):
    def build(graph):
        source = hidden_image(graph)
        axes = [[1, 2], [2, 1], [-1], [1], [1, 3]][graph.rng.integers(5)]
        shape = np.empty(graph.shape(source)).sum(tuple(axes), keepdims=True).shape
        result = graph.like(source, shape)
        if kind in ("MEAN", "SUM") and graph.rng.random() < 0.7:
            result = graph.activation(shape, graph.scale(source) * (8 if kind == "SUM" else 1))
        return graph.add(kind, [source, graph.numbers(axes)], result, "Reducer", keepDims=True)

    return build


def curve(kind):
    def build(graph):
        source = graph.input((1, 256), scale=10 ** graph.rng.uniform(-2.5, 0))
        result = graph.activation((1, 256), graph.scale(source))
        if kind in ("LOGISTIC", "TANH"):
            result = graph.tensor((1, 256), *((1 / 128, 0) if kind == "TANH" else (1 / 256, -128)))
        if kind == "LEAKY_RELU":
            return graph.add(kind, [source], result, "LeakyRelu", alpha=graph.rng.uniform(0, 0.5))
        return graph.add(kind, [source], result)

    return build


def prelu(graph):
    source = hidden_image(graph)
    slopes = graph.constant((1, 1, graph.shape(source)[3]), scale=0.003)
    return graph.add("PRELU", [source, slopes], graph.activation(graph.shape(source)))


def softmax(graph):
    shape = (1, graph.rng.integers(1, 4), graph.rng.choice([1, 2, 5, 40]))
    source = graph.input(shape, scale=10 ** graph.rng.uniform(-2.5, 0.5))
    return graph.softmax(source, graph.rng.choice([1.0, 0.4]))


def padded(graph, source, margins):
    shape = np.add(graph.shape(source), np.sum(margins, axis=1))
    return graph.add("PAD", [source, graph.numbers(margins)], graph.like(source, shape))


def pad_before_a_layer(graph):
    margins = [[0, 0], *graph.rng.integers(0, 3, (2, 2)).tolist(), [0, 0]]
    source = padded(graph, hidden_image(graph), margins)
    if graph.rng.random() < 0.5:
        return graph.pool("MAX_POOL_2D", source, **sliding(graph))
    return graph.convolution(source, 3, **sliding(graph))


def pad_channels(graph):
    return padded(graph, hidden_image(graph), [[0, 0], [1, 0], [0, 0], [2, 1]])


def pad_with_a_value(graph):
    source, margins = hidden_image(graph), np.array([[0, 0], [1, 2], [1, 0], [0, 0]])
    result = graph.like(source, graph.shape(source) + margins.sum(axis=1))
    fill = graph.tensor([1], graph.scale(source), graph.zero_point(source), data=[17])
    return graph.convolution(graph.add("PADV2", [source, graph.numbers(margins), fill], result), 2)


def mirror_pad(graph):
    source, margins = hidden_image(graph), np.array([[0, 0], [1, 2], [2, 0], [0, 0]])
    result = graph.like(source, graph.shape(source) + margins.sum(axis=1))
    inputs = [source, graph.numbers(margins)]
    return graph.add("MIRROR_PAD", inputs, result, "MirrorPad", mode=graph.rng.integers(2))


def concatenation(graph):
    source = image(graph)
    other = graph.convolution(source, graph.shape(source)[3])
    graph.tensors[other].quantization = graph.tensors[source].quantization
    return graph.concatenate([source, other, source], graph.rng.choice([1, 2, 3, -1]))


def strided_slice(graph):
    parts = [EVERY, slice(1, None), slice(None, 2), slice(None, None, 2), slice(None, None, -1)]
    return graph.slice(hidden_image(graph), EVERY, *graph.rng.choice(parts, 2), EVERY)


def plain_slice(graph):
    source = hidden_image(graph)
    ends = graph.numbers([0, 1, 1, 0]), graph.numbers([1, 2, -1, 1])
    result = graph.like(source, (1, 2, graph.shape(source)[2] - 1, 1))
    return graph.add("SLICE", [source, *ends], result)


def split_and_pack(graph):
    source = image(graph, 4)
    halves = [graph.like(source, (*graph.shape(source)[:3], 2)) for _ in range(2)]
    graph.add("SPLIT", [graph.numbers(3), source], halves, "Split", numSplits=2)
    result = graph.like(source, (1, 2, *graph.shape(halves[0])[1:]))
    return graph.add("PACK", halves[::-1], result, "Pack", valuesCount=2, axis=1)


def transpose(graph):
    source, order = hidden_image(graph), graph.rng.permutation(4)
    result = graph.like(source, np.take(graph.shape(source), order))
    return graph.add("TRANSPOSE", [source, graph.numbers(order)], result)


def upsampling(graph):
    source, sides = hidden_image(graph), graph.rng.integers(1, 15, 2)
    result = graph.like(source, (1, *sides, graph.shape(source)[3]))
    inputs, options = [source, graph.numbers(sides)], {"alignCorners": graph.rng.random() < 0.5}
    return graph.add("RESIZE_NEAREST_NEIGHBOR", inputs, result, "ResizeNearestNeighbor", **options)


def flatten_as_keras_does(graph):
    source = hidden_image(graph)
    size, shape = np.prod(graph.shape(source)), graph.tensor([4], type="int32")
    graph.add("SHAPE", [source], shape, "Shape", outType=2)
    ends, batch = [graph.numbers([each]) for each in (0, 1, 1)], graph.tensor([], type="int32")
    graph.add("STRIDED_SLICE", [shape, *ends], batch, "StridedSlice", shrinkAxisMask=1)
    flat = graph.tensor([2], type="int32")
    graph.add("PACK", [batch, graph.numbers(size)], flat, "Pack", valuesCount=2)
    return graph.dense(graph.add("RESHAPE", [source, flat], graph.like(source, (1, size))), 3)


def residual_network(graph):
    first = graph.convolution(image(graph), 8, fused=RELU)
    branch = graph.convolution(graph.convolution(first, 8, fused=RELU, depthwise=True), 8, (1, 1))
    pooled = graph.pool("MAX_POOL_2D", graph.pair("ADD", first, branch, RELU), (2, 2), (2, 2), SAME)
    return graph.softmax(graph.dense(pooled, 4))


def wake_word(graph):
    """Two queues in a row, as microWakeWord's streaming convolutions keep."""
    result = graph.input((1, 2, 1, 3))
    for kept in (3, 4):
        shape = (1, kept, 1, graph.shape(result)[3])
        handle, past = graph.variable(result, shape, graph.zero_point(result))
        queue = graph.concatenate([past, result], 1)
        graph.add(
            "ASSIGN_VARIABLE",
            [handle, graph.slice(queue, EVERY, slice(-kept, None), EVERY, EVERY)],
            [],
        )
        result = graph.convolution(queue, 4, (5, 1), padding=VALID, fused=RELU)
    return result


def recurrent(graph):
    source = graph.input((1, 4))
    handle, past = graph.variable(source, (1, 4), graph.rng.integers(-128, 128, 4))
    result = graph.pair("ADD", graph.dense(past, 4), source)
    graph.tensors[result].quantization = graph.tensors[source].quantization
    graph.add("ASSIGN_VARIABLE", [handle, result], [])
    return graph.dense(result, 3)


CURVES = ["QUANTIZE", "RELU", "RELU6", "LEAKY_RELU", "ELU", "LOGISTIC", "TANH", "HARD_SWISH"]
LAYERS = {
    build.__name__: build
    for build in (
        *(convolution, grouped, dilated, depthwise, dense, dense_on_each_row, four_bit_weights),
        *(scale_above_one, nearly_dead_channels, outer_sum, prelu, softmax, pad_before_a_layer),
        *(pad_channels, pad_with_a_value, mirror_pad, concatenation, strided_slice, plain_slice),
        *(split_and_pack, transpose, upsampling, flatten_as_keras_does, residual_network),
    )
}
LAYERS |= {kind: pool(kind) for kind in ("MAX_POOL_2D", "AVERAGE_POOL_2D")}
LAYERS |= {kind: pair(kind) for kind in ("ADD", "SUB", "MUL")}
LAYERS |= {kind: extreme(kind) for kind in ("MAXIMUM", "MINIMUM")}
LAYERS |= {kind: reduction(kind) for kind in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN")}
LAYERS |= {kind: curve(kind) for kind in CURVES}
