"""Compiling and linking freestanding C, with the clang inside ziglang or with a user's gcc."""

import logging
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files as package_files
from itertools import repeat
from pathlib import Path

import platformdirs

from mcutrain.errors import McutrainError, quoted
from mcutrain.targets.cores import Core, find_core
from mcutrain.toolchain import avr_listing, stack

_log = logging.getLogger(__name__)

_C_FLAGS = (
    *("-O2", "-ffreestanding", "-ffunction-sections", "-fdata-sections", "-fomit-frame-pointer"),
    *("-fno-unwind-tables", "-fno-asynchronous-unwind-tables", "-fstack-usage"),
)
_RUN_TIME_ROUTINE = re.compile(r"undefined symbol: __")


@dataclass(frozen=True)
class Linked:
    """A linked program."""

    elf: bytes
    units: list[stack.Unit]
    core: Core

    def stack_bytes(self, entry: str) -> int:
        """The most stack that a call of the function `entry` can take."""
        return stack.deepest_stack(self.units, entry, self.core)


def compile_c(
    files: Mapping[str, str | bytes],
    core: str,
    cc: str | None = None,
    flags: Sequence[str] = (),
    small: Collection[str] = (),
) -> Linked:
    """Compile the `.c` files among `files`, and link them by the one `.ld` script among them.

    What the script neither keeps nor reaches from its `ENTRY` is dropped. There is no C library.
    `cc` names a gcc to use in place of ziglang, and `flags` follow the default ones. The files
    named in `small` are compiled for size.
    """
    tools = _tools(core, cc)
    sources = [name for name in files if name.endswith(".c")]
    objects = [f"{name.removesuffix('.c')}.o" for name in sources]
    (script,) = (name for name in files if name.endswith(".ld"))
    with tempfile.TemporaryDirectory(prefix="mcutrain-") as scratch:
        folder = Path(scratch)
        for name, content in files.items():
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            own = ([*flags, "-Os"] if name in small else flags for name in sources)
            units = list(pool.map(_compile, repeat(tools), own, repeat(folder), sources))
        tools.link([*objects, "-T", script, "-o", "program.elf"], folder)
        return Linked((folder / "program.elf").read_bytes(), units, find_core(core))


def _tools(name: str, cc: str | None) -> "_Gcc | _Zig":
    core = find_core(name)
    if core.gcc and not cc and not shutil.which(core.gcc):
        raise McutrainError(
            f"the built-in compiler has no {name} target, and {core.gcc} was not found. Install it "
            f"(the Debian package {core.gcc_package}), or run the same C with --board rv32imc."
        )
    cc = cc or core.gcc
    return _Gcc(core, cc) if cc else _Zig(core)


def _compile(tools: "_Gcc | _Zig", flags: Sequence[str], folder: Path, source: str) -> stack.Unit:
    """Make the object file by way of assembly, from which the stack is found."""
    listing = (folder / source).with_suffix(".s")
    run_tool([*tools.driver, *_C_FLAGS, "-I.", *flags, "-S", source], folder)
    assembly = tools.mended(listing.read_text("latin-1"))
    listing.write_text(assembly, "latin-1")
    run_tool([*tools.driver, "-w", "-c", listing.name], folder)
    usage = listing.with_suffix(".su")  # clang writes none for a file without functions
    return stack.read_unit(assembly, usage.read_text("latin-1") if usage.exists() else "")


def zig_program() -> Path:
    """The program inside the ziglang package."""
    return Path(str(package_files("ziglang")), "zig")


def clang(target: str) -> list[str]:
    """The built-in compiler, with no headers but its own. Unlike `zig cc`, it keeps no cache."""
    headers = zig_program().parent / "lib" / "include"
    return [
        str(zig_program()),
        "clang",
        f"--target={target}",
        "-nostdinc",
        "-isystem",
        str(headers),
    ]


class _Zig:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._zig = str(zig_program())
        self.driver = [*clang(core.clang_target), *core.flags]
        if core.instructions == "avr":
            self.driver += avr_listing.FLAGS

    def mended(self, listing: str) -> str:
        return avr_listing.mended(listing) if self._core.instructions == "avr" else listing

    def link(self, arguments: Sequence[str], folder: Path) -> None:
        try:
            run_tool([self._zig, "ld.lld", "--gc-sections", *arguments], folder)
        except McutrainError as error:
            if not _RUN_TIME_ROUTINE.search(str(error)):
                raise
            if not self._core.zig_flags:
                raise McutrainError(
                    "the built-in compiler has no floating point or 64-bit arithmetic for the AVR. "
                    "Install avr-gcc (the Debian package gcc-avr) and add --cc avr-gcc."
                ) from error
            # Division and floating point need compiler-rt, which `zig cc` builds once, slowly.
            # It would also put its own entry point in place of the script's.
            entries = re.findall(r"ENTRY\((\w+)\)", next(folder.glob("*.ld")).read_text("latin-1"))
            driver = [self._zig, "cc", *self._core.zig_flags, "-Os", "-g", "-Wl,--gc-sections"]
            run_tool(
                [*driver, *(f"-Wl,-e,{entry}" for entry in entries), *arguments],
                folder,
                {"ZIG_GLOBAL_CACHE_DIR": str(_zig_cache(folder))},
            )


def _zig_cache(scratch: Path) -> Path:
    """Where zig keeps compiler-rt: in the user's cache, or with a read-only home, in `scratch`."""
    with suppress(OSError):
        cache = platformdirs.user_cache_path("mcutrain", ensure_exists=True)
        if os.access(cache, os.W_OK):
            return cache
    return scratch


class _Gcc:
    def __init__(self, core: Core, cc: str) -> None:
        program = shutil.which(cc)
        if program is None:
            raise McutrainError(
                f"cannot find the compiler {quoted(cc)}. Leave out --cc to use the built-in one."
            )
        self._libraries = core.gcc_libraries
        self.driver = [str(Path(program).absolute()), *core.flags]

    def mended(self, listing: str) -> str:
        return listing

    def link(self, arguments: Sequence[str], folder: Path) -> None:
        run_tool(
            [*self.driver, "-nostdlib", "-Wl,--gc-sections", *arguments, *self._libraries], folder
        )


def run_tool(command: Sequence[str], folder: Path, environment: Mapping[str, str] = {}) -> None:
    """Run a compiler or linker, and turn its failure into one line."""
    _log.debug("%s", shlex.join(command))
    result = subprocess.run(
        command,
        cwd=folder,
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        errors="replace",
    )
    if result.stderr:
        _log.debug("%s", result.stderr.rstrip())
    if result.returncode:
        lines = result.stderr.splitlines() or [f"exit status {result.returncode}"]
        cause = next(
            (line for line in lines if re.search(r"(?i)error|undefined|multiple", line)), lines[0]
        )
        failure = McutrainError(f"the build failed: {cause.strip()}")
        failure.add_note(result.stderr)
        raise failure
