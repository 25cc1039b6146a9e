"""Small .tflite files built in memory, and TFLite Micro itself to run them."""

import flatbuffers
import numpy as np
import pytest

# It is built for Linux on x86-64 only.
runtime = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")
schema = pytest.importorskip("tflite_micro.tensorflow.lite.micro.python.schema_py_generated")

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
NONE, RELU, RELU_N1_TO_1, RELU6 = range(4)


class Graph:
    """A model under construction. Tensors are numbers, and `type` is that of its activations."""

    def __init__(self, seed=0, type="int8", buffers=None, codes=None):
        self.rng, self.type = np.random.default_rng(seed), type
        self.tensors, self.operators, self.inputs, self.others = [], [], [], []
        self.buffers = [schema.BufferT()] if buffers is None else buffers
        self.codes = [] if codes is None else codes

    def tensor(self, shape, scale=None, zero_point=0, type=None, data=None, axis=0, name=None):
        tensor, type = schema.TensorT(), type or self.type
        tensor.shape, tensor.type = list(map(int, shape)), getattr(schema.TensorType, type.upper())
        tensor.name = name or f"model/layer_{len(self.operators)}/Result"
        if scale is not None and not type.startswith("float"):
            quantisation = tensor.quantization = schema.QuantizationParametersT()
            quantisation.scale = np.atleast_1d(scale).astype(np.float32)
            quantisation.zeroPoint = np.full(np.size(scale), zero_point, np.int64)
            quantisation.quantizedDimension = axis
        if data is not None:
            tensor.buffer = len(self.buffers)
            self.buffers.append(schema.BufferT())
            stored = np.asarray(data).astype("uint8" if type == "int4" else type)
            self.buffers[-1].data = np.frombuffer(stored.tobytes(), np.uint8)
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def activation(self, shape, scale=None, **options):
        """A tensor with a random zero point, and a scale about `scale`."""
        scale = (scale or 0.05) * self.rng.uniform(0.5, 2)
        zero_point = self.rng.choice([-128, self.rng.integers(-128, 128), self.rng.integers(-9, 9)])
        return self.tensor(shape, scale, zero_point + 128 * (self.type == "uint8"), **options)

    def input(self, shape, **options):
        self.inputs.append(self.activation(shape, **options))
        return self.inputs[-1]

    def like(self, tensor, shape=None):
        """A tensor that is quantised as another is."""
        shape = self.shape(tensor) if shape is None else shape
        if self.tensors[tensor].quantization is None:
            return self.tensor(shape)
        return self.tensor(shape, self.scale(tensor), self.zero_point(tensor))

    def numbers(self, values):
        return self.tensor(np.shape(values), type="int32", data=values)

    def constant(self, shape, scale=None):
        if self.type == "float32":
            return self.tensor(shape, data=self.rng.normal(size=shape))
        return self.activation(shape, scale, data=self.rng.integers(-128, 128, shape))

    def shape(self, tensor):
        return tuple(self.tensors[tensor].shape)

    def scale(self, tensor):
        quantisation = self.tensors[tensor].quantization
        return float(quantisation.scale[0]) if quantisation else 0.02

    def zero_point(self, tensor):
        return int(self.tensors[tensor].quantization.zeroPoint[0])

    def add(self, kind, inputs, outputs, options=None, **values):
        """Append an operator, with options of the named class. Gives its outputs back."""
        operator = schema.OperatorT()
        if kind not in self.codes:
            self.codes.append(kind)
        operator.opcodeIndex = self.codes.index(kind)
        operator.inputs, operator.outputs = list(inputs), np.atleast_1d(outputs).tolist()
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            operator.builtinOptions = getattr(schema, f"{options}OptionsT")()
            for name, value in values.items():
                assert hasattr(operator.builtinOptions, name), name
                setattr(operator.builtinOptions, name, value)
        self.operators.append(operator)
        return outputs

    def weighted(self, source, shape, axis=0, per_channel=True, bias=True):
        """Random weights and biases, and a scale that suits the layer's output."""
        count = shape[axis]
        depth = np.prod(shape) // count
        if self.type == "float32":
            weights = self.tensor(shape, data=self.rng.normal(size=shape) / np.sqrt(depth))
            return weights, self.tensor([count], data=self.rng.normal(size=count) / 4), None
        scales = self.rng.uniform(0.002, 0.008, count if per_channel else 1) / np.sqrt(depth)
        weights = self.tensor(shape, scales, data=self.rng.integers(-127, 128, shape), axis=axis)
        data, sum_scales = self.rng.integers(-9000, 9000, count), scales * self.scale(source)
        biases = self.tensor([count], sum_scales, type="int32", data=data) if bias else -1
        return weights, biases, sum_scales.mean() * np.sqrt(depth) * 200

    def slid(self, source, window, stride, padding):
        """The height and the width after a window has moved over an image."""
        sides = np.array(self.shape(source)[1:3])
        return -(-(sides - (np.array(window) - 1) * (padding == VALID)) // stride)

    def convolution(
        self, source, filters, window=(3, 3), stride=(1, 1), padding=SAME, fused=NONE, **more
    ):
        channels, dilation = self.shape(source)[3], more.get("dilation", (1, 1))
        options = {"strideH": stride[0], "strideW": stride[1], "padding": padding}
        options |= {"dilationHFactor": dilation[0], "dilationWFactor": dilation[1]}
        if more.get("depthwise"):
            kind, name, shape, axis = (
                "DEPTHWISE_CONV_2D",
                "DepthwiseConv2D",
                (1, *window, filters),
                3,
            )
            options["depthMultiplier"] = filters // channels
        else:
            shape = (filters, *window, channels // more.get("groups", 1))
            kind, name, axis = "CONV_2D", "Conv2D", 0
        *constants, scale = self.weighted(source, shape, axis, more.get("per_channel", True))
        reach = (np.array(window) - 1) * dilation + 1
        result = self.activation((1, *self.slid(source, reach, stride, padding), filters), scale)
        options["fusedActivationFunction"] = fused
        return self.add(kind, [source, *constants], result, name, **options)

    def dense(self, source, units, fused=NONE, width=None, per_channel=False, bias=True):
        size = np.prod(self.shape(source))
        *constants, scale = self.weighted(source, (units, width or size), 0, per_channel, bias)
        result = self.activation((size // (width or size), units), scale)
        options = {"fusedActivationFunction": fused}
        return self.add(
            "FULLY_CONNECTED", [source, *constants], result, "FullyConnected", **options
        )

    def pool(self, kind, source, window, stride, padding=VALID, fused=NONE):
        shape = (1, *self.slid(source, window, stride, padding), self.shape(source)[3])
        options = {"filterHeight": window[0], "filterWidth": window[1], "padding": padding}
        options |= {"strideH": stride[0], "strideW": stride[1], "fusedActivationFunction": fused}
        return self.add(kind, [source], self.like(source, shape), "Pool2D", **options)

    def pair(self, kind, left, right, fused=NONE):
        shape = np.broadcast_shapes(self.shape(left), self.shape(right))
        scales = self.scale(left), self.scale(right)
        result = self.activation(shape, np.prod(scales) * 100 if kind == "MUL" else sum(scales))
        return self.add(kind, [left, right], result, kind.title(), fusedActivationFunction=fused)

    def softmax(self, source, beta=1.0):
        result = self.tensor(self.shape(source), 1 / 256, -128 * (self.type == "int8"))
        return self.add("SOFTMAX", [source], result, "Softmax", beta=beta)

    def concatenate(self, parts, axis):
        shape = np.concatenate([np.empty(self.shape(each)) for each in parts], axis).shape
        return self.add(
            "CONCATENATION", parts, self.like(parts[0], shape), "Concatenation", axis=axis
        )

    def slice(self, source, *slices):
        shape = np.empty(self.shape(source))[slices].shape
        ends = np.array([s.indices(n) for s, n in zip(slices, self.shape(source), strict=True)]).T
        masks = {"endMask": sum(1 << axis for axis, each in enumerate(slices) if each.stop is None)}
        inputs = [source, *map(self.numbers, ends)]
        return self.add("STRIDED_SLICE", inputs, self.like(source, shape), "StridedSlice", **masks)

    def variable(self, like, shape, first):
        """A handle, and the value that it holds. A second subgraph sets it to `first`."""
        if not self.others:
            self.others.append(Graph(type=self.type, buffers=self.buffers, codes=self.codes))
            self.add("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=1)
        name, handles = f"variable{len(self.tensors)}", []
        for graph in (self, self.others[0]):
            handle = graph.tensor([], type="resource")
            handles.append(graph.add("VAR_HANDLE", [], handle, "VarHandle", sharedName=name))
        quantised = (self.scale(like), self.zero_point(like)) if self.type == "int8" else ()
        value = self.others[0].tensor(shape, *quantised, data=np.broadcast_to(first, shape))
        self.others[0].add("ASSIGN_VARIABLE", [handles[1], value], [])
        return handles[0], self.add("READ_VARIABLE", handles[:1], self.like(like, shape))

    def content(self, *outputs):
        model = schema.ModelT()
        model.version, model.buffers, model.subgraphs = 3, self.buffers, []
        for graph in (self, *self.others):
            subgraph = schema.SubGraphT()
            subgraph.tensors, subgraph.operators = graph.tensors, graph.operators
            subgraph.inputs, subgraph.outputs = graph.inputs, list(outputs) if graph is self else []
            model.subgraphs.append(subgraph)
        model.operatorCodes = [schema.OperatorCodeT() for _ in self.codes]
        for code, kind in zip(model.operatorCodes, self.codes, strict=True):
            code.builtinCode = getattr(schema.BuiltinOperator, kind, schema.BuiltinOperator.CUSTOM)
            code.deprecatedBuiltinCode, code.customCode = min(code.builtinCode, 127), kind
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())

    def save(self, folder, *outputs):
        (folder / "net.tflite").write_bytes(self.content(*outputs))
        return folder / "net.tflite"


def tflite_micro(path, rows, outputs=1):
    """What TFLite Micro gives for each row in turn, with all its outputs end to end."""
    interpreter = runtime.Interpreter.from_file(str(path), arena_size=2**20)
    details, results = interpreter.get_input_details(0), []
    for row in rows:
        interpreter.set_input(row.astype(details["dtype"]).reshape(details["shape"]), 0)
        interpreter.invoke()
        results.append(np.concatenate([interpreter.get_output(i).ravel() for i in range(outputs)]))
    return np.array(results)


def tensors(size, count, seed=0, low=-128):
    """Random inputs: rows at each end of the range, of mixed ends, narrow ones, and even ones."""
    rng = np.random.default_rng(seed)
    rows = rng.integers(0, 256, (count, size))
    rows[2::4] = rng.choice([0, 255], rows[2::4].shape)
    rows[3::4] = rng.integers(0, 8, rows[3::4].shape) + rng.integers(248)
    rows[:2] = [[0], [255]]
    return rows + low


def c_array(content):
    """A model as `xxd -i` writes it."""
    lines = (
        ", ".join(f"{byte:#04x}" for byte in content[at : at + 12])
        for at in range(0, len(content), 12)
    )
    body = ",\n  ".join(lines)
    length = f"unsigned int net_tflite_len = {len(content)};"
    return f"unsigned char net_tflite[] = {{\n  {body}\n}};\n{length}\n"
