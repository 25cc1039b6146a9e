"""A layer of a .tflite file as its author knows it, for messages and for generated code."""

import re

from mcutrain.errors import McutrainError, quoted
from mcutrain.importers.tflite.file import Operator

_KERAS_LAYERS = {
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "an LSTM layer",
    "BIDIRECTIONAL_SEQUENCE_LSTM": "a bidirectional LSTM layer",
    "LSTM": "an LSTM layer",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "a recurrent layer",
    "RNN": "a recurrent layer",
    "WHILE": "a loop, as a GRU, SimpleRNN or LSTM layer becomes",
    "IF": "a branch",
    "SPACE_TO_BATCH_ND": "a dilated convolution that the converter took apart",
    "SVDF": "an SVDF layer",
    "CONV_2D": "a convolution",
    "CONV_3D": "a Conv3D layer",
    "DEPTHWISE_CONV_2D": "a depthwise convolution",
    "TRANSPOSE_CONV": "a Conv2DTranspose layer",
    "FULLY_CONNECTED": "a dense layer",
    "BATCH_MATMUL": "a product of two activations, as in attention",
    "EMBEDDING_LOOKUP": "an Embedding layer",
    "GATHER": "an Embedding layer or a gather",
    "RESIZE_BILINEAR": "a bilinear UpSampling2D or Resizing layer",
    "L2_NORMALIZATION": "an L2 normalisation",
    "SQUARED_DIFFERENCE": "a squared difference, as in LayerNormalization",
    "RSQRT": "a reciprocal square root, as in LayerNormalization",
    "TFLite_Detection_PostProcess": "an object detector's post-processing",
    "ethos-u": "a program that Vela compiled for an Ethos-U",
    "edgetpu-custom-op": "a program compiled for an Edge TPU",
}

# The converter joins a layer's name with those of its operations, as in "model/dense_1/MatMul".
_PLUMBING = re.compile(
    r"(model|sequential|functional|StatefulPartitionedCall|Identity|tfl\.\w+)[_\d:]*", re.IGNORECASE
)


def layer_name(operator: Operator) -> str:
    """The name that the layer had in its framework, or "" if the file does not tell."""
    path = operator.outputs[0].name.split(";")[0].split("/") if operator.outputs else []
    names = [part for part in path[:-1] or path if not _PLUMBING.fullmatch(part)]
    return names[-1] if names else ""


def refusal(file_name: str, operator: Operator, cause: str = "") -> McutrainError:
    """The one line for a layer that cannot be imported."""
    name = layer_name(operator)
    subject = f"its layer {quoted(name)}" if name else "one of its layers"
    if operator.kind in _KERAS_LAYERS:
        kind = f"{_KERAS_LAYERS[operator.kind]} ({operator.kind})"
    elif operator.is_custom:
        kind = f"the custom operator {quoted(operator.kind)}"
    else:
        kind = f"the operator {operator.kind}"
    ending = f"and {cause.rstrip('.')}" if cause else "which is not supported"
    return McutrainError(
        f"{file_name} cannot be imported: {subject} is {kind}, {ending}. "
        "docs/guides/import.md lists what can be."
    )
