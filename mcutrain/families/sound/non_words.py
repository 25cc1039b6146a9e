"""Speech that is none of the words, made from the words themselves.

A network that has met only its words and noise takes any voice for one of them. These sounds have
the same voices and microphones, so it can tell them apart only by what is said.
"""

from collections.abc import Callable

import numpy as np

from mcutrain.families.sound.noises import Signal

_FADE_S = 0.012  # over a period of a voice, so that no click gives a join away
_CUT_SHARES = (0.3, 0.7)  # of a word: with more of it left, the splice would still be that word
_PIECE_S = (0.06, 0.2)  # from one phoneme to a syllable
_PIECES = {"jumble": (2, 5), "talk": (5, 14)}  # as long as a word, and up to two windows
# Halves come nearest to real words, but more of them make the network refuse a word in an accent.
_SHARES = {"backwards": 0.3, "halves": 0.15, "jumble": 0.35, "talk": 0.2}

Draw = Callable[[], tuple[Signal, int]]
"""Gives the sound of a word, without the pauses around it, and its class."""


def non_word(draw: Draw, rate: int, rng: np.random.Generator) -> Signal:
    """A word backwards, halves of two words, or pieces that last as long as a word or phrase."""
    kind = rng.choice(list(_SHARES), p=list(_SHARES.values()))
    if kind == "backwards":
        parts = [draw()[0][::-1]]
    elif kind == "halves":
        parts = _halves(draw, rng)
    else:
        count = rng.integers(*_PIECES[kind])
        parts = [_piece(draw()[0], rate, rng) for _ in range(count)]
    return _joined(parts, round(_FADE_S * rate))


def _halves(draw: Draw, rng: np.random.Generator) -> list[Signal]:
    (first, label), (second, other) = draw(), draw()
    if label == other:
        second = second[::-1]
    stop, start = rng.uniform(*_CUT_SHARES, 2) * [len(first), len(second)]
    return [first[: int(stop) + 1], second[int(start) :]]


def _piece(sound: Signal, rate: int, rng: np.random.Generator) -> Signal:
    length = max(min(int(rng.uniform(*_PIECE_S) * rate), len(sound) // 2), 1)
    start = rng.integers(len(sound) - length + 1)
    return sound[start : start + length][:: rng.choice([-1, 1])]


def _joined(parts: list[Signal], fade: int) -> Signal:
    """Each part fades in over the end of the one before."""
    sound, at = np.zeros(sum(map(len, parts)), np.float32), 0
    for part in parts:
        overlap = min(fade, len(part) // 2)
        from_ends = np.minimum(np.arange(len(part)), np.arange(len(part))[::-1])
        sound[at : at + len(part)] += part * np.sqrt(np.minimum((from_ends + 1) / (overlap + 1), 1))
        at += len(part) - overlap
    return sound[: at + fade]
