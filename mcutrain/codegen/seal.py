"""The first line of each emitted file, which tells an untouched one from a user's own work."""

import zlib
from pathlib import PurePath

_WORDS = "Written by mcutrain. CRC-32 of the lines below: %08x"
SEAL = f"# {_WORDS}\n"
_C_SEAL = f"/* {_WORDS} */\n"
# JSON has no comments. There the seal is a member that readers pass over, after the opening brace.
_JSON_SEAL = f'{{"$comment": "{_WORDS}",\n'
_C_SUFFIXES = (".c", ".h", ".cpp", ".ino")


def sealed(file_name: str, text: str) -> str:
    """`text` with its seal, as a comment in the language of the file."""
    if is_sealed(text.encode()):
        return text
    suffix = PurePath(file_name).suffix
    line = _C_SEAL if suffix in _C_SUFFIXES else SEAL
    if suffix == ".json":
        line, text = _JSON_SEAL, text.removeprefix("{\n")
    return line % zlib.crc32(text.encode()) + text


def is_sealed(content: bytes) -> bool:
    """Whether a file is as mcutrain wrote it, but for the line endings that git may change."""
    first, newline, rest = content.replace(b"\r\n", b"\n").partition(b"\n")
    seals = (line % zlib.crc32(rest) for line in (SEAL, _C_SEAL, _JSON_SEAL))
    return any(first + newline == seal.encode() for seal in seals)
