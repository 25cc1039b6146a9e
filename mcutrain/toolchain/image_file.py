"""The file that a board is flashed with: UF2, Intel HEX or a plain binary."""

from io import StringIO

from intelhex import IntelHex, IntelHexError

from mcutrain.errors import McutrainError
from mcutrain.targets.boards import Board
from mcutrain.targets.chips import chip_of
from mcutrain.toolchain import uf2


def pack(board: Board, contents: bytes) -> bytes:
    """The file that puts `contents` at the start of the board's flash."""
    assert board.flashing
    origin = chip_of(board).flash_origin
    if board.flashing.image == "uf2":
        return uf2.pack(origin, contents, board.flashing.uf2_family or 0)
    if board.flashing.image == "bin":
        return contents
    records, text = IntelHex(), StringIO()
    records.puts(origin, contents)
    records.write_hex_file(text)
    return text.getvalue().encode()


def unpack(board: Board, file: bytes) -> bytes:
    """The whole of the board's flash once `file` is written to it."""
    origin = chip_of(board).flash_origin
    flash = bytearray(b"\xff" * (board.flash_bytes or 0))
    pieces = _pieces(board, origin, file)
    if not any(piece for _, piece in pieces):
        raise McutrainError(f"the image is not a file for the {board.title}. Build it again.")
    for address, piece in pieces:
        offset = address - origin
        if not 0 <= offset <= len(flash) - len(piece):
            raise McutrainError(f"the image does not lie within the {board.title}'s flash.")
        flash[offset : offset + len(piece)] = piece
    return bytes(flash)


def _pieces(board: Board, origin: int, file: bytes) -> list[tuple[int, bytes]]:
    assert board.flashing
    if board.flashing.image == "uf2":
        return list(uf2.pages(file, board.flashing.uf2_family or 0))
    if board.flashing.image == "bin":
        return [(origin, file)]
    try:
        records = IntelHex(StringIO(file.decode("ascii")))
    except (IntelHexError, UnicodeDecodeError):
        return []
    return [(start, records.gets(start, end - start)) for start, end in records.segments()]
