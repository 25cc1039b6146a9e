"""Setting clips aside: whole speakers, whole files, or the ends of a few long recordings."""

from dataclasses import replace

import numpy as np

from mcutrain.data.sound.clips import Clips
from mcutrain.data.sound.names import word_of
from mcutrain.data.splits import FEWEST_TO_SPLIT, Split, split
from mcutrain.errors import McutrainError, UsageError, counted, listed, quoted

_FEWEST_FILES = 3  # of a class, for whole ones to be held out
_MANY_SPEAKERS = 20  # from here on, holding some out costs training no variety
_PIECES = FEWEST_TO_SPLIT
_SHORTEST_PIECE_S = 2  # a window, and the three decisions that settle a steady class


def grouped(clips: Clips, group: str | int | None) -> Clips:
    """With the groups of `--group speaker`, or of a word of the names by its number. Many
    speakers are groups without asking."""
    if group is None and len(set(clips.speakers)) < _MANY_SPEAKERS:
        return clips
    group = "speaker" if group is None else group
    if str(group).isdecimal() and clips.files:
        names = tuple(word_of(file, int(group)) for file in clips.files)
    elif str(group).casefold() not in ("speaker", "speakers"):
        raise UsageError(
            f"--group takes speaker, or the number of a word in the names, not {quoted(group)}."
        )
    else:
        names = clips.speakers
    if len(set(names)) < 2:
        raise McutrainError(
            f"the names in {clips.name} do not show two speakers, as yes_anna_1.wav and "
            "yes_bob_1.wav would. If the first word of each is the speaker, give --group 1, and "
            "so on. Or add --test."
        )
    return replace(clips, speakers=names, groups=np.unique(names, return_inverse=True)[1])


def split_clips(clips: Clips, seed: int) -> Split:
    """The source's own test clips, or about a fifth of them."""
    if clips.test is not None:
        return Split(
            clips.take(slice(None)), clips.test, f"{counted(len(clips.test), 'fresh clip')}"
        )
    files = np.bincount(clips.answers) if clips.answers is not None else np.array([len(clips)])
    if clips.groups is None and files.min() < _FEWEST_FILES:
        least = _SHORTEST_PIECE_S * clips.rate
        pieces = clips.in_pieces([max(len(each) // _PIECES, least) for each in clips.samples])
        clips = replace(pieces, times=np.arange(len(pieces), dtype=np.float64))
    elif clips.groups is None and len(clips) < FEWEST_TO_SPLIT:
        clips = replace(clips, groups=np.arange(len(clips)))  # of which even a few can be split
    rows = split(clips, seed=seed)
    assert isinstance(rows.train, Clips) and isinstance(rows.test, Clips)
    how = rows.how.replace(" rows", " clips").replace("whole groups", "whole files")
    speakers = set(rows.test.speakers) if rows.held_out else set()
    if speakers and speakers.isdisjoint(rows.train.speakers):
        how = f"{len(rows.test):,} held-out clips (all those of {listed(sorted(speakers))})"
    elif speakers:
        note = (
            f"The names show speakers, {listed(sorted(set(clips.speakers)))}, who are in the "
            "training clips too. To score on a new voice, use --group speaker."
        )
        rows = replace(rows, train=replace(rows.train, notes=(*clips.notes, note)))
    return replace(rows, how=how)
