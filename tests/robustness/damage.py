"""Seeded damage to bytes and to documents, and a trial that only a one-line refusal survives.

Each reader gets MCUTRAIN_TRIALS inputs. With -s, pytest shows how many it read and refused.
"""

import io
import os
import random
import re
import signal
import time
import traceback
import warnings
import zipfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from mcutrain import McutrainError
from tests.data.exports import zipped

resource = pytest.importorskip("resource")

TRIALS = int(os.environ.get("MCUTRAIN_TRIALS", 100))
_CPU_S_PER_TRIAL = 5
_SPARE_MEMORY = 2**30
_LONGEST_MESSAGE = 1_000

ODD_VALUES = [
    *(None, True, -1, 0, 1, 2, 3, 2.5, 1e-320, 1e300, 255, 2**20, 2**31, 2**40, 10**400),
    *("", "x", "a\nb", "\ud800", "*/ é", [], [[]], [0], [1, [2]], ["x"], [None], {}, {"x": 1}),
]
_ODD_WORDS = [
    *(b"", b"0", b"-1", b"1e308", b"1e-320", b"nan", b"inf", b"4294967295", b"9" * 5000),
    *(b'""', b'"', b'"a\\nb"', b"true", b"[]", b"{}", b"[" * 2000, b"2026-02-30", b"25:61"),
    *(b"\0", b"\r", b"\n", b",", b";", b"\t", b"\xff", b"\xff\xfe", b"\xef\xbb\xbf", b"\x0c"),
    *(b"1048576", b"99999999", b"XFD1048576", b"0000-00-00", b"2165/165/165 165:165:85", b"ovf"),
    *(each.encode() for each in ("²", "٣", "\u2028", "9999-12-31T23:59:59-23:59")),
]
_PIECES = [re.compile(it) for it in (rb"[-\d.]+", rb'"[^"\n]*"|\w+', rb"(?m)^.*\n")]
_STRETCHES = [re.compile(it, re.DOTALL) for it in (rb".", rb".{1,40}")]
INT32_ENDS = (0, 1, -1, 2, 64, 2**16 - 1, 2**20, 2**30, 2**31 - 1, -(2**31))
_HEADER_BYTES = 96
_SECTOR_BYTES = 512


def damaged_bytes(content, draw):
    """A few bytes, words or lines changed, lost or doubled, or a mishap of the whole file."""
    for _ in range(draw.choice([1, 1, 1, 2, 5])):
        if not content:
            break
        content = (_mishap if draw.random() < 0.2 else _edited)(content, draw)
    return content


def _edited(content, draw):
    pieces = list(draw.choice(_PIECES).finditer(content)) if draw.random() < 0.6 else []
    stretch = draw.choice(_STRETCHES)
    pieces = pieces or [stretch.match(content, draw.randrange(len(content))) for _ in range(2)]
    piece, other = draw.choices(pieces, k=2)
    others = [piece[0] * 2, other[0], draw.randbytes(1), b""]
    new = draw.choice(_ODD_WORDS if draw.random() < 0.5 else others)
    return content[: piece.start()] + new + content[piece.end() :]


def _mishap(content, draw):
    """What a power cut, a worn card, a transfer in text mode or an editor does to a file."""
    at = draw.randrange(len(content))
    before, after = content[:at], content[at + _SECTOR_BYTES :]
    lost = len(content) - len(before) - len(after)
    return draw.choice(
        [
            before,
            content[at:],
            before + content,
            before + after,
            before + draw.choice([b"\0", b"\xff"]) * lost + after,
            before + draw.randbytes(lost) + after,
            before + bytes([content[at] ^ 1 << draw.randrange(8)]) + content[at + 1 :],
            content.replace(b"\n", draw.choice([b"\r\n", b"\r", b""])),
            content.decode(errors="replace").encode(draw.choice(["utf-8-sig", "utf-16"])),
        ]
    )


def damaged_binary(content, draw):
    """Mostly in place, and often in the header, so that the offsets of the rest still hold."""
    if draw.random() < 0.3:
        return damaged_bytes(content, draw)
    changed = bytearray(content)
    for _ in range(draw.choice([1, 1, 2, 4])):
        at = draw.randrange(min(len(content), draw.choice([_HEADER_BYTES, len(content)])))
        number = (draw.choice(INT32_ENDS) % 2**32).to_bytes(4, draw.choice(["little", "big"]))
        new = draw.choice([number, number[:2], draw.randbytes(1)])[: len(content) - at]
        changed[at : at + len(new)] = new
    return bytes(changed)


def with_damaged_member(content, draw):
    """A zip, damaged mostly within a member, since little else gets past its checksums."""
    if draw.random() < 0.25:
        return damaged_binary(content, draw)
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = draw.choices(list(members), list(map(len, members.values())))[0]
    member = members.pop(name)
    is_lost = draw.random() < 0.03
    return zipped(members if is_lost else members | {name: damaged_bytes(member, draw)})


def damage_document(document, draw):
    """Change, in place, one member somewhere in a JSON document."""
    container = document
    while True:
        key = draw.choice(list(container) if isinstance(container, dict) else range(len(container)))
        item = container[key]
        if not (isinstance(item, dict | list) and item and draw.random() < 0.85):
            break
        container = item
    chance = draw.random()
    if chance < 0.2:
        del container[key]
    elif chance < 0.4 and type(item) is int:
        container[key] = draw.choice([item - 1, item + 1, -item, item * 2])
    else:
        container[key] = draw.choice(ODD_VALUES)


def assert_survives(trial):
    """Each call of `trial(draw)` works or is refused in one line, in bounded time and memory.

    A seed changes its meaning with the inputs, so keep the bytes of a fault as a test of its own.
    """
    faults, refused, seconds = {}, 0, []
    with _limits(), warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        for seed in range(TRIALS):
            signal.setitimer(signal.ITIMER_PROF, _CPU_S_PER_TRIAL)
            start = time.process_time()
            try:
                trial(random.Random(seed))
            except McutrainError as error:
                refused += 1
                if not is_one_line(str(error)):
                    faults.setdefault(_origin(error), f"seed {seed}: {error!r:.300}")
            except KeyboardInterrupt:
                raise
            except BaseException as error:  # a panic in a Rust library is no Exception
                faults.setdefault(_origin(error), f"seed {seed}: {error!r:.300}")
            seconds.append(time.process_time() - start)
    print(
        f"{TRIALS - refused:,} read and {refused:,} refused in {sum(seconds):.1f} CPU s; "
        f"the slowest took {max(seconds):.2f} s"
    )
    assert not faults, "\n".join(f"{place}, {fault}" for place, fault in faults.items())
    assert 0 < refused < TRIALS


def is_one_line(message):
    """Whether a terminal shows a message as a few sentences, with no control codes."""
    return len(message) <= _LONGEST_MESSAGE and not re.search(r"[\x00-\x1f\x7f-\x9f]", message)


@contextmanager
def mostly_until_fitting(draw):
    """A `progress` that ends most trials once their files are read and the slow work starts."""

    def progress(*_):
        if is_brief:
            raise _Started

    is_brief = draw.random() < 0.9
    with suppress(_Started):
        yield progress


class _Started(BaseException):
    pass


class _TooSlow(BaseException):
    pass


def _too_slow(*_):
    raise _TooSlow


@contextmanager
def _limits():
    handler = signal.signal(signal.SIGPROF, _too_slow)
    memory = resource.getrlimit(resource.RLIMIT_AS)
    if (sizes := Path("/proc/self/statm")).exists():
        used = int(sizes.read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + _SPARE_MEMORY, memory[1]))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
        resource.setrlimit(resource.RLIMIT_AS, memory)


def _origin(error):
    frames = traceback.extract_tb(error.__traceback__)
    ours = [each for each in frames if re.search(r"mcutrain[/\\]|_templates", each.filename)]
    last = (ours or frames)[-1]
    return f"{Path(last.filename).name}:{last.lineno}"
