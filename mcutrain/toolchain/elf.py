"""Reading what the linker made."""

from dataclasses import dataclass
from io import BytesIO

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection


@dataclass(frozen=True)
class Section:
    """A section that takes memory on the device."""

    name: str
    address: int
    """Where it is when the program runs."""
    load_address: int
    """Where it is stored; start-up code copies it if the two differ."""
    file_offset: int
    size: int
    data: bytes
    """Empty for a section that is only reserved, like `.bss`."""
    writable: bool


def sections(elf: bytes) -> list[Section]:
    """The sections that take memory."""
    file = ELFFile(BytesIO(elf))
    segments = list(file.iter_segments("PT_LOAD"))
    found = []
    for section in file.iter_sections():
        address, flags, size = section["sh_addr"], section["sh_flags"], section["sh_size"]
        if not (flags & SH_FLAGS.SHF_ALLOC and size):
            continue
        data = b"" if section["sh_type"] == "SHT_NOBITS" else section.data()
        homes = (each for each in segments if data and each.section_in_segment(section))
        shift = next((home["p_paddr"] - home["p_vaddr"] for home in homes), 0)
        writable = bool(flags & SH_FLAGS.SHF_WRITE)
        place = (address, address + shift, section["sh_offset"])
        found.append(Section(section.name, *place, size, data, writable))
    return found


def flash_contents(elf: bytes) -> tuple[int, bytes]:
    """The first stored address, and everything stored from there on, with gaps left erased."""
    stored = [section for section in sections(elf) if section.data]
    origin = min(section.load_address for section in stored)
    contents = bytearray()
    for section in sorted(stored, key=lambda section: section.load_address):
        contents += b"\xff" * (section.load_address - origin - len(contents)) + section.data
    return origin, bytes(contents)


def with_flash_contents(elf: bytes, contents: bytes) -> bytes:
    """The same file, storing `contents`: its `flash_contents` with some bytes changed."""
    stored = [section for section in sections(elf) if section.data]
    origin = min(section.load_address for section in stored)
    file = bytearray(elf)
    for section in stored:
        start, end = section.file_offset, section.file_offset + section.size
        file[start:end] = contents[section.load_address - origin :][: section.size]
    return bytes(file)


def static_ram_bytes(elf: bytes) -> int:
    """The RAM taken before any stack: variables, and whatever is copied out of flash."""
    return sum(
        section.size
        for section in sections(elf)
        if section.writable or section.address != section.load_address
    )


def symbols(elf: bytes) -> dict[str, int]:
    """The address of each symbol. That of a Thumb function is odd."""
    table = ELFFile(BytesIO(elf)).get_section_by_name(".symtab")
    assert isinstance(table, SymbolTableSection)
    return {symbol.name: symbol["st_value"] for symbol in table.iter_symbols() if symbol.name}
