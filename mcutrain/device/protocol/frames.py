"""Messages on the wire: zigzag varints and a CRC-32, framed with COBS and ended by a zero."""

from binascii import crc32
from collections.abc import Iterable

from cobs import cobs

DELIMITER = b"\0"
_CRC_BYTES = 4


def pack(values: Iterable[int]) -> bytes:
    """Signed 32-bit integers in 1 to 5 bytes each, the shortest for those nearest zero."""
    packed = bytearray()
    for value in values:
        bits = (value << 1) ^ (value >> 31)
        while bits > 0x7F:
            packed.append(bits & 0x7F | 0x80)
            bits >>= 7
        packed.append(bits)
    return bytes(packed)


def encode(values: Iterable[int]) -> bytes:
    """The frame that carries `values`, with its closing delimiter."""
    body = pack(values)
    return bytes(cobs.encode(body + _checksum(body))) + DELIMITER


def decode(frame: bytes) -> list[int] | None:
    """The values in the bytes between two delimiters, or None if they are not a sound frame."""
    try:
        message = cobs.decode(frame)
    except cobs.DecodeError:
        return None
    body = message[:-_CRC_BYTES]
    if not body or message[-_CRC_BYTES:] != _checksum(body):
        return None
    values = []
    bits = shift = 0
    for byte in body:
        bits |= (byte & 0x7F) << shift
        shift += 7
        if bits >> 32:
            return None
        if byte <= 0x7F:
            values.append((bits >> 1) ^ -(bits & 1))
            bits = shift = 0
    return None if shift else values


def _checksum(body: bytes) -> bytes:
    return crc32(body).to_bytes(_CRC_BYTES, "little")
