"""A layer's weights, and other large tables, as MicroPython's bytes."""

from dataclasses import dataclass

import numpy as np

from mcutrain.program.operations import LIMIT, Conv, Dense, Ints, Sweep

# A dense step holds this many inputs in locals. Thumb loads reach 32 bytes from a pointer.
_WIDEST_VIPER_BLOCK = 32
_WIDEST_PLAIN_BLOCK = 48
_BYTE_SPAN = 255


@dataclass(frozen=True)
class Weights:
    """A matrix cut into `blocks` of `width` columns, with `excess` added to each weight.

    Bytes and viper's loads are unsigned, so a row's sum is `stored @ x - excess * sum(x)`. The last
    block ends at the last column, and weighs with 0 those that the block before has had.
    """

    name: str
    rows: list[bytes]
    columns: int
    blocks: int
    width: int
    bits: int
    excess: int


def pack(name: str, layer: Dense | Conv | Sweep, viper: bool) -> Weights:
    """In bytes, where they fit."""
    matrix = layer.weights.reshape(len(layer.weights), -1)
    columns = matrix.shape[1]
    widest = _WIDEST_VIPER_BLOCK if viper else _WIDEST_PLAIN_BLOCK
    in_one_block = isinstance(layer, Sweep) or (isinstance(layer, Conv) and layer.groups > 1)
    blocks = 1 if in_one_block else -(-columns // widest)
    width = -(-columns // blocks)
    matrix = np.insert(matrix, [(blocks - 1) * width] * (blocks * width - columns), 0, axis=1)

    excess = max(-int(matrix.min()), 0)
    narrow = matrix.max() + excess <= _BYTE_SPAN
    # Viper may wrap on the way to a sum. Plain Python would allocate a long integer instead.
    if not viper and (not narrow or _BYTE_SPAN * width * layer.patch_bounds.magnitude > LIMIT):
        narrow, excess = False, 0
    stored = (matrix + excess).astype("u1" if narrow else "<u2").reshape(len(matrix), blocks, width)
    rows = [row.tobytes() for row in stored.transpose(1, 0, 2).reshape(-1, width)]
    return Weights(name, rows, columns, blocks, width, 8 if narrow else 16, excess)


@dataclass(frozen=True)
class Records:
    """Rows of numbers in `size` bytes each, low bytes first. A tuple would take a word of heap
    for every number. `fields` has each one's start and length, and whether it is signed."""

    size: int
    fields: dict[str, tuple[int, int, bool]]
    stored: Weights


def pack_records(name: str, arrays: dict[str, Ints]) -> Records:
    """Each field in the fewest bytes."""
    size, fields, parts = 0, {}, []
    for key, numbers in arrays.items():
        is_signed = bool(numbers.min() < 0)
        bits = int(max(numbers.max(), ~numbers.min(), 1)).bit_length() + (1 if is_signed else 0)
        length = -(-bits // 8)
        fields[key] = size, length, is_signed
        parts.append(numbers.astype("<i4").view("u1").reshape(-1, 4)[:, :length])
        size += length
    data = np.hstack(parts).tobytes()
    return Records(size, fields, Weights(name, [data], len(data), 1, len(data), 8, 0))
