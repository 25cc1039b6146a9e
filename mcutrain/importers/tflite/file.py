"""Reading a .tflite file, or a C array of one, into plain records that are checked for sense."""

import math
import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tflite
from flatbuffers.number_types import Int32Flags
from numpy.typing import NDArray

from mcutrain.errors import McutrainError
from mcutrain.files import read_file
from mcutrain.program.operations.value import MAX_SIZE, require

MAX_BYTES = 16 * 2**20
MAX_OPERATORS = 2000
_MAX_TEXT_BYTES = 4 * MAX_BYTES  # `xxd -i` spends six characters on a byte
_MAX_TENSORS = 5 * MAX_OPERATORS
_MAX_OPERANDS, _MAX_RANK, _MAX_NAME = 256, 8, 200
_IDENTIFIER = b"TFL3"

# The bytes of a C array, from its brace on, if the fifth to the eighth spell the identifier.
_COMMENT = re.compile(rb"//[^\r\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_C_ARRAY = re.compile(
    rb"[{\[]((?:\s*+\w++\s*+,){4}\s*+(?:0x54|84)\s*+,\s*+(?:0x46|70)\s*+,\s*+(?:0x4c|76)\s*+,"
    rb"\s*+(?:0x33|51)\s*+,[\w\s,]*+)",
    re.IGNORECASE,
)


def _names(enumeration: type) -> dict[int, str]:
    return {code: name for name, code in vars(enumeration).items() if isinstance(code, int)}


_OPERATORS, _OPTIONS = _names(tflite.BuiltinOperator), _names(tflite.BuiltinOptions)
_TYPES = {code: name.lower() for code, name in _names(tflite.TensorType).items()}
_NUMERIC = ("float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "bool")


@dataclass(frozen=True, eq=False)
class Tensor:
    """`data` is None unless it is a constant. It stands for `(data - zero_points) * scales`, with
    one scale, or one for each index along `axis`, or none if it is not quantised."""

    name: str
    type: str
    shape: tuple[int, ...]
    scales: NDArray[np.float32]
    zero_points: NDArray[np.int64]
    axis: int
    data: NDArray[Any] | None
    is_sparse: bool

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def scale(self) -> np.float32:
        """The one scale of an activation. It stays a float32, whose roundings matter."""
        return np.float32(self.scales[0])

    @property
    def zero_point(self) -> int:
        """The one zero point of an activation."""
        return int(self.zero_points[0])


@dataclass(frozen=True, eq=False)
class Operator:
    """`kind` and the keys of `options` are the schema's names. An absent input is None."""

    kind: str
    inputs: tuple[Tensor | None, ...]
    outputs: tuple[Tensor, ...]
    options: Mapping[str, Any]
    is_custom: bool

    def input(self, place: int) -> Tensor:
        """An input that must be there."""
        tensor = self.optional_input(place)
        if tensor is None:
            raise ValueError("an input is missing")
        return tensor

    def optional_input(self, place: int) -> Tensor | None:
        """An input that may be left out."""
        return self.inputs[place] if place < len(self.inputs) else None


@dataclass(frozen=True, eq=False)
class Subgraph:
    """The first subgraph of a file is the model. Another may set its variables up."""

    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    operators: tuple[Operator, ...]


def is_tflite(path: Path) -> bool:
    """Whether a file is meant as a TensorFlow Lite model, by its start or else by its name."""
    suffixes = (".tflite", ".lite", ".tfl", ".c", ".cc", ".cpp", ".h", ".hpp", ".ino", ".inc")
    return read_file(path, 8)[4:] == _IDENTIFIER or path.suffix.lower() in suffixes


def read_subgraphs(path: Path) -> list[Subgraph]:
    """The subgraphs of a model file, or of the C array that `xxd -i` makes of one."""
    content = _content(path)
    try:
        return _Reader(content).subgraphs()
    except McutrainError as error:
        raise McutrainError(f"{path} cannot be imported: {error}") from error
    except (
        struct.error,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        OverflowError,
    ) as error:
        raise damaged(str(path)) from error


def damaged(name: str) -> McutrainError:
    """The error for a file that contradicts itself."""
    return McutrainError(f"{name} is damaged or cut short. Copy it or convert the model again.")


def _content(path: Path) -> bytes:
    is_binary = read_file(path, 8)[4:] == _IDENTIFIER
    limit = MAX_BYTES if is_binary else _MAX_TEXT_BYTES
    content = read_file(path, limit + 1)
    require(len(content) <= limit, f"{path} is over the {limit >> 20} MiB that can be imported.")
    if is_binary:
        return content
    require(
        not content.startswith(b"version https://git-lfs"),
        f"{path} is a Git LFS pointer, not the model itself. Fetch it with `git lfs pull`.",
    )
    # Only ASCII matters here, so this also reads the UTF-16 that PowerShell redirects to a file.
    arrays = _C_ARRAY.findall(_COMMENT.sub(b"", content.replace(b"\0", b"")))
    require(arrays, f"{path} is not a TensorFlow Lite model, and holds no C array of one.")
    require(len(arrays) == 1, f"{path} holds {len(arrays)} models. Put each in a file of its own.")
    try:
        return bytes(int(word[0], 0) for word in re.finditer(rb"\w+", arrays[0]))
    except ValueError as error:
        raise McutrainError(f"{path}: the model's array holds more than plain bytes.") from error


class _Reader:
    """Counts are checked before they are walked, since a small file can claim any number."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._model = tflite.Model.GetRootAs(content)
        self._operators = self._tensors = self._scales = 0

    def subgraphs(self) -> list[Subgraph]:
        count = _checked(self._model.SubgraphsLength(), 1, MAX_OPERATORS)
        return [self._subgraph(self._model.Subgraphs(index)) for index in range(count)]

    def _subgraph(self, table: Any) -> Subgraph:
        self._operators += table.OperatorsLength()
        self._tensors += table.TensorsLength()
        _checked(4 * (table.OperatorsLength() + table.TensorsLength()), 0, len(self._content))
        require(
            self._operators <= MAX_OPERATORS and self._tensors <= _MAX_TENSORS,
            f"it has over {MAX_OPERATORS:,} operators or {_MAX_TENSORS:,} tensors.",
        )
        tensors = {i: self._tensor(table.Tensors(i)) for i in range(table.TensorsLength())}
        operators = (table.Operators(index) for index in range(table.OperatorsLength()))
        return Subgraph(
            tuple(tensors[index] for index in _numbers(table.InputsAsNumpy(), _MAX_OPERANDS)),
            tuple(tensors[index] for index in _numbers(table.OutputsAsNumpy(), _MAX_OPERANDS)),
            tuple(self._operator(each, tensors) for each in operators),
        )

    def _tensor(self, table: Any) -> Tensor:
        shape = tuple(_numbers(table.ShapeAsNumpy(), _MAX_RANK))
        _checked(min(shape, default=0), 0, 2**31)
        kind = _TYPES.get(table.Type(), "an unknown type")
        scales, zero_points, axis = np.empty(0, np.float32), np.empty(0, np.int64), 0
        if (quantisation := table.Quantization()) and quantisation.ScaleLength():
            self._scales = _checked(self._scales + quantisation.ScaleLength(), 0, 4 * MAX_SIZE)
            scales, axis = quantisation.ScaleAsNumpy(), quantisation.QuantizedDimension()
            zero_points = np.resize(quantisation.ZeroPointAsNumpy(), len(scales)).astype(np.int64)
        is_sparse = table.Sparsity() is not None
        data = None
        if (stored := self._buffer(table.Buffer())).size and not is_sparse:
            if kind == "int4":  # two to a byte, the first in the low half
                halves = np.stack([stored << 4, stored], axis=1).view(np.int8).ravel() >> 4
                data = halves[: math.prod(shape)].reshape(shape)
            elif kind in _NUMERIC:
                numbers = np.frombuffer(stored, np.dtype(kind).newbyteorder("<"), math.prod(shape))
                data = numbers.reshape(shape)
        name = _text(table.Name())
        return Tensor(name, kind, shape, scales, zero_points, axis, data, is_sparse)

    def _buffer(self, index: int) -> NDArray[np.uint8]:
        if not self._model.BuffersLength():
            return np.empty(0, np.uint8)
        buffer = self._model.Buffers(_checked(index, 0, self._model.BuffersLength() - 1))
        if buffer.DataLength():
            return np.asarray(buffer.DataAsNumpy(), np.uint8)
        # Newer converters put the data after the flatbuffer, and give its place in the file.
        start = _checked(buffer.Offset(), 0, len(self._content))
        size = _checked(buffer.Size(), 0, len(self._content)) if start > 1 else 0
        return np.frombuffer(self._content, np.uint8, size, start)

    def _operator(self, table: Any, tensors: Mapping[int, Tensor]) -> Operator:
        index = _checked(table.OpcodeIndex(), 0, self._model.OperatorCodesLength() - 1)
        code = self._model.OperatorCodes(index)
        # The schema has an old and a new field for this, and the library overlooks a lone new one.
        number = max(code.DeprecatedBuiltinCode(), code._tab.GetSlot(10, 0, Int32Flags))
        kind = _OPERATORS.get(number, f"number {number}")
        inputs = _numbers(table.InputsAsNumpy(), _MAX_OPERANDS)
        return Operator(
            _text(code.CustomCode()) if kind == "CUSTOM" else kind,
            tuple(None if index == -1 else tensors[index] for index in inputs),
            tuple(tensors[index] for index in _numbers(table.OutputsAsNumpy(), _MAX_OPERANDS)),
            _options(table),
            is_custom=kind == "CUSTOM",
        )


def _options(operator: Any) -> dict[str, Any]:
    """Each number and text among an operator's options, by the name of its getter."""
    name, table = _OPTIONS.get(operator.BuiltinOptionsType(), "NONE"), operator.BuiltinOptions()
    if name == "NONE" or table is None:
        return {}
    options = getattr(tflite, name)()
    options.Init(table.Bytes, table.Pos)
    getters = (
        (key, getter)
        for key, getter in vars(type(options)).items()
        if hasattr(getter, "__code__") and getter.__code__.co_argcount == 1
    )
    return {key: getter(options) for key, getter in getters if not key.endswith("AsNumpy")}


def _checked(number: int, low: int, high: int) -> int:
    if not low <= number <= high:
        raise ValueError("a count or an index is out of range")
    return number


def _numbers(vector: NDArray[Any] | int, most: int) -> list[int]:
    """A short vector of the file. The library gives 0 for one that is absent."""
    if isinstance(vector, int):
        return []
    _checked(len(vector), 0, most)
    return [int(number) for number in vector]


def _text(spelled: bytes | None) -> str:
    return (spelled or b"")[:_MAX_NAME].decode(errors="replace")
