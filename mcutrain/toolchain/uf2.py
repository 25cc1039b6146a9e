"""The UF2 file format, as the RP2040 boot ROM takes it (see its virtual_disk.c)."""

import struct
from collections.abc import Iterator

_BLOCK = struct.Struct("<8I476sI")
_MAGIC_START = (0x0A324655, 0x9E5D5157)
_MAGIC_END = 0x0AB16F30
_HAS_FAMILY = 0x2000
_PAGE_BYTES = 256


def pack(origin: int, contents: bytes, family: int) -> bytes:
    """One unbroken run of flash, from the start of a sector, as a UF2 file."""
    offsets = range(0, len(contents), _PAGE_BYTES)
    return b"".join(
        _BLOCK.pack(
            *(*_MAGIC_START, _HAS_FAMILY, origin + offset, _PAGE_BYTES),
            *(number, len(offsets), family, contents[offset : offset + _PAGE_BYTES], _MAGIC_END),
        )
        for number, offset in enumerate(offsets)
    )


def pages(uf2: bytes, family: int) -> Iterator[tuple[int, bytes]]:
    """The address and content of each block that a boot loader of this family would accept."""
    blocks = _BLOCK.iter_unpack(uf2[: len(uf2) - len(uf2) % _BLOCK.size])
    for *magic, flags, address, size, _, _, found, payload, end in blocks:
        if (*magic, end, flags, found) == (*_MAGIC_START, _MAGIC_END, _HAS_FAMILY, family):
            yield address, payload[:size]
