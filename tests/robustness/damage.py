"""Seeded damage to bytes and to documents, and a trial that only a one-line refusal survives."""

import os
import random
import re
import signal
import traceback
import warnings
from contextlib import contextmanager
from pathlib import Path

import pytest

from mcutrain import McutrainError

resource = pytest.importorskip("resource")

TRIALS = int(os.environ.get("MCUTRAIN_TRIALS", 100))
_CPU_S_PER_TRIAL = 10
_SPARE_MEMORY = 2**31

ODD_VALUES = [
    *(None, True, -1, 0, 1, 2, 3, 2.5, 1e-320, 1e300, 255, 2**20, 2**31, 2**40, 10**400),
    *("", "x", "a\nb", "\ud800", "*/ é", [], [[]], [0], [1, [2]], ["x"], [None], {}, {"x": 1}),
]
_ODD_WORDS = [
    *(b"", b"0", b"-1", b"1e308", b"1e-320", b"nan", b"inf", b"4294967295", b"9" * 5000),
    *(b'""', b'"', b'"a\\nb"', b"true", b"[]", b"{}", b"[" * 2000, b"2026-02-30", b"25:61"),
    *(b"\0", b"\r", b"\n", b",", b";", b"\t", b"\xff", b"\xff\xfe", b"\xef\xbb\xbf", b"\x0c"),
    *(each.encode() for each in ("²", "٣", "\u2028", "9999-12-31T23:59:59-23:59")),
]


def damaged_bytes(content, draw):
    """A few bytes, words or lines changed, lost, doubled or cut off."""
    for _ in range(draw.choice([1, 1, 1, 2, 5])):
        pattern = draw.choice(
            [rb"(?s).", rb"[-\d.]+", rb'"[^"\n]*"|\w+', rb".*\n", rb"(?s).{1,40}"]
        )
        pieces = list(re.finditer(pattern, content))
        if not pieces:
            continue
        piece = draw.choice(pieces)
        before, after = content[: piece.start()], content[piece.end() :]
        others = [piece[0] * 2, draw.choice(pieces)[0], draw.randbytes(1), b""]
        new = draw.choice(_ODD_WORDS if draw.random() < 0.5 else others)
        content = before if draw.random() < 0.03 else before + new + after
    return content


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
    seeds = range(TRIALS)
    faults, refused = {}, 0
    with _limits(), warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        for seed in seeds:
            signal.setitimer(signal.ITIMER_PROF, _CPU_S_PER_TRIAL)
            try:
                trial(random.Random(seed))
            except McutrainError as error:
                refused += 1
                if "\n" in str(error):
                    faults.setdefault(_origin(error), f"seed {seed}: {error!r:.300}")
            except (Exception, _TooSlow) as error:
                faults.setdefault(_origin(error), f"seed {seed}: {error!r:.300}")
    assert not faults, "\n".join(f"{place}, {fault}" for place, fault in faults.items())
    assert 0 < refused < len(seeds)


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
